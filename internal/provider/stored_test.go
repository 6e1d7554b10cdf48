package provider

import (
	"context"
	"encoding/base64"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/keyring"
	"github.com/plunge-iac/plunge/records"
)

// oneSecret is a job that can decrypt only the ciphertext "sealed".
type oneSecret struct{ keyring.Crypter }

func (oneSecret) Decrypt(_ context.Context, _ apitype.SecretsProvidersV1, ciphertext string) (string, error) {
	if ciphertext != "sealed" {
		return "", errBroken
	}
	return `"hush"`, nil
}

func newKeys() *keyring.Keyring { return keyring.New(oneSecret{}, &apitype.SecretsProvidersV1{}) }

func encrypted(ciphertext string) obj { return obj{sig.Key: sig.Secret, "ciphertext": ciphertext} }

func storedProvider(inputs obj) *records.State {
	urn := resource.URN(providerURN("aws", "stored"))
	return &records.State{ResourceV3: apitype.ResourceV3{URN: urn, Type: urn.Type(), ID: "stored-id", Custom: true, Inputs: inputs}}
}

func TestAStoredProviderIsStartedAsTheEngineWouldStartIt(t *testing.T) {
	set, plugin := newSet(), &fakePlugin{path: "/plugins/aws/pulumi-resource-aws", next: &fakeProcess{}}
	stored := storedProvider(obj{
		"version": "7.1.0", "region": "eu-west-1", "token": encrypted("sealed"), "insecure": true, "allowedAccountIds": []any{"1"},
		"__internal": obj{"pluginDownloadURL": "https://plugins.invalid", "envVarMappings": obj{"PROD_KEY": "AWS_ACCESS_KEY_ID"}},
	})
	p, err := set.StartStored(t.Context(), plugin, stored, newKeys(), []string{"EXTRA=1"})
	require.NoError(t, err)

	require.Equal(t, "aws", plugin.spec.Name)
	require.Equal(t, "7.1.0", plugin.spec.Version.String())
	require.Equal(t, "https://plugins.invalid", plugin.spec.DownloadURL)
	require.Equal(t, map[string]string{"PROD_KEY": "AWS_ACCESS_KEY_ID"}, plugin.spec.EnvMappings)
	require.Equal(t, []string{"EXTRA=1"}, plugin.spec.Env)

	process := plugin.next
	require.Equal(t, []string{"Handshake", "Configure"}, process.calls)
	require.Equal(t, "/plugins/aws", process.handshake.GetRootDirectory())
	require.Equal(t, "stored", process.configure.GetName())
	require.Equal(t, "pulumi:providers:aws", process.configure.GetType())
	require.Equal(t, obj{"version": "7.1.0", "region": "eu-west-1", "token": "hush", "insecure": true, "allowedAccountIds": []any{"1"}},
		process.configure.Args.AsMap())
	require.Equal(t, map[string]string{
		"aws:config:region": "eu-west-1", "aws:config:token": "hush", "aws:config:insecure": "true", "aws:config:allowedAccountIds": `["1"]`,
	}, process.configure.Variables) //nolint:staticcheck // older providers read nothing else

	client, err := p.Client()
	require.NoError(t, err)
	require.Same(t, process, client)
	require.Equal(t, stored.URN, p.URN())
	require.Equal(t, "stored-id", p.ID())
	require.Empty(t, set.All(), "the engine has not configured it")
}

func TestAStoredParameterizedProviderIsStartedFromItsBasePlugin(t *testing.T) {
	plugin := &fakePlugin{next: &fakeProcess{}}
	_, err := newSet().StartStored(t.Context(), plugin, storedProvider(obj{"version": "6.0.0", "__internal": obj{
		"name": "terraform-provider", "version": "1.2.3", "parameterization": base64.StdEncoding.EncodeToString([]byte("hashicorp/aws")),
	}}), newKeys(), nil)
	require.NoError(t, err)

	require.Equal(t, "terraform-provider", plugin.spec.Name)
	require.Equal(t, "1.2.3", plugin.spec.Version.String())
	require.Equal(t, []string{"Handshake", "Parameterize", "Configure"}, plugin.next.calls)
	sent := plugin.next.parameterizes[0].GetValue()
	require.Equal(t, []string{"aws", "6.0.0", "hashicorp/aws"}, []string{sent.Name, sent.Version, string(sent.Value)})
}

func TestAStoredProviderIsNotStartedWithoutItsPluginAndItsWholeConfiguration(t *testing.T) {
	for name, c := range map[string]struct {
		inputs  obj
		findErr error
		why     string
	}{
		"a secret cannot be decrypted": {inputs: obj{"token": encrypted("damaged")}, why: "decrypt"},
		"its version is not one":       {inputs: obj{"version": "latest"}, why: "version"},
		"its parameters are damaged":   {inputs: obj{"__internal": obj{"parameterization": "!"}}, why: "base64"},
		"its plugin is missing":        {inputs: obj{}, findErr: errBroken, why: "broken"},
	} {
		t.Run(name, func(t *testing.T) {
			plugin := &fakePlugin{findErr: c.findErr, next: &fakeProcess{}}
			_, err := newSet().StartStored(t.Context(), plugin, storedProvider(c.inputs), newKeys(), nil)
			require.ErrorContains(t, err, c.why)
			require.Zero(t, plugin.starts)
		})
	}
}

func TestAStoredProviderThatRejectsItsConfigurationIsAnError(t *testing.T) {
	plugin := &fakePlugin{next: &fakeProcess{fails: map[string]error{"Configure": errBroken}}}
	_, err := newSet().StartStored(t.Context(), plugin, storedProvider(nil), newKeys(), nil)
	require.ErrorIs(t, err, errBroken)
}

func TestSecretsAreUnwrappedUnlessTheProviderAcceptsThem(t *testing.T) {
	for name, c := range map[string]struct {
		process *fakeProcess
		want    any
	}{
		"it does not":                {&fakeProcess{}, "hush"},
		"its handshake says it does": {&fakeProcess{secretsByHandshake: true}, secretHush()},
		"its Configure says it does": {&fakeProcess{secretsByConfigure: true}, secretHush()},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := newSet().StartStored(t.Context(), &fakePlugin{next: c.process}, storedProvider(nil), newKeys(), nil)
			require.NoError(t, err)
			require.Equal(t, obj{"password": c.want}, p.Sendable(toStruct(t, obj{"password": secretHush()})).AsMap())
		})
	}
}

func TestAStandInHasTheStoredConfigurationAndNoneOfItsSiblings(t *testing.T) {
	plugin := &fakePlugin{running: &fakeProcess{}, next: &fakeProcess{}}
	sibling := configured(plugin, "aws", toStruct(t, obj{"region": "eu-west-1", "profile": "dev"}))
	sibling.NoteParameters(parameters("first"))

	standIn, err := sibling.StandInFor(storedProvider(obj{"region": "us-east-2"}), newKeys())
	require.NoError(t, err)
	_, err = standIn.SecondProcess(t.Context())()
	require.NoError(t, err)

	require.Equal(t, []string{"Parameterize", "Configure"}, plugin.next.calls)
	require.Equal(t, obj{"region": "us-east-2"}, plugin.next.configure.Args.AsMap())
	require.Equal(t, "stored-id", plugin.next.configure.GetId())
	require.False(t, standIn.Serves("update-1"), "or its objects would be read through its sibling's process")

	require.Equal(t, obj{"region": "eu-west-1", "profile": "dev"}, sibling.Config().AsMap())
	require.Equal(t, "main-id", sibling.ID())
	require.Len(t, sibling.set.All(), 1)
}

func TestThereIsNoStandInForAProviderWhoseSecretsCannotBeDecrypted(t *testing.T) {
	_, err := configured(&fakePlugin{}, "aws", nil).StandInFor(storedProvider(obj{"token": encrypted("damaged")}), newKeys())
	require.ErrorIs(t, err, errBroken)
}

func TestAProviderMapsItsEnvironmentOnlyIfItHasAMapping(t *testing.T) {
	require.True(t, MapsEnvironment(storedProvider(obj{"__internal": obj{"envVarMappings": obj{"PROD_KEY": "AWS_ACCESS_KEY_ID"}}})))
	require.False(t, MapsEnvironment(storedProvider(obj{"__internal": obj{"envVarMappings": obj{}}})))
	require.False(t, MapsEnvironment(storedProvider(obj{"__internal": obj{}})))
	require.False(t, MapsEnvironment(storedProvider(nil)))
}
