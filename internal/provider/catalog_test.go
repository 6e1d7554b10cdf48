package provider

import (
	"context"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/markers"
)

const (
	queueType tokens.Type = "aws:sqs/queue:Queue"
	topicType tokens.Type = "aws:sns/topic:Topic"

	queueMapping = `{
		"provider": {"resources": {"aws_sqs_queue": {"tags": {"type": 6, "optional": true}}}},
		"resources": {"aws_sqs_queue": {"tok": "aws:sqs/queue:Queue"}}}`
	topicMapping = `{
		"provider": {"resources": {"aws_sns_topic": {"tags": {"type": 6, "optional": true}}}},
		"resources": {"aws_sns_topic": {"tok": "aws:sns/topic:Topic"}}}`
	azureSchema = `{"resources": {"azure-native:storage:Account": {
		"inputProperties": {"tags": {"additionalProperties": {"type": "string"}}}, "properties": {"tags": {}}}}}`
)

// withCache returns a plugin whose job has cached a catalog of the version that [fakeProcess] has.
func withCache(t *testing.T, pkg, description string) *fakePlugin {
	t.Helper()
	catalog, err := markers.FamilyOf(tokens.Type(pkg)).Parse([]byte(description))
	require.NoError(t, err)
	return &fakePlugin{cache: map[protocol.CatalogKey]*markers.Catalog{{Package: pkg, Version: "7.1.0"}: catalog}}
}

func requireTakesTags(t *testing.T, p *Instance, resourceType tokens.Type, connect Connect) {
	t.Helper()
	described, err := p.DescribeType(t.Context(), resourceType, connect)
	require.NoError(t, err)
	require.Equal(t, "tags", described.Placement.Property)
}

func TestEachFamilyIsAskedForItsTypesInItsOwnWayAndTheAnswerIsCached(t *testing.T) {
	for pkg, c := range map[string]struct {
		resourceType      tokens.Type
		description, call string
	}{
		"aws":          {queueType, queueMapping, "GetMapping terraform"},
		"azure-native": {"azure-native:storage:Account", azureSchema, "GetSchema"},
	} {
		t.Run(pkg, func(t *testing.T) {
			plugin, process := &fakePlugin{}, &fakeProcess{description: c.description}
			p := configured(plugin, pkg, nil)
			require.Nil(t, p.LoadedCatalog())
			requireTakesTags(t, p, c.resourceType, process.connect)
			require.Equal(t, []string{"GetPluginInfo", c.call}, process.calls)
			require.NotNil(t, p.LoadedCatalog())
			require.Same(t, p.LoadedCatalog(), plugin.cache[protocol.CatalogKey{Package: pkg, Version: "7.1.0"}])
			require.Empty(t, warningsOf(p))
		})
	}
}

func TestAKubernetesTypeIsDescribedWithoutItsProvider(t *testing.T) {
	described, err := configured(&fakePlugin{}, "kubernetes", nil).DescribeType(t.Context(), "kubernetes:example.com/v1:Widget", cannotConnect)
	require.NoError(t, err)
	require.Equal(t, "metadata.labels", described.Placement.Property)
}

func TestACachedCatalogIsUsedUntilItLacksAType(t *testing.T) {
	plugin, process := withCache(t, "aws", queueMapping), &fakeProcess{description: topicMapping}
	p := configured(plugin, "aws", nil)
	requireTakesTags(t, p, queueType, process.connect)
	require.Equal(t, []string{"GetPluginInfo"}, process.calls)

	requireTakesTags(t, p, topicType, process.connect)
	_, isCached := plugin.cache[protocol.CatalogKey{Package: "aws", Version: "7.1.0"}].Type(topicType)
	require.True(t, isCached)
}

func TestATypeThatTheProviderLacksTakesNoMarkersAndIsAskedForOnce(t *testing.T) {
	p, process := configured(&fakePlugin{}, "aws", nil), &fakeProcess{description: queueMapping}
	for range 2 {
		described, err := p.DescribeType(t.Context(), topicType, process.connect)
		require.NoError(t, err)
		require.NotEmpty(t, described.WhyNot)
	}
	require.Equal(t, []string{"GetPluginInfo", "GetMapping terraform"}, process.calls)
}

func TestAWSNativeIsNotAskedForATypeThatItsMetadataLacks(t *testing.T) {
	plugin, process := withCache(t, "aws-native", `{"resources": {"aws-native:sqs:Queue": {"cf": "AWS::SQS::Queue"}}}`), &fakeProcess{}
	described, err := configured(plugin, "aws-native", nil).DescribeType(t.Context(), "aws-native:sns:Topic", process.connect)
	require.NoError(t, err)
	require.NotEmpty(t, described.WhyNot)
	require.Equal(t, []string{"GetPluginInfo"}, process.calls)
}

func TestAProviderThatDoesNotTellItsVersionIsAskedForItsTypes(t *testing.T) {
	process := &fakeProcess{description: queueMapping, fails: map[string]error{"GetPluginInfo": errBroken}}
	requireTakesTags(t, configured(withCache(t, "aws", queueMapping), "aws", nil), queueType, process.connect)
	require.Contains(t, process.calls, "GetMapping terraform")
}

func TestACatalogThatCannotBeHadIsAnErrorEachTimeAndOneWarning(t *testing.T) {
	for name, c := range map[string]struct {
		cacheErr error
		connect  Connect
		why      string
	}{
		"the provider cannot be reached": {nil, cannotConnect, "broken"},
		"the job fails":                  {errBroken, (&fakeProcess{description: queueMapping}).connect, "broken"},
		"the provider fails":             {nil, (&fakeProcess{fails: map[string]error{"GetMapping terraform": errBroken}}).connect, "broken"},
		"its mapping is empty":           {nil, (&fakeProcess{description: "{}"}).connect, "no types"},
	} {
		t.Run(name, func(t *testing.T) {
			plugin := &fakePlugin{path: "/plugins/aws", cacheErr: c.cacheErr}
			p := configured(plugin, "aws", nil)
			for range 2 {
				_, err := p.DescribeType(t.Context(), queueType, c.connect)
				require.ErrorContains(t, err, c.why)
			}
			require.Empty(t, plugin.cache)
			require.Len(t, warningsOf(p), 1)
			require.Contains(t, warningsOf(p)[0], "/plugins/aws")
			require.Contains(t, warningsOf(p)[0], c.why)
		})
	}
}

func TestCachedTypesAreStillKnownAfterTheProviderHasFailed(t *testing.T) {
	p := configured(withCache(t, "aws", queueMapping), "aws", nil)
	process := &fakeProcess{fails: map[string]error{"GetMapping terraform": errBroken}}
	_, err := p.DescribeType(t.Context(), topicType, process.connect)
	require.ErrorIs(t, err, errBroken)
	requireTakesTags(t, p, queueType, process.connect)
}

func TestACancelledCallerDoesNotSpoilTheCatalogForOthers(t *testing.T) {
	p, process := configured(&fakePlugin{}, "aws", nil), &fakeProcess{description: queueMapping}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, _ = p.DescribeType(cancelled, queueType, process.connect)
	requireTakesTags(t, p, queueType, process.connect)
}

func TestInstancesOfOnePluginShareOneCatalog(t *testing.T) {
	set, plugin, process := newSet(), &fakePlugin{}, &fakeProcess{description: queueMapping}
	described := make([]markers.Type, 8)
	var group sync.WaitGroup
	for i := range described {
		group.Go(func() { described[i], _ = set.New(plugin).DescribeType(t.Context(), queueType, process.connect) })
	}
	group.Wait()
	require.Equal(t, []string{"GetPluginInfo", "GetMapping terraform"}, process.calls)
	for _, one := range described {
		require.Equal(t, "aws_sqs_queue", one.Native)
	}
}

func TestAnotherPluginOrOtherParametersMeanAnotherCatalog(t *testing.T) {
	set, plugin := newSet(), &fakePlugin{path: "/plugins/bridge"}
	plain, one, two := set.New(plugin), set.New(plugin), set.New(plugin)
	one.NoteParameters(parameters("one"))
	two.NoteParameters(parameters("two"))
	for _, p := range []*Instance{plain, one, two, set.New(&fakePlugin{path: "/plugins/aws"})} {
		process := &fakeProcess{description: queueMapping}
		requireTakesTags(t, p, queueType, process.connect)
		require.Contains(t, process.calls, "GetMapping terraform")
	}
}
