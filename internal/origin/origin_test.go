package origin

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/records"
)

func TestTheProgramsCommit(t *testing.T) {
	for _, c := range []struct {
		git        string
		isCheckout bool
		want       *records.Program
		warns      bool
	}{
		{"echo abc 60", true, &records.Program{Commit: "abc", Time: time.Unix(60, 0).UTC()}, false},
		{"true", true, nil, false},
		{"exit 128", false, nil, false},
		{"exit 128", true, nil, true},
		{"echo abc yesterday", true, nil, true},
	} {
		bin, dir := t.TempDir(), t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(bin, "git"), []byte("#!/bin/sh\n"+c.git+"\n"), 0o700))
		t.Setenv("PATH", bin)
		if c.isCheckout {
			require.NoError(t, os.Mkdir(filepath.Join(dir, ".git"), 0o700))
		}
		warned := false
		require.Equal(t, c.want, ProgramFromGit(t.Context(), environ.Env{}, dir, func(string, ...any) { warned = true }), "%+v", c)
		require.Equal(t, c.warns, warned, "%+v", c)
	}
}
