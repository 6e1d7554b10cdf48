package intercept_test

import (
	"testing"
	"testing/synctest"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/intercept"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// eachChange runs a test for a create, an update and a delete of a VPC. Each would reach the provider, if the test did nothing before it calls change.
func eachChange(t *testing.T, test func(t *testing.T, r *run, change func() error)) {
	for name, change := range map[string]func(r *run, old *records.State) error{
		"create": func(r *run, old *records.State) error {
			_, err := r.hooks.Create(r.t.Context(), &rpc.CreateRequest{Urn: string(vpc), Properties: structOf(old.Inputs)}, r.cloud.create)
			return err
		},
		"update": func(r *run, old *records.State) error {
			_, err := r.hooks.Update(r.t.Context(), &rpc.UpdateRequest{Urn: string(vpc), Id: oldID, Olds: structOf(old.Outputs), News: structOf(old.Inputs)}, r.cloud.update)
			return err
		},
		"delete": func(r *run, old *records.State) error {
			_, err := r.delete(vpc, old.ID)
			return err
		},
	} {
		scenario(t, name, func(t *testing.T, r *run) {
			old := r.add(vpc, nil, r.own(vpc))
			r.approve(old)
			test(t, r, func() error { return change(r, old) })
		})
	}
}

func TestAChangeOutsideAnyUpdateIsRefused(t *testing.T) {
	eachChange(t, func(_ *testing.T, r *run, change func() error) {
		r.interceptor.End(r.Update)
		r.requireRefused(change(), refusal.UnsupportedOnRecords)
	})
}

func TestARealChangeDuringAPreviewIsRefused(t *testing.T) {
	eachChange(t, func(_ *testing.T, r *run, change func() error) {
		r.Command.IsPreview = true
		r.requireRefused(change(), refusal.UnsupportedOnRecords)
	})
}

func TestEndingAnEarlierUpdateLeavesTheLaterOneRunning(t *testing.T) {
	eachChange(t, func(t *testing.T, r *run, change func() error) {
		r.interceptor.End(&intercept.Update{})
		require.NoError(t, change())
		require.Len(t, r.cloud.changes, 1)
	})
}

func TestAStoppedStepDoesNotReachTheProvider(t *testing.T) {
	eachChange(t, func(t *testing.T, r *run, change func() error) {
		r.Table.Change(vpc, func(row *steps.Row) { row.IsStopped = true })
		require.ErrorContains(t, change(), intercept.ErrUpdateStopped.Error())
		require.Empty(t, r.cloud.changes)
	})
}

func TestARunThatHasLostItsLeaseChangesNothing(t *testing.T) {
	eachChange(t, func(t *testing.T, r *run, change func() error) {
		// With no vetting, only the hook itself looks at the lease.
		r.set(protocol.Settings{NoMarkers: true})
		r.Table.ChangeObject(keyOf(vpc, oldID), func(object *steps.Object) { object.Approved.Vetted = nil })
		r.loseLease()
		require.ErrorContains(t, change(), "reserved nothing")
		require.Empty(t, r.cloud.changes)
	})
}

func TestAChangeWaitsUntilTheDefaultRefreshHasReadTheProvidersObjects(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.add(vpc, nil, r.own(vpc))
		r.set(protocol.Settings{Refresh: protocol.RefreshAll})
		r.cloud.readsWait = make(chan struct{})
		r.configure(nil)
		done := make(chan error, 1)
		go func() {
			_, err := r.create(pet, nil)
			done <- err
		}()
		synctest.Wait()
		hasWaited := len(done) == 0
		close(r.cloud.readsWait)
		require.NoError(t, <-done)
		require.True(t, hasWaited)
	})
}

func TestNothingIsCreatedThroughAProviderThatFindsNoneOfItsObjects(t *testing.T) {
	withRun(t, func(_ *testing.T, r *run) {
		for _, name := range []string{"a", "b", "c"} {
			r.add(urnOf(role.Type(), name), obj{"name": name}, nil)
		}
		clear(r.cloud.objects)
		r.set(protocol.Settings{Refresh: protocol.RefreshAll})
		r.configure(nil)
		_, err := r.create(pet, nil)
		r.requireRefused(err, refusal.EmptyRefresh)
	})
}

func TestCallsThatChangeNothingPassThroughOutsideAnyUpdate(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		old := r.add(vpc, obj{"size": "s"}, nil)
		r.interceptor.End(r.Update)
		r.Command.IsPreview = true

		inputs, diff := r.plan(old, obj{"size": "s"})
		require.Equal(t, obj{"size": "s"}, inputs)
		require.Equal(t, rpc.DiffResponse_DIFF_NONE, diff.Changes)
		_, err := r.create(vpc, inputs)
		require.NoError(t, err)
		_, err = r.update(old, inputs)
		require.NoError(t, err)
		_, err = r.refresh(old)
		require.NoError(t, err)
		require.Zero(t, r.Table.Row(vpc))
	})
}

func TestOnlyARefusalFailsTheWholeUpdateAndTheFirstIsKept(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		r.cloud.changeError = errInvalid
		_, err := r.create(pet, nil)
		require.ErrorIs(t, err, errInvalid)
		require.Nil(t, r.Refused.Load())

		_, err = r.delete(vpc, oldID)
		require.Error(t, err)
		require.Error(t, r.hooks.CheckConfig(providerURN, structOf(obj{"ignoreTags": obj{"keys": []any{"plunge-urn"}}})))
		require.Equal(t, refusal.DeleteRefused, r.Refused.Load().Name)
	})
}

func TestBusyTellsOnlyARunningUpdate(t *testing.T) {
	withRun(t, func(t *testing.T, r *run) {
		var open int
		r.Busy = func() func() { open++; return func() { open-- } }
		done := r.hooks.Busy()
		require.Equal(t, 1, open)
		done()
		r.interceptor.End(r.Update)
		defer r.hooks.Busy()()
		require.Zero(t, open)
	})
}
