package hostconn

import (
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/settings"
)

func find(t *testing.T, env ...string) (*Host, error) {
	s, err := settings.Parse(env)
	require.NoError(t, err)
	return Find(t.Context(), s.Host, "v1", t.Logf)
}

func TestAJobReachesTheHostThatItsParentServes(t *testing.T) {
	own, err := Serve(t.Context(), "v1", func(conn io.ReadWriteCloser) {
		_, _ = io.WriteString(conn, "served")
		_ = conn.Close()
	})
	require.NoError(t, err)
	address, token := "PULUMI_PROVIDER_PROXY="+own.Address, "PLUNGE_TOKEN="+own.Token
	found, err := find(t, address, token)
	require.NoError(t, err)
	require.Equal(t, own.Description, found.Description)
	for _, host := range []*Host{own, found} {
		conn, err := host.Open(t.Context())
		require.NoError(t, err)
		said, err := io.ReadAll(conn)
		require.NoError(t, errors.Join(err, conn.Close()))
		require.Equal(t, "served", string(said))
	}

	for complaint, env := range map[string][]string{
		"is not a host:port":       {"PULUMI_PROVIDER_PROXY=http://" + own.Address, token},
		"has no token":             {address},
		"has no token; a token is": {address, "PLUNGE_TOKEN=short"},
		"does not take the token":  {address, token + "x"},
		"PLUNGE_CONNECT_TIMEOUT":   {address, token, "PLUNGE_CONNECT_TIMEOUT=soon"},
		"PLUNGE_TLS_CA":            {address, token, "PLUNGE_TLS_CA=" + filepath.Join(t.TempDir(), "absent")},
	} {
		_, err := find(t, env...)
		require.ErrorContains(t, err, complaint)
	}
	none, err := find(t, "PLUNGE_CONNECT_TIMEOUT=soon")
	require.NoError(t, err)
	require.Nil(t, none)
}

func TestPlainTextIsOnlyForLoopbackOrAPrivateNetwork(t *testing.T) {
	for variables, plain := range map[string]bool{
		"PULUMI_PROVIDER_PROXY=127.0.0.1:1": true, "PULUMI_PROVIDER_PROXY=localhost:1": true, "PULUMI_PROVIDER_PROXY=sidecar:1": false,
		"PULUMI_PROVIDER_PROXY=sidecar:1 PLUNGE_PRIVATE_NETWORK=true": true,
	} {
		s, err := settings.Parse(strings.Fields(variables))
		require.NoError(t, err)
		config, err := clientTLS(s.Host)
		require.NoError(t, err)
		require.Equal(t, plain, config == nil, variables)
	}
}
