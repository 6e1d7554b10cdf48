package refresh_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// knowSecret makes a text one of the stack's secrets.
func (r *run) knowSecret(text string) {
	r.Report.Secrets.IncludeProperties(&structpb.Struct{Fields: map[string]*structpb.Value{"password": props.Secret(structpb.NewStringValue(text))}})
}

func TestOnlyTheLiveObjectsOfAProviderAreRead(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.add("a")
		r.addGone("ofOtherProvider", ofOtherProvider)
		skipped := []*records.State{
			r.addGone("reference", ofType("pulumi:pulumi:StackReference")),
			r.addGone("node", ofType("pulumi-nodejs:dynamic:Resource")),
			r.addGone("python", ofType("pulumi-python:dynamic:Resource")),
			r.addGone("external", func(s *records.State) { s.External = true }),
			r.addGone("replaced", func(s *records.State) { s.Delete = true }),
			r.addGone("pending", func(s *records.State) { s.PendingReplacement = true }),
			r.addGone("module"),
			r.addGone("view", func(s *records.State) { s.ViewOf = urnOf("module") }),
		}
		r.refresher().ProviderConfigured(r.provider)
		for _, state := range skipped {
			require.Equal(t, same, r.step(state, nil), state.ID)
		}
		require.Equal(t, []string{"a"}, r.read())
	})
}

func TestTheSettingsDecideWhichObjectsAreReadAndWhen(t *testing.T) {
	all := []string{"changed", "undiffed", "unchanged"}
	for name, test := range map[string]struct {
		set             func(r *run)
		atFirst, atLast []string
	}{
		"by default":             {func(*run) {}, all, all},
		"PLUNGE_REFRESH=false":   {func(r *run) { r.Settings.Refresh = "" }, nil, nil},
		"PLUNGE_REFRESH=changed": {func(r *run) { r.Settings.Refresh = protocol.RefreshChanged }, nil, []string{"changed"}},
		"--target":               {func(r *run) { r.Command.HasTargets = true }, nil, []string{"changed", "unchanged"}},
		"--exclude":              {func(r *run) { r.Command.HasExcludes = true }, nil, all},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			test.set(r)
			changed, unchanged := r.add("changed"), r.add("unchanged")
			r.add("undiffed")
			r.refresher().ProviderConfigured(r.provider)
			require.ElementsMatch(t, test.atFirst, r.read())
			r.step(changed, obj{"value": "2"})
			r.step(unchanged, nil)
			require.ElementsMatch(t, test.atLast, r.read())
		})
	}
}

func TestADiffOfAnotherObjectThanTheRecordedOneIsLeftAlone(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		request := diffRequest(r.addGone("a"), nil)
		request.Id = "another"
		response, err := r.diff(request)
		require.NoError(t, err)
		require.Empty(t, response.Replaces)
		require.Empty(t, r.recreated())
	})
}

func TestAProviderThatFindsNoneOfThreeObjectsIsRefused(t *testing.T) {
	for name, test := range map[string]struct {
		third   func(r *run)
		refused bool
	}{
		"two are gone":                                 {func(*run) {}, false},
		"three are gone":                               {func(r *run) { r.addGone("c") }, true},
		"three are gone and one is found":              {func(r *run) { r.addGone("c"); r.add("d") }, false},
		"three are gone and one cannot be read":        {func(r *run) { r.addGone("c"); r.add("d", undecryptable) }, true},
		"three are gone and one has expired":           {func(r *run) { r.addGone("c"); r.addGone("d", expiring) }, true},
		"three are gone and another provider's is not": {func(r *run) { r.addGone("c"); r.add("d", ofOtherProvider) }, true},
		"the third has expired":                        {func(r *run) { r.addGone("c", expiring) }, false},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			state := r.addGone("a")
			r.addGone("b")
			test.third(r)
			r.refresher().ProviderConfigured(r.provider)
			_, diffErr := r.diff(diffRequest(state, nil))
			for _, err := range []error{diffErr, r.refresher().AwaitProvider(t.Context(), r.provider), r.refresher().AwaitAll(t.Context())} {
				if test.refused {
					require.ErrorContains(t, requireRefused(t, err, refusal.EmptyRefresh), providerURN)
				} else {
					require.NoError(t, err)
				}
			}
			require.Equal(t, !test.refused, r.Table.IsRecreated(state))
		})
	}
}

func TestNothingIsCreatedAgainInAWrongAccount(t *testing.T) {
	for name, test := range map[string]struct {
		mode     protocol.RefreshMode
		provider edit
	}{
		"with PLUNGE_REFRESH=changed":      {protocol.RefreshChanged, with(nil)},
		"after an upgrade of the provider": {protocol.RefreshAll, ofOtherProvider},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.Settings.Refresh = test.mode
			state := r.addGone("a", test.provider)
			r.addGone("b", test.provider)
			r.addGone("c", test.provider)
			r.refresher().ProviderConfigured(r.provider)
			_, err := r.diff(diffRequest(state, obj{"value": "2"}))
			require.ErrorContains(t, requireRefused(t, err, refusal.EmptyRefresh), "3 objects")
			require.Empty(t, r.recreated())
		})
	}
}

func TestAnObjectThatCannotBeComparedGoesByItsRecord(t *testing.T) {
	for name, test := range map[string]struct {
		fail func(r *run, state *records.State)
		said string
	}{
		"its Read fails":                {func(r *run, _ *records.State) { r.cloud.readErrors["a"] = errDenied }, "access denied"},
		"its Read never ends":           {func(r *run, _ *records.State) { r.cloud.gate = make(chan struct{}) }, "deadline exceeded"},
		"its state cannot be decrypted": {func(_ *run, state *records.State) { undecryptable(state) }, "decrypt"},
		"its Diff fails": {func(r *run, state *records.State) {
			r.drift(state, byHand)
			r.next = func(context.Context, *rpc.DiffRequest) (*rpc.DiffResponse, error) { return nil, errDenied }
		}, "access denied"},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			state := r.addGone("a")
			test.fail(r, state)
			require.Equal(t, same, r.step(state, nil))
			require.Empty(t, r.recreated())
			require.False(t, r.Table.ObjectOf(state).IsGone())
			r.refresher().Summarize()
			r.requireSaid("1 object could not be refreshed")
			r.requireSaid(test.said)
		})
	}
}

func TestFailedReadsMakeOneLineWithNoSecretInIt(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.knowSecret("hunter2")
		for _, name := range []string{"a", "b", "c"} {
			r.add(name)
			r.cloud.readErrors[name] = errors.New("hunter2 is wrong\nand a stack trace")
		}
		for _, state := range r.Base.Resources {
			require.Equal(t, same, r.step(state, nil))
			require.Nil(t, r.Table.ObjectOf(state).LastRead, "vetting would take the object to have no markers")
		}
		r.refresher().Summarize()
		require.Equal(t, []string{
			"warning: 3 objects could not be refreshed, and the run went by the records, so any drift there is left as it is. The first is " + string(urnOf("a")) + ": [secret] is wrong",
		}, r.Notes())
	})
}

func TestAReadThatReturnsOnlyTheIDMeansUnchangedForAnUnfamiliarProvider(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		state := r.add("a", ofType(unfamiliar))
		r.cloud.objects["a"] = &rpc.ReadResponse{Id: "a"}
		require.Equal(t, same, r.step(state, nil))
		r.requireSaid("")
	})
}

func TestAnUpdateUsesTheReadsOfItsPreview(t *testing.T) {
	withRun(t, func(t *testing.T, preview *run) {
		edited, later := preview.add("edited"), preview.add("later")
		preview.drift(edited, obj{"value": "by hand", "size": "2"})
		require.Equal(t, update, preview.step(edited, nil))
		require.NoError(t, preview.refresher().AwaitAll(t.Context()))
		preview.refresher().Stop()
		preview.drift(later, byHand)

		r := newRun(t, preview.cloud)
		r.Base, r.preview, r.HasPreview = preview.Base, preview.refresher(), true
		require.Equal(t, update, r.step(edited, nil))
		require.Equal(t, same, r.step(later, nil), "the user has not been shown this change")
		require.Equal(t, []string{"edited", "later"}, r.read())
		require.NotNil(t, r.Table.ObjectOf(later).LastRead)
	})
}

func TestTheReadsHaveOneProcessOfTheirOwnWhichStopEnds(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.add("a")
		r.add("b")
		r.refresher().ProviderConfigured(r.provider)
		require.Len(t, r.read(), 2)
		require.Empty(t, r.cloud.enginesReads)
		require.Len(t, r.cloud.started, 1)
		require.NoError(t, r.cloud.started[0].Err())
		r.refresher().Stop()
		require.Error(t, r.cloud.started[0].Err())
	})
}

func TestAChangeWaitsForReadsWhichAreLimitedByParallel(t *testing.T) {
	for parallel, atOnce := range map[int]int{0: 32, 1: 1, 4: 4, 1000: 32} {
		scenario(t, fmt.Sprint("--parallel ", parallel), func(t *testing.T, r *run) {
			r.Command.ChosenParallel, r.cloud.gate = parallel, make(chan struct{})
			for i := range 40 {
				r.add(fmt.Sprint("queue", i))
			}
			r.refresher().ProviderConfigured(r.provider)
			admitted := make(chan error, 1)
			go func() { admitted <- r.refresher().AwaitProvider(t.Context(), r.provider) }()
			require.Len(t, r.read(), atOnce)
			require.Empty(t, admitted)
			close(r.cloud.gate)
			require.NoError(t, <-admitted)
			require.Len(t, r.read(), 40)
		})
	}
}

func TestCtrlCEndsTheWaitForARead(t *testing.T) {
	diff := func(r *run, state *records.State) error {
		_, err := r.diff(diffRequest(state, nil))
		return err
	}
	for name, test := range map[string]struct {
		hasTargets bool
		wait       func(r *run, state *records.State) error
	}{
		"a Diff that waits for all objects": {false, diff},
		"a Diff that waits for its own":     {true, diff},
		"a change":                          {false, func(r *run, _ *records.State) error { return r.refresher().AwaitProvider(r.t.Context(), r.provider) }},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			r.Command.HasTargets, r.cloud.gate = test.hasTargets, make(chan struct{})
			state := r.add("a")
			r.refresher().ProviderConfigured(r.provider)
			ended := make(chan error, 1)
			go func() { ended <- test.wait(r, state) }()
			synctest.Wait()
			r.provider.Cancel()
			require.ErrorIs(t, <-ended, context.Canceled)
		})
	}
}

func TestADiffWaitsOnlyForTheReadOfItsOwnObject(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.Command.ChosenParallel, r.cloud.gate = 1, make(chan struct{})
		first := r.add("first")
		r.add("second")
		r.refresher().ProviderConfigured(r.provider)
		r.cloud.gate <- struct{}{}
		require.Equal(t, same, r.step(first, nil))
		close(r.cloud.gate)
	})
}
