package startup

import (
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func gcPercent() int {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

func TestTheCollectorIsHeldBackAndThenRestored(t *testing.T) {
	// This binary has started with the collector held back too.
	require.Eventually(t, func() bool { return gcPercent() >= 0 }, time.Minute, 10*time.Millisecond)
	defer debug.SetGCPercent(debug.SetGCPercent(123))
	synctest.Test(t, func(t *testing.T) {
		holdCollector()
		require.Equal(t, -1, gcPercent())
		time.Sleep(time.Second)
		require.Equal(t, 123, gcPercent())
	})
}
