package provider

import (
	"context"
	"testing"
	"testing/synctest"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// oldProvider has no handshake.
type oldProvider struct {
	Plugin
	rpc.ResourceProviderClient
}

func (p oldProvider) StartAgain(context.Context) (rpc.ResourceProviderClient, string, error) {
	return p, "", nil
}

func TestAProviderWithNoHandshakeIsConfigured(t *testing.T) {
	p := &Instance{Plugin: oldProvider{}, setup: setup{handshake: &rpc.ProviderHandshakeRequest{}}}
	_, acceptsSecrets, err := p.start(t.Context())
	require.NoError(t, err)
	require.True(t, acceptsSecrets)
}

func (oldProvider) Handshake(context.Context, *rpc.ProviderHandshakeRequest, ...grpc.CallOption) (*rpc.ProviderHandshakeResponse, error) {
	return nil, status.Error(codes.Unimplemented, "unknown method Handshake")
}

func (oldProvider) Configure(context.Context, *rpc.ConfigureRequest, ...grpc.CallOption) (*rpc.ConfigureResponse, error) {
	return &rpc.ConfigureResponse{AcceptSecrets: true}, nil
}

func TestAnotherProcessIsSetUpAsTheEngineSetUpItsOwn(t *testing.T) {
	plugin := &fakePlugin{running: &fakeProcess{}, next: &fakeProcess{}}
	p := configured(plugin, "aws", toStruct(t, obj{"region": "eu-west-1"}))
	handshake := &rpc.ProviderHandshakeRequest{
		EngineAddress: "the engine", RootDirectory: new("/plugins/aws"), MapperTarget: new("m"), LoaderTarget: new("l"), ResolverTarget: new("r"),
	}
	p.NoteHandshake(handshake)
	p.NoteParameters(parameters("first"))
	p.NoteParameters(parameters("second"))

	client, err := p.SecondProcess(t.Context())()
	require.NoError(t, err)

	second := plugin.next
	require.Same(t, second, client)
	require.Equal(t, []string{"Handshake", "Parameterize", "Parameterize", "Configure"}, second.calls)
	require.Equal(t, "the job's engine", second.handshake.EngineAddress)
	require.Equal(t, "/plugins/aws", second.handshake.GetRootDirectory())
	require.Empty(t, second.handshake.GetMapperTarget()+second.handshake.GetLoaderTarget()+second.handshake.GetResolverTarget())
	require.Equal(t, []string{"first"}, second.parameterizes[0].GetArgs().Args)
	require.Equal(t, []string{"second"}, second.parameterizes[1].GetArgs().Args)
	require.Equal(t, obj{"region": "eu-west-1"}, second.configure.Args.AsMap())
	require.Equal(t, "the engine", handshake.EngineAddress, "the engine's request is not changed")
}

func TestAnotherProcessIsStartedOnceAndOnlyWhenItIsNeeded(t *testing.T) {
	plugin := &fakePlugin{next: &fakeProcess{}}
	connect := configured(plugin, "aws", nil).SecondProcess(t.Context())
	require.Zero(t, plugin.starts)
	for range 2 {
		_, err := connect()
		require.NoError(t, err)
	}
	require.Equal(t, 1, plugin.starts)
	require.Equal(t, []string{"Configure"}, plugin.next.calls, "the engine made no handshake")
}

func TestAProcessThatCannotBeSetUpIsAnError(t *testing.T) {
	for _, step := range []string{"start", "Handshake", "Parameterize", "Configure"} {
		t.Run(step, func(t *testing.T) {
			plugin := &fakePlugin{next: &fakeProcess{fails: map[string]error{step: errBroken}}}
			plugin.startErr = plugin.next.fails["start"]
			p := configured(plugin, "aws", nil)
			p.NoteHandshake(&rpc.ProviderHandshakeRequest{})
			p.NoteParameters(parameters("first"))
			_, err := p.SecondProcess(t.Context())()
			require.ErrorIs(t, err, errBroken)
		})
	}
}

func TestAProviderThatHasEndedHasNoClient(t *testing.T) {
	plugin := &fakePlugin{running: &fakeProcess{}}
	p := configured(plugin, "aws", nil)
	client, err := p.Client()
	require.NoError(t, err)
	require.Same(t, plugin.running, client)

	plugin.running = nil
	_, err = p.Client()
	require.ErrorContains(t, err, "has ended")
}

func TestAnInstanceServesOnlyTheUpdateThatConfiguredIt(t *testing.T) {
	p := configured(&fakePlugin{}, "aws", nil)
	require.True(t, p.Serves("update-1"))
	require.False(t, p.Serves("update-2"))
	require.False(t, (*Instance)(nil).Serves("update-1"))
}

func TestAnInstanceIsParameterizedOnceItsPluginHasAcceptedParameters(t *testing.T) {
	p := newSet().New(&fakePlugin{})
	require.False(t, p.Parameterized())
	p.NoteParameters(parameters("first"))
	require.True(t, p.Parameterized())
}

func TestCancellingAnInstanceEndsItsOwnWaitsAndNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := newSet()
		p, other := set.New(&fakePlugin{}), set.New(&fakePlugin{})
		wait, stop := p.UntilCancelled(t.Context())
		defer stop()
		otherWait, stopOther := other.UntilCancelled(t.Context())

		p.Cancel()
		synctest.Wait()
		require.True(t, p.IsCancelled())
		require.Error(t, wait.Err())
		require.NoError(t, otherWait.Err())

		stopOther()
		require.Error(t, otherWait.Err())
		require.False(t, other.IsCancelled())
	})
}
