package session_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/memstore"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/records"
)

// savePlan returns the stamp that a preview of the stack saves.
func savePlan(t *testing.T, store *memstore.Store) protocol.PlanStamp {
	s := newSession(store, protocol.Settings{SavesPlan: true})
	request := apitype.BeginUpdateRequest{UpdateKind: apitype.PreviewUpdate}
	request.JournalVersion = journal.Version
	preview, _, err := s.Runs.Begin(t.Context(), stack, request)
	require.NoError(t, err)
	require.NoError(t, preview.Complete(t.Context(), apitype.UpdateStatusSucceeded))
	return *s.Close(t.Context()).Plan
}

// applyPlan does as the job does for `up --plan`. The provider's calls of the method failing fail.
func applyPlan(t *testing.T, store *memstore.Store, objects *cloud, plan protocol.PlanStamp, p program, failing string) error {
	progress, err := sessionOn(store).Stacks.PlanProgress(t.Context(), plan)
	if err != nil {
		return err
	}
	if progress.Records != nil {
		plan.Records = progress.Records
	}
	e := &engine{ctx: t.Context(), rand: rand.New(rand.NewPCG(1, 1)), session: newSession(store, protocol.Settings{Plan: &plan}), cloud: objects}
	e.mutate = func(method string, _, _ *records.State, do func() string) error {
		if method == failing {
			return errTimeout
		}
		do()
		return nil
	}
	return e.run(p)
}

func TestAPlanCanBeAppliedAgainAfterAKillAtAnyWrite(t *testing.T) {
	t.Parallel()
	from := newStack(t)
	deployFirst := func(store *memstore.Store) *cloud {
		objects := newCloud()
		require.NoError(t, deploy(sessionOn(store), objects, firstProgram))
		return objects
	}
	deployFirst(from)
	plan := savePlan(t, from)
	var objects *cloud
	var resumed int
	killAtEveryWrite(t, from, func(store *memstore.Store) error {
		objects = deployFirst(newStack(t))
		return applyPlan(t, store, objects, plan, secondProgram, "")
	}, func(t *testing.T, store *memstore.Store) {
		if runs := runsOf(t, store); len(runs) == 3 && runs[0].Result != "succeeded" {
			resumed++
		} else if len(runs) == 3 {
			// The kill has cost only the removal of the lease.
			require.ErrorContains(t, applyPlan(t, store, objects, plan, secondProgram, ""), "to its end already")
			return
		}
		require.NoError(t, applyPlan(t, store, objects, plan, secondProgram, ""))
		snapshot, err := sessionOn(store).Stacks.Export(t.Context(), stack)
		require.NoError(t, err)
		require.Len(t, snapshot.Resources, len(secondProgram.resources)+2, "with the root and the provider")
	})
	require.Greater(t, resumed, 10)
}

func TestAPlanCanBeAppliedAgainOnceItsResultsAreRecovered(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		store, objects := newStack(t), newCloud()
		plan := savePlan(t, store)
		s := newSession(store, protocol.Settings{Plan: &plan})
		e := &engine{ctx: t.Context(), rand: rand.New(rand.NewPCG(1, 1)), session: s, cloud: objects}
		var isDown atomic.Bool
		store.AroundWrite = func(_ string, apply func() error) error {
			if isDown.Load() {
				return errTimeout
			}
			return apply()
		}
		e.mutate = func(_ string, _, _ *records.State, do func() string) error {
			do()
			isDown.Store(true)
			return nil
		}
		require.Error(t, e.run(threeQueues))
		isDown.Store(false)
		_, err := sessionOn(store).Stacks.Recover(t.Context(), s.Close(t.Context()).Unstored[0])
		require.NoError(t, err)

		progress, err := sessionOn(store).Stacks.PlanProgress(t.Context(), plan)
		require.NoError(t, err)
		require.Equal(t, protocol.ResourceProgress{Exists: true, IsNew: true}, progress.Resources[queueB])
		require.NoError(t, applyPlan(t, store, objects, plan, threeQueues, ""))
	})
}

func TestAPlanIsNotAppliedAgainAfterAnotherChange(t *testing.T) {
	t.Parallel()
	planned := program{resources: []spec{{key: "b", name: "b", zone: 1}, {key: "c", name: "c"}, {key: "e", name: "e"}}}
	drop := func(name string) func(*testing.T, *memstore.Store, *cloud) {
		return func(t *testing.T, store *memstore.Store, _ *cloud) {
			snapshot, err := sessionOn(store).Stacks.Export(t.Context(), stack)
			require.NoError(t, err)
			snapshot.Resources = slices.DeleteFunc(snapshot.Resources, func(state *records.State) bool { return state.URN.Name() == name })
			require.NoError(t, sessionOn(store).Stacks.Import(t.Context(), stack, snapshot))
		}
	}
	update := func(t *testing.T, store *memstore.Store, objects *cloud) {
		other := program{resources: slices.Clone(planned.resources)}
		other.resources[1].value++
		require.NoError(t, deploy(sessionOn(store), objects, other))
	}
	unlogged := func(change func(*testing.T, *memstore.Store, *cloud)) func(*testing.T, *memstore.Store, *cloud) {
		return func(t *testing.T, store *memstore.Store, objects *cloud) {
			store.AroundWrite = func(key string, apply func() error) error {
				if strings.Contains(key, "/"+runlog.Prefix) {
					return errTimeout
				}
				return apply()
			}
			change(t, store, objects)
			store.AroundWrite = nil
		}
	}
	for name, change := range map[string]func(*testing.T, *memstore.Store, *cloud){
		"another update": update, "an update with no log": unlogged(update),
		"a drop of what the plan has created": drop("e"), "a drop of what the plan is to delete": drop("d"), "a drop with no log": unlogged(drop("c")),
	} {
		t.Run(name, func(t *testing.T) {
			store, objects := newStack(t), newCloud()
			require.NoError(t, deploy(sessionOn(store), objects, threeQueues))
			plan := savePlan(t, store)
			require.Error(t, applyPlan(t, store, objects, plan, planned, "Delete"))
			// An entry in the log that changes no record is not in the way.
			protect(t, store, records.Protection{NoStackRm: true})
			progress, err := sessionOn(store).Stacks.PlanProgress(t.Context(), plan)
			require.NoError(t, err)
			require.Equal(t, map[resource.URN]protocol.ResourceProgress{
				queueB: {Exists: true, IsNew: true, PendingDeletes: 1}, urnOf("", queueType, "e"): {Exists: true, IsNew: true},
			}, progress.Resources)

			change(t, store, objects)
			err = applyPlan(t, store, objects, plan, planned, "")
			require.True(t, refusal.Is(err, refusal.PlanMoved), "%v", err)
		})
	}
}
