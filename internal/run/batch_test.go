package run

import (
	"context"
	"errors"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/released"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

func TestAnOperationAndItsResultAreEachStoredBeforeTheReply(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		r := w.cli(unmarked).start(apitype.UpdateUpdate)
		w.send(r, w.begin(1, creating, queue("new", "")))
		require.Len(t, w.record("new").Pending, 1)

		abandoned, cancel := context.WithCancel(t.Context())
		cancel()
		require.NoError(t, r.Journal(abandoned, []*journal.Entry{w.success(1, queue("new", "id-new"))}), "the CLI need not be waiting")
		require.Equal(t, []resource.ID{"id-new"}, w.storedIDs("new"))
		require.Empty(t, w.record("new").Pending)
		require.True(t, r.Receipt().Stored)
	})
}

func TestABatchThatIsSentAgainCountsOnce(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		r := w.cli(unmarked).start(apitype.UpdateUpdate)
		begin, result := w.begin(1, creating, queue("new", "")), w.success(1, queue("new", "id-new"))
		for _, entry := range []*journal.Entry{begin, begin, result, result} {
			w.send(r, entry)
		}
		require.NoError(t, complete(r))
		require.Equal(t, []resource.ID{"id-new"}, w.storedIDs("new"))
	})
}

func TestABeginThatIsSentAgainAfterAFailureGetsTheSameReply(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		r := w.cli(unmarked).start(apitype.UpdateUpdate)
		begin := w.begin(1, creating, queue("new", ""))
		w.send(r, begin)
		r.FailForLostRequest(errors.New("unreadable"))
		require.NoError(t, w.reply(r, begin))
		require.Len(t, w.record("new").Pending, 1)
	})
}

func TestIfOneClaimFailsTheWholeBatchIsTakenBack(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		r := w.cli(unmarked).start(apitype.UpdateUpdate)
		old := queue("a", "id-a")
		w.failWritesOf("unlucky")
		require.ErrorIs(t, w.reply(r, w.begin(1, deleting, old), w.begin(2, creating, queue("new", "")), w.begin(3, creating, queue("unlucky", ""))), errOutage)

		require.Nil(t, r.update.Table.ObjectOf(old).Approved, "the delete must not reach its provider")
		require.Equal(t, []resource.ID{"id-a"}, w.storedIDs("a"))
		require.Empty(t, w.record("a").Pending)
		require.Nil(t, w.record("new"))
	})
}

func TestTheFirstDeleteIsApprovedAndClaimsThoseThatWillFollow(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		r, other := w.cli(unmarked).start(apitype.DestroyUpdate), w.cli(unmarked).start(apitype.UpdateUpdate)
		first, second := queue("a", "id-a"), queue("b", "id-b")
		w.send(r, w.begin(1, deleting, first))
		require.NotNil(t, r.update.Table.ObjectOf(first).Approved)
		require.Nil(t, r.update.Table.ObjectOf(second).Approved, "its delete has not begun")

		err := w.reply(other, w.begin(1, updating, second))
		require.True(t, refusal.Is(err, refusal.RecordConflict), "%v", err)
	})
}

func TestAGuardRefusesTheFirstDeleteForAllThatWouldFollow(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		r := w.cli(protocol.Settings{NoMarkers: true, Guards: protocol.Guards{MaxDeletes: new(1)}}).start(apitype.UpdateUpdate)
		old := queue("a", "id-a")
		err := w.reply(r, w.begin(1, deleting, old))
		require.True(t, refusal.Is(err, refusal.GuardRefused), "%v", err)
		require.Nil(t, r.update.Table.ObjectOf(old).Approved)
		require.Empty(t, w.record("a").Pending)
	})
}

func TestAfterAFailureResultsAreStoredAndNoStepBegins(t *testing.T) {
	t.Parallel()
	first := refused("the first")
	for name, fail := range map[string]func(*Run){
		"a refused provider call": func(r *Run) { r.update.Refused.Store(first) },
		"a lost request":          func(r *Run) { r.FailForLostRequest(first) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				r := w.cli(unmarked).start(apitype.UpdateUpdate)
				w.send(r, w.begin(1, creating, queue("running", "")))
				fail(r)
				require.ErrorIs(t, w.reply(r, w.begin(2, creating, queue("late", "")), w.success(1, queue("running", "id-running"))), first)
				require.Equal(t, []resource.ID{"id-running"}, w.storedIDs("running"))
				require.Nil(t, w.record("late"))
				require.False(t, r.Receipt().Stored)

				r.FailForLostRequest(errors.New("a later failure"))
				require.ErrorIs(t, complete(r), first)
			})
		})
	}
}

func TestAResultThatNamesAWrongPositionFailsTheRunAndIsStillStored(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		r := w.cli(unmarked).start(apitype.UpdateUpdate)
		w.send(r, w.begin(1, updating, queue("a", "id-a")))
		_ = w.reply(r, w.successOver(new(int64(77)), 1, queue("a", "id-changed")))
		require.Error(t, complete(r))
		require.Equal(t, []resource.ID{"id-changed"}, w.storedIDs("a"))
	})
}

func TestAfterALostRequestADeleteDoesNotRemoveTheRecordAtItsPosition(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		r := w.cli(unmarked).start(apitype.UpdateUpdate)
		w.send(r, w.begin(1, deleting, queue("a", "id-a")))
		r.FailForLostRequest(errors.New("unreadable"))
		// The lost request has reordered the engine's states, so that a is where b was.
		w.send(r, w.successOver(position(r, "b"), 1, nil))
		require.Nil(t, w.record("a"))
		require.Equal(t, []resource.ID{"id-b"}, w.storedIDs("b"))
	})
}

func TestNothingIsStoredAfterASecretsProviderThatMayBeAnother(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		secrets  apitype.SecretsProvidersV1
		problem  error
		isFrozen bool
	}{
		"the stack's own":    {secrets: passphrase},
		"another":            {secrets: apitype.SecretsProvidersV1{Type: "passphrase", State: []byte(`{"salt":"v1:other"}`)}, isFrozen: true},
		"one that is unread": {secrets: passphrase, problem: errors.New("unreadable"), isFrozen: true},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				process := w.cli(unmarked)
				r := process.start(apitype.UpdateUpdate)
				w.send(r, w.begin(1, creating, queue("new", "")))
				manager := w.entry(apitype.JournalEntryKindSecretsManager, 0, nil)
				manager.SecretsProvider, manager.Problem = &c.secrets, c.problem
				errs := []error{w.reply(r, manager), w.reply(r, w.success(1, queue("new", "id-new"))), complete(r)}
				for _, err := range errs {
					require.Equal(t, c.isFrozen, err != nil, "%v", err)
				}
				if !c.isFrozen {
					require.Equal(t, []resource.ID{"id-new"}, w.storedIDs("new"))
					return
				}
				require.Empty(t, w.storedIDs("new"))
				require.Len(t, w.record("new").Pending, 1)
				require.Contains(t, process.warnings(), "id-new")
			})
		})
	}
}

func TestAPreviewAndACompletedUpdateTakeNoEntries(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		preview, completed := w.cli(unmarked).start(apitype.PreviewUpdate), w.cli(unmarked).start(apitype.UpdateUpdate)
		require.NoError(t, complete(completed))
		for _, r := range []*Run{preview, completed} {
			require.Error(t, w.reply(r, w.successOver(position(r, "a"), 1, nil)))
			require.Equal(t, []resource.ID{"id-a"}, w.storedIDs("a"))
		}
	})
}

func TestAnInterruptedCreateStaysPendingUntilASearchWouldHaveFoundItsObject(t *testing.T) {
	t.Parallel()
	for name, isThorough := range map[string]bool{"a thorough search": true, "no such search": false} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				urn, crashed := queueURN("new"), w.cli(unmarked).start(apitype.UpdateUpdate)
				w.send(crashed, w.begin(1, creating, queue("new", "")))
				crashed.update.Table.Change(urn, func(row *steps.Row) { row.MayHaveCreated = true })
				w.send(crashed, w.failure(1, queue("new", "")))
				require.NoError(t, crashed.Complete(t.Context(), apitype.UpdateStatusFailed))

				process := w.cli(unmarked)
				r := process.start(apitype.UpdateUpdate)
				w.send(r, w.begin(1, creating, queue("new", "")))
				require.Len(t, r.update.Table.Row(urn).WhatHasBegun().InterruptedCreates, 1)
				r.update.Table.Change(urn, func(row *steps.Row) { row.Finding.Thorough = isThorough })
				w.send(r, w.success(1, queue("new", "id-new")))
				require.NoError(t, complete(r))
				if isThorough {
					require.Empty(t, w.record("new").Pending)
					require.Empty(t, process.warnings())
				} else {
					require.Len(t, w.record("new").Pending, 1)
					require.Contains(t, process.warnings(), "--clear-pending-creates")
				}
			})
		})
	}
}

func TestABoundObjectIsRecordedUnderTheNameThatItHas(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		r := w.cli(unmarked).start(apitype.UpdateUpdate)
		w.send(r, w.begin(1, creating, queue("new", "")))
		r.update.Table.Change(queueURN("new"), func(row *steps.Row) { row.Finding.Names = map[string]string{"name": "new-1a2b", "absent": "x"} })
		w.send(r, w.success(1, queue("new", "id-new")))
		require.Equal(t, map[string]any{"name": "new-1a2b"}, w.record("new").States[0].Inputs)
	})
}

func TestInputsThatOnlyARefreshHasChangedAreWrittenAtTheEndOrNotAtAll(t *testing.T) {
	t.Parallel()
	refresh := func(w *world, r *Run, outputs map[string]any) {
		entry := w.entry(apitype.JournalEntryKindRefreshSuccess, 1, queue("a", "id-a"))
		entry.IsRefresh, entry.RemoveOld, entry.State.Inputs["name"], entry.State.Outputs = true, position(r, "a"), "A", outputs
		w.send(r, entry)
	}
	storedName := func(w *world) any { return w.record("a").States[0].Inputs["name"] }
	for name, test := range map[string]func(*testing.T, *world){
		"no step follows": func(t *testing.T, w *world) {
			r := w.cli(unmarked).start(apitype.RefreshUpdate)
			refresh(w, r, nil)
			require.Equal(t, "a", storedName(w))
			require.NoError(t, complete(r))
			require.Equal(t, "A", storedName(w))
		},
		"the resource's step puts them back": func(t *testing.T, w *world) {
			r, before := w.cli(unmarked).start(apitype.UpdateUpdate), w.store.Writes()
			refresh(w, r, nil)
			w.send(r, w.successOver(position(r, "a"), 2, queue("a", "id-a")))
			require.False(t, r.WasUnawaited(), "the engine takes that for a change")
			require.NoError(t, complete(r))
			require.Equal(t, before, w.store.Writes())
		},
		"the outputs have changed too": func(t *testing.T, w *world) {
			refresh(w, w.cli(unmarked).start(apitype.RefreshUpdate), map[string]any{"size": "large"})
			require.Equal(t, "A", storedName(w))
		},
	} {
		t.Run(name, func(t *testing.T) { inWorld(t, test) })
	}
}

func TestOnlyABatchOfUnchangedResourcesCountsAsUnawaited(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		r := w.cli(unmarked).start(apitype.UpdateUpdate)
		w.send(r, w.entry(apitype.JournalEntryKindBegin, 1, nil), w.successOver(position(r, "a"), 1, queue("a", "id-a")))
		require.True(t, r.WasUnawaited())

		w.send(r, w.entry(apitype.JournalEntryKindOutputs, 2, component()))
		require.False(t, r.WasUnawaited(), "outputs, though they write nothing")
		w.send(r, w.begin(3, updating, queue("b", "id-b")))
		require.False(t, r.WasUnawaited(), "the begin of an update")
		w.send(r, w.successOver(position(r, "b"), 3, queue("b", "id-changed")))
		require.False(t, r.WasUnawaited(), "its result")
	})
}

func TestARetainedObjectHasANoteFromBeforeItsDeleteUntilItIsRecordedAgain(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		r := w.cli(unmarked).start(apitype.UpdateUpdate)
		hasNote := func(id string) bool {
			note, err := released.Find(t.Context(), r.update.Stack, queueType, id)
			require.NoError(t, err)
			return note != nil
		}
		retained := queue("a", "id-a")
		retained.RetainOnDelete = true
		w.send(r, w.begin(1, deleting, retained), w.begin(2, deleting, queue("b", "id-b")))
		require.True(t, hasNote("id-a"))
		require.False(t, hasNote("id-b"))

		w.send(r, w.successOver(position(r, "a"), 1, nil), w.successOver(position(r, "b"), 2, nil))
		require.NoError(t, complete(r))
		require.True(t, hasNote("id-a"))
		w.create(queue("again", "id-a"))
		require.False(t, hasNote("id-a"))
	})
}

func TestARetainedDeleteDoesNotBeginWithoutItsNote(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		r, retained := w.cli(unmarked).start(apitype.UpdateUpdate), queue("a", "id-a")
		retained.RetainOnDelete = true
		w.failing.Store(new(claims.ReleasedPrefix(dev)))
		require.ErrorIs(t, w.reply(r, w.begin(1, deleting, retained)), errOutage)
		require.Empty(t, w.record("a").Pending)
	})
}

func TestAStepIsRefusedIfItsProviderDoesNotRunAsItShould(t *testing.T) {
	t.Parallel()
	foreign, read := queue("new", ""), queue("new", "theirs")
	foreign.URN, foreign.Type, read.External = urnOf("random:index:Pet", "new"), "random:index:Pet", true
	for name, c := range map[string]struct {
		state    *records.State
		settings protocol.Settings
		// plugin is nil if plunge has not seen the provider start.
		plugin                     *plugin
		mapsEnvironment, isRefused bool
	}{
		"wrapped":                            {state: queue("new", ""), plugin: &plugin{}},
		"unwrapped":                          {state: queue("new", ""), isRefused: true},
		"unwrapped, with markers turned off": {state: queue("new", ""), settings: unmarked},
		"unwrapped, of a type never marked":  {state: foreign},
		"unwrapped, and only read":           {state: read},
		"with a path":                        {state: queue("new", ""), plugin: &plugin{isAttached: true}},
		"with envVarMappings":                {state: queue("new", ""), plugin: &plugin{}, mapsEnvironment: true},
		"with a path and envVarMappings":     {state: queue("new", ""), settings: unmarked, plugin: &plugin{isAttached: true}, mapsEnvironment: true, isRefused: true},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				r := w.cli(c.settings).start(apitype.UpdateUpdate)
				if c.plugin != nil {
					configure(r, *c.plugin)
				}
				if c.mapsEnvironment {
					mapped := providerState()
					mapped.Inputs = map[string]any{"__internal": map[string]any{"envVarMappings": map[string]any{"MY_KEY": "AWS_ACCESS_KEY_ID"}}}
					w.send(r, w.successOver(position(r, "default"), 1, mapped))
				}
				err := w.reply(r, w.begin(2, creating, c.state))
				if c.isRefused {
					require.True(t, refusal.Is(err, refusal.UnwrappedProvider), "%v", err)
				} else {
					require.NoError(t, err)
				}
			})
		})
	}
}
