package child

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheCanaryIsThisProgramAndNeverOutlivesASignal(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	for range 30 {
		c := startCanary()
		require.Equal(t, self, c.cmd.Path)
		require.True(t, c.alive())
		require.NoError(t, c.cmd.Process.Signal(syscall.SIGTERM))
		require.False(t, c.alive())
		c.stop()
	}
}
