package refresh

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/drift"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file reads the live objects. One read of an object serves a preview and the update that follows it. Only
// [Refresher.PrepareRepair] reads an object a second time.

// liveRead is what the default refresh has found of one object.
type liveRead struct {
	// err is why the object could not be read. The other fields are then unset.
	err error
	provider.Observation
	// expired is set for an object that is gone because it removes itself when it has done its work.
	expired bool
}

// isMissing reports whether the object is gone, and should not be.
func (l liveRead) isMissing() bool { return l.Gone && !l.expired }

// reader is a second process of one of the engine's providers.
type reader struct {
	connect provider.Connect
	// turns has an item for each read that is under way.
	turns chan struct{}
}

// parallelism is how many reads one provider may have under way.
func (r *Refresher) parallelism() int {
	return min(readsAtOnce, max(1, cmp.Or(r.update.Command.ChosenParallel, readsAtOnce)))
}

// sweep is the reading, in the background, of all the objects of one provider.
type sweep struct {
	done chan struct{}
	// refused is set if the provider has found none of its objects, and so probably has the wrong account or region. It
	// may be read only after done is closed.
	refused *refusal.Error
	// hasServedDiff is set once the engine may have gone on from one of these objects, to the resources that depend on it.
	hasServedDiff atomic.Bool
}

// ProviderConfigured starts to read a provider's objects, if the refresh reads them all.
func (r *Refresher) ProviderConfigured(p *provider.Instance) {
	// With --exclude, the sweep is put off until the engine diffs one of the provider's resources. If they are all
	// excluded, that may be because the provider's cloud cannot be reached.
	if r.readsAll() && !r.update.Command.IsPartial() {
		r.startSweep(p, p.ID())
	}
}

// startSweep returns the sweep of the objects whose states name the provider with that ID. If there is none yet, it
// starts one that reads through p.
func (r *Refresher) startSweep(p *provider.Instance, providerID string) *sweep {
	s, isNew := r.sweeps.GetOrSet(providerID, func() *sweep { return &sweep{done: make(chan struct{})} })
	if isNew {
		go func() {
			defer close(s.done)
			s.refused = r.readAll(p, providerID)
		}()
	}
	return s
}

// readAll does the work of a sweep. It returns a refusal if no object is found and several are missing. An object that
// has expired, or that cannot be read, counts as neither.
func (r *Refresher) readAll(p *provider.Instance, providerID string) *refusal.Error {
	u := r.update
	states := slices.DeleteFunc(slices.Clone(u.Base.Resources), func(state *records.State) bool {
		return recorded.KeyOf(state).ProviderID != providerID || !r.covers(state)
	})
	var found, gone atomic.Int64
	parallel.Each(r.parallelism(), states, func(state *records.State) {
		if read := r.readOnce(p, state); read.isMissing() {
			gone.Add(1)
		} else if read.err == nil && !read.Gone {
			found.Add(1)
		}
	})
	u.Log.Debug("the refresh has read a provider's objects", "provider", p.URN(), "recorded", len(states), "found", found.Load(), "gone", gone.Load())
	if found.Load() > 0 || gone.Load() < provider.SuspiciouslyManyGone {
		return nil
	}
	return refusal.New(refusal.EmptyRefresh, "the refresh found none of a provider's objects; its credentials or region may be wrong").
		About(string(p.URN()), "gone", advice.CountOfObjects(int(gone.Load()))).
		WithFix("No record was dropped. If the objects really are gone, run: %s", u.Advice().Command("refresh"))
}

// await returns when the sweep is done, with its refusal if it has one.
func (s *sweep) await(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-s.done:
	}
	if s.refused != nil {
		return s.refused
	}
	return nil
}

// AwaitProvider waits until the refresh has read all of p's objects, and those of every provider for which the engine has been
// answered a Diff. It returns an EmptyRefreshError if one of those providers has found none.
//
// Call it before each create, update or delete. The objects are then read as they were before the update, and a wrong
// account is noticed before anything is created in it.
func (r *Refresher) AwaitProvider(ctx context.Context, p *provider.Instance) error {
	ctx, cancel := p.UntilCancelled(ctx)
	defer cancel()
	for providerID, s := range r.sweeps.Copy() {
		if providerID != p.ID() && !s.hasServedDiff.Load() {
			continue
		}
		select {
		case <-s.done:
		default:
			r.update.Log.Debug("a change waits until the refresh has read all of a provider's objects", "provider", p.URN())
		}
		if err := s.await(ctx); err != nil {
			return err
		}
	}
	return nil
}

// AwaitAll is [Refresher.AwaitProvider] for every provider, at the end of a preview.
func (r *Refresher) AwaitAll(ctx context.Context) error {
	for _, s := range r.sweeps.Copy() {
		if err := s.await(ctx); err != nil {
			return err
		}
	}
	return nil
}

// readForDiff returns what has become of an object that the engine is diffing through p. An error means that the sweep
// has refused or the wait was cancelled, and fails the Diff. A Read that has failed is reported in the result instead.
//
// It waits for the whole sweep only if the object is gone, so that the engine works while the other objects are being read.
func (r *Refresher) readForDiff(ctx context.Context, p *provider.Instance, state *records.State) (liveRead, error) {
	ctx, cancel := p.UntilCancelled(ctx)
	defer cancel()
	var all *sweep
	if r.readsAll() {
		// The state's provider ID is used and not p's, since the two differ after an upgrade of a default provider.
		all = r.startSweep(p, recorded.KeyOf(state).ProviderID)
		all.hasServedDiff.Store(true)
	}
	// The read is shared with other callers, so a cancelled Diff only stops waiting for it.
	select {
	case <-ctx.Done():
		return liveRead{}, ctx.Err()
	case <-r.startRead(p, state).done:
	}
	found := r.readOnce(p, state)
	if all != nil && found.Gone {
		return found, all.await(ctx)
	}
	return found, nil
}

// sharedRead is the one read of an object. Its result is set when done is closed.
type sharedRead struct {
	done   chan struct{}
	result liveRead
}

// startRead returns the read of a state's object, which it starts unless this update or its preview has done so.
func (r *Refresher) startRead(p *provider.Instance, state *records.State) *sharedRead {
	read, isNew := r.reads.GetOrSet(recorded.KeyOf(state), func() *sharedRead { return &sharedRead{done: make(chan struct{})} })
	if !isNew {
		return read
	}
	through, _ := r.readers.GetOrSet(p, func() *reader {
		return &reader{connect: p.SecondProcess(r.running), turns: make(chan struct{}, r.parallelism())}
	})
	go func() {
		defer close(read.done)
		through.turns <- struct{}{}
		defer func() { <-through.turns }()
		ctx, cancel := context.WithTimeout(r.running, readTimeout)
		defer cancel()
		read.result = r.read(ctx, through.connect, state)
	}()
	return read
}

// readOnce waits for the read of a state's object. It also puts the result in the update's table. Package vetting, which
// checks who owns an object before it is updated or deleted, can then do without a Read of its own.
func (r *Refresher) readOnce(p *provider.Instance, state *records.State) liveRead {
	read := r.startRead(p, state)
	<-read.done
	if read.result.err == nil {
		seen := read.result.Observation
		r.update.Table.ChangeObject(recorded.KeyOf(state), func(object *steps.Object) { object.LastRead = cmp.Or(object.LastRead, &seen) })
	}
	return read.result
}

// read calls the provider's Read for a state's object, and compares the answer with the state.
func (r *Refresher) read(ctx context.Context, connect provider.Connect, state *records.State) liveRead {
	inputs, outputs, err := r.update.Stack.Keys.PlainState(state)
	if err != nil {
		return liveRead{err: err}
	}
	live, err := provider.Read(ctx, connect, state.URN, string(state.ID), outputs, inputs)
	if err != nil {
		return liveRead{err: err}
	}
	// A family is a provider package that plunge knows and puts its ownership tags on, such as aws or kubernetes. Those
	// are trusted to read back every property. Any other provider may leave some out.
	family := markers.FamilyOf(state.Type)
	if live.Id != "" && live.Properties == nil && family == nil {
		// A provider that does not really implement Read may return only the ID. Its object counts as unchanged.
		live.Properties = outputs
	}
	found := liveRead{Observation: provider.Observe(state.URN, live)}
	found.ReadAt, found.expired = time.Now(), found.Gone && family != nil && family.Expires(state.Type, inputs)
	if !found.Gone && len(drift.Compare(outputs, live.Properties, inputs, family != nil).Differing()) > 0 {
		found.Drifted = live
	}
	return found
}
