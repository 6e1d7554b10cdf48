package intercept_test

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

var (
	stableName    = "app-" + autoname.Hash(role)
	successorName = "app-" + autoname.SuccessorHash(role, stableName)
)

func TestTheNameOfAResource(t *testing.T) {
	for name, test := range map[string]struct {
		olds, news obj
		rejects    func(string) bool
		want       string
	}{
		"is the stable one if it is new":     {want: stableName},
		"is the one that the program sets":   {news: obj{"name": "mine"}, want: "mine"},
		"is the one that its object has":     {olds: obj{"name": "app-older"}, want: "app-older"},
		"is plainer if the provider insists": {rejects: func(name string) bool { return strings.Contains(name, "-") }, want: "app" + autoname.Hash(role)},
		"is random if the provider rejects each proposal": {
			rejects: func(name string) bool { return strings.Contains(name, autoname.Hash(role)) }, want: "app-random",
		},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.cloud.rejects = test.rejects
			require.Equal(t, test.want, r.check(role, test.olds, test.news)["name"])
			naming := r.Table.Row(role).Marking.Naming
			require.Equal(t, test.want, naming.Name)
			require.Equal(t, strings.HasSuffix(test.want, autoname.Hash(role)), naming.By == records.NamedByPlunge)
		})
	}
}

func TestAPatternWithARandomPartIsRefusedUnlessItIsAllowed(t *testing.T) {
	for name, isAllowed := range map[string]bool{"by default": false, "allowed": true} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.set(protocol.Settings{AllowRandomAutonames: isAllowed})
			r.Command.Config = map[string]apitype.ConfigValue{"pulumi:autonaming": {String: `{"pattern": "${name}-${hex(4)}"}`, Object: true}}
			response, err := r.hooks.Check(t.Context(), &rpc.CheckRequest{
				Urn: string(role), News: structOf(nil), Autonaming: &rpc.CheckRequest_AutonamingOptions{ProposedName: "app-1f2e"},
			}, r.cloud.check)
			if !isAllowed {
				r.requireRefused(err, refusal.RandomAutonamePattern)
				return
			}
			require.NoError(t, err)
			require.Equal(t, "app-1f2e", response.Inputs.AsMap()["name"])
		})
	}
}

// addRole records a role of that name, which a change of its path replaces.
func (r *run) addRole(name string) *records.State {
	r.cloud.replacesFor = []string{"path"}
	old := r.add(role, obj{"name": name, "path": "/"}, r.own(role))
	if name == stableName {
		r.Start.Records[role].Ownership.Autoname = &records.Autoname{By: records.NamedByPlunge, Name: name}
	}
	return old
}

// The cases are those of "Replacement" in docs/markers.md.
func TestTheOrderAndTheNameOfAReplacement(t *testing.T) {
	addDependent := func(r *run) { r.add(route, nil, nil).Dependencies = []resource.URN{role} }
	for name, test := range map[string]struct {
		oldName      string
		change       func(r *run, old *records.State)
		deletesFirst bool
		newName      string
	}{
		"with nothing in the way": {stableName, func(*run, *records.State) {}, true, stableName},
		"of a random name":        {"app-older", func(*run, *records.State) {}, false, stableName},
		"with a dependent":        {stableName, func(r *run, _ *records.State) { addDependent(r) }, false, successorName},
		"of a retained object":    {stableName, func(_ *run, old *records.State) { old.RetainOnDelete = true }, false, successorName},
		"under create-first": {stableName, func(r *run, _ *records.State) {
			r.set(protocol.Settings{ReplaceOrder: autoname.CreateFirst})
		}, false, successorName},
		"under delete-first, with a dependent": {stableName, func(r *run, _ *records.State) {
			r.set(protocol.Settings{ReplaceOrder: autoname.DeleteFirst})
			addDependent(r)
		}, true, stableName},
		"of an object that a refresh has found gone": {stableName, func(r *run, old *records.State) {
			clear(r.cloud.objects)
			_, err := r.refresh(old)
			require.NoError(r.t, err)
		}, false, stableName},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			old, news := r.addRole(test.oldName), obj{"path": "/new/"}
			test.change(r, old)
			_, diff := r.plan(old, news)
			require.Equal(t, []string{"path"}, diff.Replaces)
			require.Equal(t, test.deletesFirst, diff.DeleteBeforeReplace)
			require.Equal(t, test.deletesFirst, r.Table.Row(role).DeletesFirstForName)
			require.Equal(t, test.newName, r.check(role, nil, news)["name"])
		})
	}
}

func TestAForcedReplacementGetsASuccessorName(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.addRole(stableName)
		require.Equal(t, successorName, r.check(role, nil, nil)["name"])
	})
}

func TestAReplacementKeepsTheNameOfAnObjectThatAKilledRunHasDeleted(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.addRole(stableName).PendingReplacement = true
		require.Equal(t, stableName, r.check(role, nil, nil)["name"])
	})
}

func TestADependentThatIsDeletedFirstKeepsItsName(t *testing.T) {
	for name, isCheckedAfresh := range map[string]bool{"if it is replaced": false, "unless it is then checked with its old inputs": true} {
		scenario(t, name, func(t *testing.T, r *run) {
			old := r.addRole(stableName)
			r.check(vpc, nil, nil)
			_, err := r.tryDiff(old, marked(role, obj{"name": stableName, "path": "/new/"}, r.own(role)))
			require.NoError(t, err)
			want := stableName
			if isCheckedAfresh {
				r.check(role, old.Inputs, nil)
				want = successorName
			}
			require.Equal(t, want, r.check(role, nil, nil)["name"])
		})
	}
}

func TestANewObjectDoesNotGetTheNameOfOneThatAwaitsItsDelete(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.addRole(stableName).Delete = true
		name := r.check(role, nil, nil)["name"]
		require.Regexp(t, `^app-[0-9a-f]{7}$`, name)
		require.NotEqual(t, stableName, name)
	})
}
