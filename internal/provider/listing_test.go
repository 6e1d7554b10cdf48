package provider

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

var (
	shopDev = records.Stack{Project: "shop", Name: "dev"}

	queues = listers.Type{Package: "aws", Native: "aws_sqs_queue"}
	topics = listers.Type{Package: "aws", Native: "aws_sns_topic"}
	// IAM's roles take calls of their own to list.
	roles      = listers.Type{Package: "aws", Native: "aws_iam_role"}
	buckets    = listers.Type{Package: "gcp", Native: "google_storage_bucket"}
	configMaps = listers.Type{Package: "kubernetes", Native: "kubernetes:core/v1:ConfigMap"}
)

func finding(listing listers.Listing) *fakePlugin {
	return &fakePlugin{lister: func(context.Context) (listers.Listing, error) { return listing, nil }}
}

// listFor lists as the create of a resource with those inputs does.
func listFor(t *testing.T, p *Instance, kind listers.Type, inputs obj) Listing {
	t.Helper()
	var wanted listers.Request
	p.NoteInterest(kind, toStruct(t, inputs))
	AddInterest(&wanted, kind, toStruct(t, inputs))
	return p.List(t.Context(), shopDev, wanted, time.Time{})
}

func TestAListerIsGivenTheStackThePlainConfigurationAndEveryInterest(t *testing.T) {
	objects := []listers.Object{{Ref: "arn:aws:sqs:eu-west-1:1:jobs"}}
	plugin := finding(listers.Listing{Objects: objects})
	p := configured(plugin, "aws", toStruct(t, obj{"region": "eu-west-1", "token": secretHush()}))
	p.NoteInterest(roles, nil)
	p.NoteInterest(queues, toStruct(t, obj{"region": "us-east-2", "project": "not a place in AWS"}))

	require.Equal(t, objects, listFor(t, p, queues, obj{"region": "us-east-2"}).Objects)
	require.Len(t, plugin.listings, 1)
	asked := plugin.listings[0]
	require.JSONEq(t, `{"region": "eu-west-1", "token": "hush"}`, string(asked.Config))
	asked.Config = nil
	require.Equal(t, listers.Request{
		Package: "aws", Stack: "shop/dev", Types: []string{"aws_iam_role", "aws_sqs_queue"}, Regions: []string{"us-east-2"},
	}, asked)
}

func TestKubernetesIsListedForTheStacksMarkerAsALabelHoldsIt(t *testing.T) {
	plugin := &fakePlugin{}
	listFor(t, configured(plugin, "kubernetes", nil), configMaps, nil)
	written, err := markers.FamilyOf(configMapURN.Type()).Usual.For(configMapURN)
	require.NoError(t, err)
	require.Equal(t, written[markers.StackKey], plugin.listings[0].Stack)
}

func TestAListingCoversATypeUnlessAGapMayHideItsObjects(t *testing.T) {
	for name, c := range map[string]struct {
		gaps    []listers.Gap
		covers  bool
		warning string
	}{
		"no gap":                     {covers: true},
		"a gap in another type":      {gaps: []listers.Gap{{Types: []string{topics.Native}, Why: "down"}}, covers: true},
		"a gap in unused namespaces": {gaps: []listers.Gap{{Types: []string{queues.Native}, Permission: "list", Partial: true}}, covers: true},
		"a gap in the type":          {gaps: []listers.Gap{{Types: []string{topics.Native, queues.Native}, Why: "down"}}, warning: "down"},
		"a gap in everything":        {gaps: []listers.Gap{{Why: "throttled"}}, warning: "throttled"},
		"a missing permission":       {gaps: []listers.Gap{{Permission: "tag:GetResources", Why: "403"}}, warning: "lacks the permission tag:GetResources"},
	} {
		t.Run(name, func(t *testing.T) {
			p := configured(finding(listers.Listing{Gaps: c.gaps}), "aws", nil)
			require.Equal(t, c.covers, listFor(t, p, queues, nil).Covers(queues))
			if c.warning == "" {
				require.Empty(t, warningsOf(p))
			} else {
				require.Len(t, warningsOf(p), 1)
				require.Contains(t, warningsOf(p)[0], c.warning)
			}
		})
	}
}

func TestAListingDoesNotCoverATypeThatItDidNotLookFor(t *testing.T) {
	p, unlistable := configured(&fakePlugin{}, "aws", nil), listers.Type{Package: "aws", Native: "aws_made_up"}
	listing := listFor(t, p, unlistable, nil)
	require.False(t, listing.Covers(unlistable))
	require.True(t, listing.Covers(queues), "every listing has the tagging API's types")
	require.False(t, listing.Covers(roles))
	require.True(t, listFor(t, p, roles, nil).Covers(roles))
}

func TestAListerThatFailsCoversNothingAndIsWarnedOf(t *testing.T) {
	p := configured(&fakePlugin{lister: func(context.Context) (listers.Listing, error) { return listers.Listing{}, errBroken }}, "aws", nil)
	require.False(t, listFor(t, p, queues, nil).Covers(queues))
	require.Len(t, warningsOf(p), 1)
	require.Contains(t, warningsOf(p)[0], "broken")
}

func TestWithListersTurnedOffNothingIsListedOrCovered(t *testing.T) {
	plugin, usual := &fakePlugin{}, newSet()
	p := NewSet(usual.report, usual.log, true).New(plugin)
	require.False(t, listFor(t, p, queues, nil).Covers(queues))
	require.Empty(t, plugin.listings)
}

func TestAListingIsRepeatedOnlyToLookSomewhereNew(t *testing.T) {
	in := func(namespace string) obj { return obj{"metadata": obj{"namespace": namespace}} }
	partial := []listers.Gap{{Permission: "list", Partial: true}}
	for name, c := range map[string]struct {
		first, second             listers.Type
		firstInputs, secondInputs obj
		gaps                      []listers.Gap
		again                     bool
	}{
		"a type that every listing has":         {first: queues, second: topics},
		"a type with calls of its own":          {first: queues, second: roles, again: true},
		"such a type a second time":             {first: roles, second: roles},
		"the provider's region":                 {first: queues, second: queues, secondInputs: obj{"region": "home-region"}},
		"another region":                        {first: queues, second: queues, secondInputs: obj{"region": "far"}, again: true},
		"that region a second time":             {first: queues, second: topics, firstInputs: obj{"region": "far"}, secondInputs: obj{"region": "far"}},
		"the provider's project":                {first: buckets, second: buckets, secondInputs: obj{"project": "home-project"}},
		"another project":                       {first: buckets, second: buckets, secondInputs: obj{"project": "far"}, again: true},
		"a region in Google Cloud":              {first: buckets, second: buckets, secondInputs: obj{"region": "far"}},
		"a namespace of a wholly seen cluster":  {first: configMaps, second: configMaps, secondInputs: in("far")},
		"a namespace of a partly seen cluster":  {first: configMaps, second: configMaps, secondInputs: in("far"), gaps: partial, again: true},
		"the provider's namespace in that case": {first: configMaps, second: configMaps, secondInputs: in("home-namespace"), gaps: partial},
	} {
		t.Run(name, func(t *testing.T) {
			scope := listers.Scope{Region: "home-region", Account: "home-project", Namespace: "home-namespace"}
			plugin := finding(listers.Listing{Gaps: c.gaps, Scope: scope})
			p := configured(plugin, c.first.Package, nil)
			listFor(t, p, c.first, c.firstInputs)
			require.True(t, listFor(t, p, c.second, c.secondInputs).Covers(c.second))
			require.Equal(t, c.again, len(plugin.listings) > 1)
		})
	}
}

func TestAListingThatBeganTooEarlyIsNotReusedThoughItEndedLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plugin := &fakePlugin{lister: func(context.Context) (listers.Listing, error) {
			time.Sleep(time.Minute)
			return listers.Listing{}, nil
		}}
		p, began := configured(plugin, "aws", nil), time.Now()
		listFor(t, p, queues, nil)
		p.List(t.Context(), shopDev, p.Interests(), began)
		require.Len(t, plugin.listings, 1)
		p.List(t.Context(), shopDev, p.Interests(), began.Add(time.Second))
		require.Len(t, plugin.listings, 2)
	})
}

// blockedLister returns a plugin whose listings end when release is closed, or when they are cancelled.
func blockedLister() (_ *fakePlugin, release chan struct{}) {
	release = make(chan struct{})
	return &fakePlugin{lister: func(ctx context.Context) (listers.Listing, error) {
		select {
		case <-release:
			return listers.Listing{}, nil
		case <-ctx.Done():
			return listers.Listing{}, ctx.Err()
		}
	}}, release
}

func TestCreatesAtOneTimeShareOneListingUnlessItLacksWhatOneWants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plugin, release := blockedLister()
		p := configured(plugin, "aws", nil)
		kinds := []listers.Type{queues, topics, queues, roles, roles}
		covered := make([]bool, len(kinds))
		for i, kind := range kinds {
			p.NoteInterest(kind, nil)
			go func() {
				covered[i] = p.List(t.Context(), shopDev, listers.Request{Types: []string{kind.Native}}, time.Time{}).Covers(kind)
			}()
			synctest.Wait()
		}
		require.Len(t, plugin.listings, 1)

		close(release)
		synctest.Wait()
		require.Len(t, plugin.listings, 2)
		require.NotContains(t, covered, false)
	})
}

func TestACancelledListingIsNotWarnedOfNorGivenToOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plugin, release := blockedLister()
		p := configured(plugin, "aws", nil)
		p.NoteInterest(queues, nil)
		ctx, cancel := context.WithCancel(t.Context())
		var cancelled, waiting Listing
		go func() { cancelled = p.List(ctx, shopDev, p.Interests(), time.Time{}) }()
		synctest.Wait()
		go func() { waiting = p.List(t.Context(), shopDev, p.Interests(), time.Time{}) }()
		synctest.Wait()

		cancel()
		synctest.Wait()
		close(release)
		synctest.Wait()
		require.False(t, cancelled.Covers(queues))
		require.True(t, waiting.Covers(queues))
		require.Len(t, plugin.listings, 2)
		require.Empty(t, warningsOf(p))
	})
}
