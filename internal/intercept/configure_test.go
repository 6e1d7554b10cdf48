package intercept_test

import (
	"testing"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
)

func TestTheHandshakeNamesTheProvidersRealFolder(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		request := &rpc.ProviderHandshakeRequest{RootDirectory: new("/stub"), ProgramDirectory: new("/stub")}
		_, err := r.hooks.Handshake(t.Context(), request, answer[rpc.ProviderHandshakeRequest](&rpc.ProviderHandshakeResponse{}, nil))
		require.NoError(t, err)
		require.Equal(t, "/plugins/aws", request.GetRootDirectory())
		require.Equal(t, "/plugins/aws", request.GetProgramDirectory())
	})
}

func TestOnlyTheSetupThatAProviderAcceptsIsKept(t *testing.T) {
	for name, failure := range map[string]error{"accepted": nil, "rejected": errInvalid} {
		scenario(t, name, func(t *testing.T, r *run) {
			p := r.interceptor.NewProvider(fakePlugin{cloud: r.cloud})
			_, err := p.Parameterize(t.Context(), &rpc.ParameterizeRequest{}, answer[rpc.ParameterizeRequest](&rpc.ParameterizeResponse{}, failure))
			require.ErrorIs(t, err, failure)
			_, err = p.Configure(t.Context(), &rpc.ConfigureRequest{}, answer[rpc.ConfigureRequest](&rpc.ConfigureResponse{}, failure))
			require.ErrorIs(t, err, failure)
			require.Equal(t, failure == nil, p.Instance.Parameterized())
			require.Equal(t, failure == nil, p.Instance.Serves(r.ID))
		})
	}
}

func TestTheStoresIDIsKnownOnceAProviderIsConfigured(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) { require.Equal(t, r.own(vpc).Store(), r.Stack.Store.ID()) })
}

func TestAConfigurationIsRefusedOnlyIfItWouldDefeatTheMarkers(t *testing.T) {
	hiding := obj{"ignoreTags": obj{"keyPrefixes": []any{"plunge"}}}
	for name, test := range map[string]struct {
		config               obj
		noMarkers, isRefused bool
	}{
		"a default tag with a marker's key": {config: obj{"defaultTags": obj{"tags": obj{"plunge-stack": "x"}}}, isRefused: true},
		"a rule that hides the markers":     {config: hiding, isRefused: true},
		"that rule, with markers off":       {config: hiding, noMarkers: true},
		"other tags and rules":              {config: obj{"defaultTags": obj{"tags": obj{"team": "x"}}, "ignoreTags": obj{"keys": []any{"cost"}}}},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.set(protocol.Settings{NoMarkers: test.noMarkers})
			if err := r.hooks.CheckConfig(providerURN, structOf(test.config)); test.isRefused {
				r.requireRefused(err, refusal.MarkerRefused)
			} else {
				require.NoError(t, err)
			}
		})
	}
}

func TestTheSecretsThatAProviderIsGivenAreMasked(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.configure(obj{"token": secret("swordfish")})
		r.check(pet, nil, obj{"password": secret("hunter22")})
		concealed := r.Report.Conceal("rejected swordfish and hunter22")
		require.Contains(t, concealed, "rejected")
		require.NotContains(t, concealed, "swordfish")
		require.NotContains(t, concealed, "hunter22")
	})
}
