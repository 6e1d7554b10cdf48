package file_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/stores"
	"github.com/plunge-iac/plunge/stores/file"
	"github.com/plunge-iac/plunge/stores/storetest"
)

// The test binary doubles as another process that increments a counter.
func TestMain(m *testing.M) {
	dir := os.Getenv("INCREMENT_IN")
	if dir == "" {
		os.Exit(m.Run())
	}
	n, _ := strconv.Atoi(os.Getenv("INCREMENT_BY"))
	s, err := file.Open(dir)
	if err == nil {
		err = storetest.Increment(context.Background(), s, "counter", n)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func open(t *testing.T, dir string) stores.Store {
	s, err := file.Open(dir)
	require.NoError(t, err)
	return s
}

func startIncrementing(t *testing.T, dir string, n int) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "INCREMENT_IN="+dir, "INCREMENT_BY="+strconv.Itoa(n))
	cmd.Stderr = os.Stderr
	require.NoError(t, cmd.Start())
	return cmd
}

func counter(t *testing.T, s stores.Store) int {
	object, err := s.Get(t.Context(), "counter")
	require.NoError(t, err)
	n, err := strconv.Atoi(string(object.Body))
	require.NoError(t, err)
	return n
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) stores.Store { return open(t, t.TempDir()) })
}

func TestProcessesLoseNoUpdate(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	_, err := s.Create(t.Context(), "counter", []byte("0"))
	require.NoError(t, err)
	var racers []*exec.Cmd
	for range 6 {
		racers = append(racers, startIncrementing(t, dir, 40))
	}
	for _, racer := range racers {
		require.NoError(t, racer.Wait())
	}
	require.Equal(t, 240, counter(t, s))
}

func TestKilledWriterLeavesAWholeBodyAndNoLock(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	_, err := s.Create(t.Context(), "counter", []byte("0"))
	require.NoError(t, err)
	for range 10 {
		before := counter(t, s)
		writer := startIncrementing(t, dir, 1<<30)
		for counter(t, s) < before+3 {
			continue
		}
		require.NoError(t, writer.Process.Kill())
		require.Error(t, writer.Wait())

		before = counter(t, s)
		require.NoError(t, storetest.Increment(t.Context(), s, "counter", 1))
		require.Equal(t, before+1, counter(t, s))
	}
	entries, err := s.List(t.Context(), "")
	require.NoError(t, err)
	require.Equal(t, []stores.Entry{{Key: "counter"}}, entries)
}

func TestMissingDirectoryIsNeverAnEmptyStore(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	_, err := file.Open(dir)
	require.ErrorIs(t, err, os.ErrNotExist)

	require.NoError(t, os.Mkdir(dir, 0o700))
	s := open(t, dir)
	require.NoError(t, os.Remove(dir))
	_, err = s.Get(t.Context(), "k")
	require.Error(t, err)
	require.NotErrorIs(t, err, stores.ErrNotFound)
	_, err = s.List(t.Context(), "")
	require.Error(t, err)
	_, err = s.Create(t.Context(), "k", nil)
	require.Error(t, err)
	require.NoDirExists(t, dir)
}

func TestReadingWritesNothing(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	_, err := s.Get(t.Context(), "a/b")
	require.ErrorIs(t, err, stores.ErrNotFound)
	_, err = s.List(t.Context(), "a/")
	require.NoError(t, err)
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)
}
