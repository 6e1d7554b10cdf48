package steps_test

import (
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// freeCommand is the command that frees the object q-1. flags is empty, or begins with a space.
func freeCommand(flags string) string {
	return "plunge release '" + string(orders) + "' --id 'q-1'" + flags + " --stack organization/shop/dev"
}

func TestFreeingStartsWithRecordingTheProviderIfAPreviewHasNot(t *testing.T) {
	const upFirst = "plunge up --target '" + string(mainProvider) + "' --stack organization/shop/dev"
	const importFirst = "run this import with --skip-preview, which is refused too, but records its provider"
	preview := steps.Command{Kind: apitype.UpdateUpdate, IsPreview: true}
	importPreview := steps.Command{Kind: apitype.ResourceImportUpdate, IsPreview: true}
	withProvider := []*records.Record{recordOf(mainProvider, records.Ownership{})}
	for name, c := range map[string]struct {
		command steps.Command
		start   []*records.Record
		first   []string
	}{
		"a preview with a new provider":                {command: preview, first: []string{"first", upFirst}},
		"a preview with a recorded provider":           {command: preview, start: withProvider},
		"an import's preview with a new provider":      {command: importPreview, first: []string{"first", importFirst}},
		"an import's preview with a recorded provider": {command: importPreview, start: withProvider},
		"an update, which records its new provider":    {command: steps.Command{Kind: apitype.UpdateUpdate}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUpdate(t, c.start...)
			u.Command = c.command
			require.Equal(t, append(c.first, "to unmark", freeCommand("")), u.HowToFree(configure(u, mainProvider), orders, "q-1", nil))
		})
	}
}

func TestAProviderIsNamedOnlyIfItsPackageHasAnother(t *testing.T) {
	for name, c := range map[string]struct {
		recorded, configured resource.URN
		isNamed              bool
	}{
		"it is recorded, and is configured twice": {recorded: mainProvider, configured: mainProvider},
		"the other is for another package":        {recorded: kubernetesProvider, configured: kubernetesProvider},
		"the other is only recorded":              {recorded: westProvider, configured: mainProvider, isNamed: true},
		"the other is only configured":            {recorded: mainProvider, configured: westProvider, isNamed: true},
		"the other was configured with no URN":    {recorded: mainProvider},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUpdate(t, recordOf(c.recorded, records.Ownership{}))
			configure(u, c.configured)
			p := configure(u, mainProvider)
			var want resource.URN
			var flags string
			if c.isNamed {
				want, flags = mainProvider, " --provider '"+string(mainProvider)+"'"
			}
			require.Equal(t, want, u.ProviderIfAmbiguous(p))
			require.Equal(t, []string{"to unmark", freeCommand(flags)}, u.HowToFree(p, orders, "q-1", nil))
		})
	}
}

func TestAnOwnerIsGivenAReleaseCommandOnlyIfItIsAnotherStackOfThisStore(t *testing.T) {
	const owner = "urn:pulumi:prod::shop::aws:sqs/queue:Queue::theirs"
	const release = "plunge release '" + owner + "' --stack organization/shop/prod"
	tags := func(stack, name string) markers.Tags {
		return markers.Tags{markers.StackKey: stack, markers.URNKey: "aws+3Asqs/queue:Queue::" + name}
	}
	digests, err := markers.Placement{Digests: true}.For(owner)
	require.NoError(t, err)
	u := newUpdate(t)
	p := configure(u, mainProvider)

	for name, c := range map[string]struct {
		live  markers.Tags
		facts []string
		fix   string
	}{
		"another stack": {
			tags("shop/prod", "theirs").WithStore(u.Stack.Store.ID()),
			[]string{"to release", release, "to unmark", freeCommand(" --from shop/prod")}, "Its owner can release it. If that stack is gone",
		},
		"another stack, with no store's marker": {
			tags("shop/prod", "theirs"),
			[]string{"to release", release, "to unmark", freeCommand(" --from shop/prod")}, "Its owner can release it. If that stack is gone",
		},
		"another stack of another store": {
			tags("shop/prod", "theirs").WithStore(otherStore),
			[]string{"to unmark", freeCommand(" --from shop/prod")}, "kept in another store",
		},
		"a stack of this name in another store": {
			tags("shop/dev", "orders").WithStore(otherStore),
			[]string{"to unmark", freeCommand(" --take-from-store " + otherStore)}, "kept in another store",
		},
		"another resource of this stack": {
			tags("shop/dev", "former"),
			[]string{"to unmark", freeCommand("")}, "of no more use to that resource",
		},
		"digests, which spell no URN": {
			digests,
			[]string{"to unmark", freeCommand(" --from " + digests.Stack())}, "Its owner can let go of it",
		},
		"a name that no stack can have": {
			tags("shop/not a name", "theirs"),
			[]string{"to unmark", freeCommand(" --from 'shop/not a name'")}, "Its owner can let go of it",
		},
		"a URN with a control character": {
			tags("shop/prod", "the+1Birs"),
			[]string{"to unmark", freeCommand(" --from shop/prod")}, "Its owner can let go of it",
		},
	} {
		t.Run(name, func(t *testing.T) {
			facts, fix := u.HowToObtain(p, orders, "q-1", c.live)
			require.Equal(t, c.facts, facts)
			require.Contains(t, fix, c.fix)
		})
	}
}
