package refresh_test

import (
	"context"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/records"
)

func undecryptable(s *records.State) {
	s.Outputs["key"] = obj{sig.Key: sig.Secret, "ciphertext": "lost"}
}

func TestAnObjectThatIsGoneIsCreatedAgainUnlessSomethingForbidsIt(t *testing.T) {
	hook := func(when resource.HookType) edit {
		return func(s *records.State) { s.ResourceHooks = map[resource.HookType][]string{when: {"hook"}} }
	}
	for name, test := range map[string]struct {
		edit       edit
		hasTargets bool
		obstacle   string
	}{
		"a plain resource":     {edit: with(nil)},
		"a create hook":        {edit: hook(resource.BeforeCreate)},
		"a job that is kept":   {edit: ofType(job)},
		"a protected resource": {edit: protected, obstacle: "it is protected"},
		"an imported resource": {edit: func(s *records.State) { s.ImportID = "a" }, obstacle: "it was imported"},
		"a hook before delete": {edit: hook(resource.BeforeDelete), obstacle: "it has delete hooks"},
		"a hook after delete":  {edit: hook(resource.AfterDelete), obstacle: "it has delete hooks"},
		"a run with targets":   {edit: with(nil), hasTargets: true, obstacle: "this run has targets"},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.Command.HasTargets = test.hasTargets
			state := r.addGone("a", test.edit)
			if test.obstacle == "" {
				require.Equal(t, replace, r.step(state, nil))
				require.True(t, r.Table.IsRecreated(state), "the delete of the old object could hit the new one")
				r.requireSaid("this run creates it again")
				return
			}
			require.Equal(t, same, r.step(state, nil))
			require.Empty(t, r.recreated())
			r.requireSaid("is not created again, since " + test.obstacle)
			r.requireSaid("up --refresh")
		})
	}
}

func TestAnObjectIsNotCreatedAgainIfThatMightReplaceOneThatExists(t *testing.T) {
	external := func(s *records.State) { s.External = true }
	component := func(s *records.State) { s.Custom, s.ID, s.Provider = false, "", "" }
	inside := func(parent string) edit { return func(s *records.State) { s.Parent = urnOf(parent) } }
	dependsOn := func(s *records.State) { s.Dependencies = []resource.URN{urnOf("a")} }
	trigger := func(s *records.State) { s.ReplacementTrigger = "1" }
	// In each case "a" is gone. With no states to create again, the warning has to blame "b".
	for name, test := range map[string]struct {
		others    func(r *run)
		recreated []string
	}{
		"an unrelated resource":           {func(r *run) { r.add("b", ofOtherProvider) }, []string{"a"}},
		"an unrelated one that is gone":   {func(r *run) { r.addGone("b") }, []string{"a"}},
		"a dependent that only waits":     {func(r *run) { r.add("b", dependsOn) }, []string{"a"}},
		"a dependent that is updated":     {func(r *run) { r.add("b", takes("value", "a")) }, []string{"a"}},
		"a dependent that is gone too":    {func(r *run) { r.addGone("b", takes("zone", "a")) }, []string{"a", "b"}},
		"a dependent that is only read":   {func(r *run) { r.add("b", takes("zone", "a"), external) }, []string{"a"}},
		"a trigger that has other causes": {func(r *run) { r.add("b", trigger) }, []string{"a"}},
		"a dependent that awaits its delete": {func(r *run) {
			r.add("b", takes("zone", "a"), func(s *records.State) { s.Delete = true })
		}, []string{"a"}},
		"a dependent that cannot be read, and is updated": {func(r *run) {
			r.addGone("b", takes("value", "a"))
			r.cloud.readErrors["b"] = errDenied
		}, []string{"a"}},

		"a dependent that is replaced":           {others: func(r *run) { r.add("b", takes("zone", "a")) }},
		"a dependent of another provider":        {others: func(r *run) { r.add("b", takes("value", "a"), ofOtherProvider) }},
		"a dependent that is not read":           {others: func(r *run) { r.add("b", takes("value", "a"), ofType("pulumi-nodejs:dynamic:Resource")) }},
		"a dependent that is gone and protected": {others: func(r *run) { r.addGone("b", takes("zone", "a"), protected) }},
		"a dependent that has expired":           {others: func(r *run) { r.addGone("b", takes("zone", "a"), expiring) }},
		"a dependent that cannot be decrypted":   {others: func(r *run) { r.add("b", takes("value", "a"), undecryptable) }},
		"replacementTrigger":                     {others: func(r *run) { r.add("b", dependsOn, trigger) }},
		"deletedWith": {others: func(r *run) {
			r.add("b", func(s *records.State) { s.DeletedWith = urnOf("a") })
		}},
		"replaceWith": {others: func(r *run) {
			r.add("b", func(s *records.State) { s.ReplaceWith = []resource.URN{urnOf("a")} })
		}},
		"replaceOnChanges": {others: func(r *run) {
			r.add("b", takes("value", "a"), func(s *records.State) { s.ReplaceOnChanges = []string{"value"} })
		}},
		"a dependent whose Diff fails": {others: func(r *run) {
			r.add("b", takes("value", "a"))
			r.next = func(context.Context, *rpc.DiffRequest) (*rpc.DiffResponse, error) { return nil, errDenied }
		}},
		"by way of a resource that is updated": {others: func(r *run) {
			r.add("between", takes("value", "a"))
			r.add("b", takes("zone", "between"))
		}},
		"by way of a resource that is gone too": {others: func(r *run) {
			r.addGone("between", takes("value", "a"))
			r.add("b", takes("zone", "between"))
		}},
		"by way of a resource that is only read": {others: func(r *run) {
			r.add("between", dependsOn, external)
			r.add("b", takes("zone", "between"))
		}},
		"by way of the outputs of nested components": {others: func(r *run) {
			r.addGone("outer", component)
			r.addGone("inner", component, inside("outer"))
			r.add("between", takes("value", "a"), inside("inner"))
			r.add("b", takes("zone", "outer"))
		}},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.add("stays")
			state := r.addGone("a")
			test.others(r)
			step := r.step(state, nil)
			require.Equal(t, test.recreated, r.recreated())
			if test.recreated != nil {
				require.Equal(t, replace, step)
				return
			}
			require.Equal(t, same, step)
			r.requireSaid("is not created again, since " + string(r.Base.Resources[len(r.Base.Resources)-1].URN))
		})
	}
}

func TestTheDeleteOfARenamedResourceThatIsCreatedAgainIsSkippedUnderBothURNs(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		state := r.addGone("old")
		request := diffRequest(state, nil)
		request.Urn = string(urnOf("new"))
		response, err := r.diff(request)
		require.NoError(t, err)
		require.NotEmpty(t, response.Replaces)
		require.True(t, r.Table.IsRecreated(state))
		require.True(t, r.Table.Object(recorded.Key{ProviderID: "main", URN: urnOf("new"), ID: "old"}).Recreated)
	})
}

func TestAnObjectThatHasRemovedItselfIsLeftGone(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		finished, running, deleted := r.addGone("finished", expiring), r.add("running", expiring), r.addGone("deleted", ofType(unfamiliar))
		for state, want := range map[*records.State]bool{finished: true, running: false, deleted: false} {
			expired, err := r.refresher().HasExpired(t.Context(), r.provider, diffRequest(state, nil))
			require.NoError(t, err)
			require.Equal(t, want, expired, state.ID)
		}
		require.Equal(t, same, r.step(finished, nil))
		require.Empty(t, r.recreated())
		r.requireSaid("")
	})
}

func TestAFailedCreateIsExplainedOnlyIfTheRefreshAskedForIt(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		state := r.addGone("a")
		require.Equal(t, replace, r.step(state, nil))
		r.refresher().CreateFailed(urnOf("new"))
		require.Empty(t, r.Report.Outcome().Warnings)
		r.refresher().CreateFailed(state.URN)
		require.Len(t, r.Report.Outcome().Warnings, 1)
		require.Contains(t, r.Report.Outcome().Warnings[0], "up --refresh=false")
	})
}
