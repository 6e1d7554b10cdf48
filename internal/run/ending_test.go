package run

import (
	"errors"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/intercept"
	"github.com/plunge-iac/plunge/internal/journal"
)

func TestAFailedBatchIsAcknowledgedOnlyIfItsStepsCanBeStoppedInAnotherWay(t *testing.T) {
	t.Parallel()
	cause, w := errors.New("the cause"), &world{}
	outputs := w.entry(apitype.JournalEntryKindOutputs, 9, component())
	sameComponent, sameQueue := w.successOver(new(int64(0)), 8, component()), w.successOver(new(int64(1)), 7, queue("a", "id-a"))
	create := w.begin(1, creating, queue("new", ""))
	hooked, unwrapped := w.begin(1, creating, queue("new", "")), w.begin(1, creating, queue("new", ""))
	hooked.Operation.Resource.ResourceHooks = map[resource.HookType][]string{resource.BeforeCreate: {"announce"}}
	unwrapped.Operation.Resource.Provider += "-other"

	type batch = []*journal.Entry
	for name, c := range map[string]struct {
		entries           batch
		stopsAtFirstError bool
		err, want         error
		isStopped         bool
	}{
		"a stored batch":                       {entries: batch{outputs, create}},
		"only outputs, without the flag":       {entries: batch{outputs}, stopsAtFirstError: true, err: cause},
		"outputs and a step, without the flag": {entries: batch{outputs, create}, stopsAtFirstError: true, err: cause, want: cause},
		"a null entry, without the flag":       {entries: batch{nil}, stopsAtFirstError: true, err: cause, want: cause},
		"only outputs":                         {entries: batch{outputs}, err: cause},
		"only a step":                          {entries: batch{create}, err: cause, want: intercept.ErrUpdateStopped},
		"outputs and a step":                   {entries: batch{outputs, create}, err: cause, isStopped: true},
		"outputs and a result":                 {entries: batch{outputs, w.success(1, queue("new", "id-new"))}, err: cause},
		"an unchanged component and a step":    {entries: batch{sameComponent, create}, err: cause, isStopped: true},
		"an unchanged queue and a step":        {entries: batch{sameQueue, create}, err: cause, want: intercept.ErrUpdateStopped},
		"outputs and a step with hooks":        {entries: batch{outputs, hooked}, err: cause, want: intercept.ErrUpdateStopped},
		"outputs and an unwrapped step":        {entries: batch{outputs, unwrapped}, err: cause, want: intercept.ErrUpdateStopped},
		"outputs, a step and an unknown entry": {entries: batch{outputs, create, w.unknown()}, err: cause, want: intercept.ErrUpdateStopped},
		"outputs, a step and a null entry":     {entries: batch{outputs, create, nil}, err: cause, want: intercept.ErrUpdateStopped},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				flags := []string{continueOnError}
				if c.stopsAtFirstError {
					flags = nil
				}
				r := w.cli(unmarked).start(apitype.UpdateUpdate, flags...)
				configure(r, plugin{})
				require.Equal(t, c.want, r.replyTo(c.entries, c.err))
				require.Equal(t, c.isStopped, r.stopped[1], "whether its result is ignored")
				require.Equal(t, c.isStopped, r.update.Table.Row(queueURN("new")).IsStopped, "whether the provider hooks stop its call")
			})
		})
	}
}

func TestTheResultOfAStoppedDeleteRemovesNoRecord(t *testing.T) {
	t.Parallel()
	inWorld(t, func(t *testing.T, w *world) {
		r := w.cli(unmarked).start(apitype.UpdateUpdate, continueOnError)
		configure(r, plugin{})
		r.update.Refused.Store(refused("a call"))
		w.send(r, w.entry(apitype.JournalEntryKindOutputs, 9, component()), w.begin(1, deleting, queue("a", "id-a")))
		require.False(t, r.Receipt().Stored)

		// The engine calls no provider for some deletes, and so reports that they have succeeded.
		w.send(r, w.successOver(position(r, "a"), 1, nil))
		require.Error(t, complete(r))
		require.Equal(t, []resource.ID{"id-a"}, w.storedIDs("a"))
	})
}

func TestTheCLIIsInterruptedOnlyWhereTheEngineMayWaitForEver(t *testing.T) {
	t.Parallel()
	failedDelete := func(w *world, r *Run) {
		w.send(r, w.begin(1, deleting, queue("a", "id-a")))
		w.send(r, w.failure(1, queue("a", "id-a")))
	}
	lostRequest := func(w *world, r *Run) {
		w.send(r, w.begin(1, creating, queue("new", "")))
		r.FailForLostRequest(errors.New("unreadable"))
	}
	continuing := request(apitype.UpdateUpdate, continueOnError)
	for name, c := range map[string]struct {
		request apitype.BeginUpdateRequest
		play    func(*world, *Run)
		want    bool
	}{
		"a failed delete":                  {request: continuing, play: failedDelete, want: true},
		"a failed delete without the flag": {request: request(apitype.UpdateUpdate), play: failedDelete},
		"a failed delete in a destroy":     {request: request(apitype.DestroyUpdate, continueOnError), play: failedDelete},
		"a failed delete beside a running step": {request: continuing, play: func(w *world, r *Run) {
			w.send(r, w.begin(2, creating, queue("slow", "")))
			failedDelete(w, r)
		}},
		"a failed delete in a run that then completes": {request: continuing, play: func(w *world, r *Run) {
			failedDelete(w, r)
			require.NoError(w.t, r.Complete(w.t.Context(), apitype.UpdateStatusFailed))
		}},
		"a delete that succeeds": {request: continuing, play: func(w *world, r *Run) {
			w.send(r, w.begin(1, deleting, queue("a", "id-a")))
			w.send(r, w.successOver(position(r, "a"), 1, nil))
		}},
		"a failed create": {request: continuing, play: func(w *world, r *Run) {
			w.send(r, w.begin(2, creating, queue("new", "")))
			w.send(r, w.failure(2, queue("new", "")))
		}},
		"a refused step, which never runs": {request: continuing, want: true, play: func(w *world, r *Run) {
			require.Error(w.t, w.reply(r, w.unknown(), w.begin(1, creating, queue("new", ""))))
		}},
		"a result that cannot be read": {request: continuing, want: true, play: func(w *world, r *Run) {
			w.send(r, w.begin(1, creating, queue("new", "")))
			result := w.entry(apitype.JournalEntryKindBegin, 1, nil)
			result.Problem = errors.New("unreadable")
			require.Error(w.t, w.reply(r, result))
		}},
		"a lost request":                  {request: continuing, play: lostRequest, want: true},
		"a lost request without the flag": {request: request(apitype.UpdateUpdate), play: lostRequest},
		"a lost request of a preview": {request: request(apitype.PreviewUpdate, continueOnError), play: func(_ *world, r *Run) {
			r.FailForLostRequest(errors.New("unreadable"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world) {
				process := w.cli(unmarked)
				c.play(w, process.startWith(c.request))
				time.Sleep(time.Minute)
				if !c.want {
					require.Zero(t, process.interrupts.Load())
					return
				}
				require.EqualValues(t, 2, process.interrupts.Load())
				require.Len(t, process.job.shown(), 1, "the user is told why only once")
				require.Contains(t, process.job.shown()[0], "--continue-on-error")
			})
		})
	}
}
