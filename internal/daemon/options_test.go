package daemon

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOptionsThatCannotWork(t *testing.T) {
	valid := Options{Listen: "127.0.0.1:0", Backend: "plunge+file:///srv/state", Token: token}
	for complaint, change := range map[string]func(*Options){
		"no store to serve":  func(o *Options) { o.Backend = "" },
		"not a plunge store": func(o *Options) { o.Backend = "s3://state" },
		"--drain is":         func(o *Options) { o.Drain = -1 },
		"--allow-stack":      func(o *Options) { o.AllowStack = []string{""} },
		"give a host:port":   func(o *Options) { o.Listen = "7420" },
		"beyond loopback":    func(o *Options) { o.Listen = ":7420" },
		"TLS takes both":     func(o *Options) { o.TLSCert = "tls.crt" },
		"jobs need a token":  func(o *Options) { o.Token = "" },
		"has no token":       func(o *Options) { o.Token = "short" },
	} {
		options := valid
		change(&options)
		_, err := options.Config()
		require.ErrorContains(t, err, complaint)
	}
}

func TestATokenFileIsMadeOnceAndKept(t *testing.T) {
	options := Options{Listen: "127.0.0.1:0", Backend: "plunge+file:///srv/state", TokenFile: filepath.Join(t.TempDir(), "run", "token")}
	first, err := options.Config()
	require.NoError(t, err)
	second, err := options.Config()
	require.NoError(t, err)
	require.Equal(t, first.Grants, second.Grants)
	info, err := os.Stat(options.TokenFile)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
}
