package plugins

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAProvidersPortSaysWhyItCannotCheckACaller(t *testing.T) {
	defer func(path string) { socketTable = path }(socketTable)
	socketTable = filepath.Join(t.TempDir(), "tcp")
	_, err := listenPrivately(t.Context())
	require.ErrorIs(t, err, os.ErrNotExist)
	require.ErrorContains(t, err, socketTable)

	// Some sandboxes have the file, and list nothing in it.
	require.NoError(t, os.WriteFile(socketTable, nil, 0o600))
	listener, err := listenPrivately(t.Context())
	require.NoError(t, err)
	told := make(chan string, 1)
	listener.(*privateListener).notify = func(text string) error {
		told <- text
		return nil
	}
	go func() { _, _ = listener.Accept() }()
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	require.Contains(t, <-told, socketTable+" does not list it")
}
