package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// A KMS alias takes no tags, its name is its ID, and its create fails if that is taken.
const keyAlias = "aws:kms/alias:Alias"

// pulumi/pulumi 3388.
func TestImportExistingTakesAnObjectThatHasTheName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for name, kind := range map[string]string{"app": "aws_kms_alias", "logs": "aws_cloudwatch_log_group"} {
		require.NoError(t, w.cloud.Put(simcloud.Object{Region: region, Kind: kind, ID: name, Name: name}))
	}
	w.program(obj{"app": res(keyAlias, obj{"name": "app", "value": "key"}), "logs": res(simLogGroup, obj{"name": "logs"})})
	w.plunge("up", "--yes").refused("NameInUseError").says("--import-existing")

	calls := w.watch()
	w.ok("preview", "--import-existing").says("would import app as "+w.urn(keyAlias, "app"), "would update its value", "would import logs as")
	require.Empty(t, calls(mutations...))
	w.up("--import-existing").says("imported app as " + w.urn(keyAlias, "app"))
	require.ElementsMatch(t, []string{"Update app", "Update logs"}, calls(mutations...))
	require.Equal(t, "key", w.objects()["app"].Value)
	require.Equal(t, "shop/dev", w.objects()["logs"].Tags["plunge-stack"])
	w.up("--expect-no-changes")

	calls = w.watch()
	other := w.with("PULUMI_STACK=other")
	other.ok("stack", "init", "other", "--no-select")
	other.plunge("up", "--yes", "--import-existing").refused("OverwriteRefusedError").says(`plunge-stack="shop/dev"`)
	require.Empty(t, calls(mutations...))
}

func TestThePreviewShowsAnImportWhoseNameComesFromAnother(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for kind, name := range map[string]string{"aws_cloudwatch_log_group": "logs", "aws_kms_alias": "for-logs"} {
		require.NoError(t, w.cloud.Put(simcloud.Object{Region: region, Kind: kind, ID: name, Name: name}))
	}
	w.program(obj{
		"logs": res(simLogGroup, obj{"name": "logs"}), "known": res(keyAlias, obj{"name": "for-${logs.id}"}),
		"network": res(vpc), "unknown": res(keyAlias, obj{"name": "for-${network.id}"}),
	})
	w.ok("preview", "--import-existing").says("would import for-logs as "+w.urn(keyAlias, "known"), w.urn(keyAlias, "unknown")+" may be imported")
}

func TestAnInterruptedCreateOffersImportExisting(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"app": res(keyAlias, obj{"name": "app"})})
	w.killAfterCreating("app")
	w.ok("preview").says("plunge up --import-existing")
	w.up("--import-existing").says("imported app as")
	require.Equal(t, []string{"app"}, w.ids())
	require.Empty(t, w.export().PendingOperations)
}

func TestStatusAndThePreviewSayWhatCouldNotBeFoundAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.program(obj{"app": res(keyAlias, obj{"name": "app"}), "network": res(vpc), "widget": res(newWidget)})
	require.NotContains(t, w.ok("preview").all(), "could not be found again")
	preview := w.ok("preview", "--show-unfindable").says(
		w.urn(keyAlias, "app")+" could not be found again if its record were lost: it has no markers",
		w.urn(newWidget, "widget")+" could not be found again if its record were lost: it has an ID that is not known")
	require.NotContains(t, preview.stderr, w.urn(vpc, "network"))
	w.up()
	unfindable := map[string]bool{}
	for _, r := range parse[struct {
		Resources []struct{ Name, Unfindable string }
	}](t, w.ok("status", "--json").stdout).Resources {
		if r.Unfindable != "" {
			unfindable[r.Name] = true
		}
	}
	require.Equal(t, map[string]bool{"app": true, "widget": true}, unfindable)
	w.ok("status").says("could not be found again")
}

// The catalog lacks this type, and its provider crashes on an ARN, which is the first guess at its ID.
const newWidget = "aws:new/widget:Widget"

func TestAProviderThatCrashesOnAGuessFailsNoCreate(t *testing.T) {
	t.Parallel()
	w := deployed(t, obj{"widget": res(newWidget)})
	made := w.ids()
	w.loseStore()
	w.program(obj{"widget": res(newWidget), "network": res(vpc)})
	// The other create is under way in the engine's provider while the guesses are made.
	run := w.inside(simcloud.Fault{Method: "Create", Name: "network", Effect: simcloud.Hold}, "up")
	eventually(t, "the widget's record", func() bool { return len(w.awsIDs()) == 1 })
	w.faults()
	run.wait().exits(0).says("bound " + w.urn(newWidget, "widget") + " to " + made[0])
	require.Len(t, w.ids(), 2)
}
