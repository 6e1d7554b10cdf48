package parallel

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTimesKeepsToItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, started := time.Now(), make([]time.Duration, 5)
		Times(2, len(started), func(i int) {
			started[i] = time.Since(began) / time.Second
			time.Sleep(time.Second)
		})
		require.Equal(t, []time.Duration{0, 0, 1, 1, 2}, started)
	})
}
