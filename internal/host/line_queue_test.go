package host

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestABlockedPrinterHoldsUpNoWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var printed []string
		unblocked := make(chan struct{})
		q := newLineQueue(t.Context(), func(line string) {
			<-unblocked
			printed = append(printed, line)
		})
		fmt.Fprintln(q, "first")
		synctest.Wait()
		for i := range maxQueuedLines + 2 {
			fmt.Fprintln(q, i)
		}
		close(unblocked)
		q.flush()
		require.Len(t, printed, maxQueuedLines+2)
		require.Equal(t, []string{"first", "0", "1"}, printed[:3])
		require.Contains(t, printed[len(printed)-1], "2 lines of the debug log were dropped")
	})
}
