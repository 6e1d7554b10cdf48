package canary

import (
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACanaryEchoesUntilItsInputEndsOrASignalComes(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	for _, sig := range []syscall.Signal{0, syscall.SIGTERM} {
		cmd := &exec.Cmd{Path: self, Args: []string{Name}}
		in, err := cmd.StdinPipe()
		require.NoError(t, err)
		out, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		_, err = io.WriteString(in, "ab")
		require.NoError(t, err)
		echo := make([]byte, 2)
		_, err = io.ReadFull(out, echo)
		require.NoError(t, err)
		require.Equal(t, "ab", string(echo))

		if sig == 0 {
			require.NoError(t, in.Close())
			require.NoError(t, cmd.Wait())
		} else {
			require.NoError(t, cmd.Process.Signal(sig))
			require.Error(t, cmd.Wait())
			require.Equal(t, sig, cmd.ProcessState.Sys().(syscall.WaitStatus).Signal())
		}
	}
}
