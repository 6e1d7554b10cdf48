package claims

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestASlowDisplayHoldsUpNoOtherStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shown := make(chan string)
		p := newLedger(nil, testStack, Options{Progress: func(text string) { shown <- text }}).newProgress("reading", 3)
		p.step()
		time.Sleep(2 * progressAfter)
		go p.step()
		synctest.Wait()
		p.step()
		require.Equal(t, "reading records: 2 of 3", <-shown)
		synctest.Wait()
		go p.end()
		require.Empty(t, <-shown)
	})
}
