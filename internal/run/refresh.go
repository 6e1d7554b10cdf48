package run

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/internal/drift"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// This file reads the live objects for the default refresh. The engine does not refresh, and so starts from the
// records just as it would under stock Pulumi. What the reads find reaches it only through the answers to its
// Diff calls: see repair.go.

const (
	// suspiciouslyMany objects gone, and none found, is more often a wrong account than an emptied one.
	suspiciouslyMany = 3
	// refreshAtOnce bounds the reads that one provider has in flight, and readPatience the time for each.
	refreshAtOnce = 32
	readPatience  = 2 * time.Minute
)

// liveRead is what the default refresh has found of one object.
type liveRead struct {
	// err is why the object could not be read. The other fields are then unset.
	err error
	readResult
	// expired is set for an object that is gone because it removes itself when it has done its work.
	expired bool
	// live is nil unless the object differs from its record.
	live *rpc.ReadResponse
}

// refresher is one update's default refresh.
type refresher struct {
	// reads holds each object's one read. An update finds there those of its preview.
	reads syncMap[objectKey, func() liveRead]
	// sweeps holds, by the ID of a provider, the reading of all its objects.
	sweeps syncMap[string, *providerSweep]
	// readers are processes of plunge's own, so that a Read which crashes its provider does not take the engine's with it.
	readers syncMap[*Provider, connector]
	// running ends the reads and their processes. stop is called when the update completes.
	running context.Context
	stop    context.CancelFunc
	// viewed holds the resources that have views.
	viewed map[resource.URN]bool
}

func newRefresher(base *records.Snapshot) *refresher {
	r := &refresher{viewed: map[resource.URN]bool{}}
	r.running, r.stop = context.WithCancel(context.Background())
	for _, state := range base.Resources {
		if state.ViewOf != "" {
			r.viewed[state.ViewOf] = true
		}
	}
	return r
}

// providerSweep is the reading of all the objects of one provider.
type providerSweep struct {
	done chan struct{}
	// refused is set, once it is done, if it has found none of them.
	refused *refusal.Error
}

// refreshesAll reports whether every object is read, in parallel and ahead of need. Otherwise each is read when the engine diffs it.
func (u *Update) refreshesAll() bool {
	return u.session.settings.Refresh == protocol.RefreshAll && u.session.settings.Plan == nil && !u.hasFlag("target")
}

// isRefreshed reports whether the default refresh reads a state's object.
func (u *Update) isRefreshed(state *records.State) bool {
	// A dynamic provider's code is the program's own, and often has a read that was never meant to run.
	pkg, _, _ := strings.Cut(string(state.Type), ":")
	isEngines := pkg == "pulumi" || pkg == "pulumi-nodejs" || pkg == "pulumi-python"
	// A resource with views reports them to the engine as it is read.
	return state.Manages() && !state.Delete && !state.PendingReplacement && !isEngines && !u.refresh.viewed[state.URN]
}

// sweep starts to read, through p, all the objects that the records give to the provider of that ID. It does so once.
func (u *Update) sweep(p *Provider, providerID string) *providerSweep {
	sweep, isNew := u.refresh.sweeps.getOrSet(providerID, func() *providerSweep { return &providerSweep{done: make(chan struct{})} })
	if !isNew {
		return sweep
	}
	go func() {
		defer close(sweep.done)
		var group errgroup.Group
		group.SetLimit(min(refreshAtOnce, max(1, int(cmp.Or(u.request.Program.Options.Parallel, refreshAtOnce)))))
		var found, gone atomic.Int64
		for _, state := range u.base.Resources {
			if keyOf(state).providerID != providerID || !u.isRefreshed(state) {
				continue
			}
			group.Go(func() error {
				if read := u.readOnce(p, state); read.gone && !read.expired {
					gone.Add(1)
				} else if read.err == nil && !read.gone {
					found.Add(1)
				}
				return nil
			})
		}
		_ = group.Wait()
		if found.Load() == 0 && gone.Load() >= suspiciouslyMany {
			sweep.refused = refusal.New(refusal.EmptyRefresh, "the refresh found none of a provider's objects; its credentials or region may be wrong").
				About(string(p.identity().urn), "gone", countOfObjects(int(gone.Load()))).
				WithFix("No record was dropped. If the objects really are gone, run: %s", u.command("refresh"))
		}
	}()
	return sweep
}

// await returns when the sweep is done, with its refusal if it has one.
func (s *providerSweep) await(ctx context.Context) error {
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

// awaitSweep comes before a provider changes anything. Its objects are then all read as they were before the update,
// and a wrong account is noticed before anything is made in it.
func (p *Provider) awaitSweep(ctx context.Context, u *Update) error {
	sweep, started := u.refresh.sweeps.get(p.identity().id)
	if !started {
		return nil
	}
	ctx, cancel := p.untilCancelled(ctx)
	defer cancel()
	return p.fail(sweep.await(ctx))
}

// awaitSweeps is for the end of a preview.
func (u *Update) awaitSweeps(ctx context.Context) error {
	for _, sweep := range u.refresh.sweeps.values() {
		if err := sweep.await(ctx); err != nil {
			return err
		}
	}
	return nil
}

// untilCancelled also ends when the engine tells the provider to give up, as it does after a Ctrl-C.
func (p *Provider) untilCancelled(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(p.cancelled, cancel)
	return ctx, func() { stop(); cancel() }
}

// refreshed returns what has become of an object that the engine is diffing through p.
func (p *Provider) refreshed(ctx context.Context, u *Update, state *records.State) (liveRead, error) {
	ctx, cancel := p.untilCancelled(ctx)
	defer cancel()
	if u.refreshesAll() {
		// After an upgrade of a default provider, the states have another provider's ID than p.
		if err := u.sweep(p, keyOf(state).providerID).await(ctx); err != nil {
			return liveRead{}, p.fail(err)
		}
	}
	read := make(chan liveRead, 1)
	go func() { read <- u.readOnce(p, state) }()
	select {
	case <-ctx.Done():
		return liveRead{}, ctx.Err()
	case found := <-read:
		return found, nil
	}
}

// readOnce reads an object, unless this command has done so. The vetting of deletes and updates starts from the same read.
func (u *Update) readOnce(p *Provider, state *records.State) liveRead {
	read, _ := cmp.Or(u.preview, u).refresh.reads.getOrSet(keyOf(state), func() func() liveRead {
		return sync.OnceValue(func() liveRead { return u.readLive(p, state) })
	})
	found := read()
	if found.err == nil {
		u.table.changeObject(keyOf(state), func(r *objectRow) { r.lastRead = cmp.Or(r.lastRead, &found.readResult) })
	}
	return found
}

func (u *Update) readLive(p *Provider, state *records.State) liveRead {
	running := u.refresh.running
	connect, _ := u.refresh.readers.getOrSet(p, func() connector {
		return sync.OnceValues(func() (rpc.ResourceProviderClient, error) { return p.startAgain(running) })
	})
	ctx, cancel := context.WithTimeout(running, readPatience)
	defer cancel()
	return u.readThrough(ctx, connect, state)
}

func (u *Update) readThrough(ctx context.Context, connect connector, state *records.State) liveRead {
	inputs, inputsErr := u.forProvider(state.Inputs)
	outputs, err := u.forProvider(state.Outputs)
	var live *rpc.ReadResponse
	if err = cmp.Or(inputsErr, err); err == nil {
		live, err = readObject(ctx, connect, state.URN, string(state.ID), outputs, inputs)
	}
	if err != nil {
		return liveRead{err: err}
	}
	family := markers.FamilyOf(state.Type)
	if live.Id != "" && live.Properties == nil && family == nil {
		// The provider has a Read that tells nothing.
		live.Properties = outputs
	}
	found := liveRead{readResult: readResultOf(state.URN, live)}
	found.readAt, found.expired = time.Now(), found.gone && family != nil && family.Expires(state.Type, inputs)
	if split := drift.Compare(outputs, live.Properties, inputs, family != nil); !found.gone && len(split.Changed)+len(split.Added.Fields) > 0 {
		found.live = live
	}
	return found
}

// tellOfRefresh sums up, when an update completes, what its refresh has had to leave as it is.
func (u *Update) tellOfRefresh() {
	if unread := u.table.where(func(r row) bool { return r.unreadBecause != "" }); len(unread) > 0 {
		cause := u.table.row(unread[0]).unreadBecause
		cause, _, _ = strings.Cut(u.session.Conceal(cause), "\n")
		u.note("warning: %s could not be refreshed, and the run went by the records. The first is %s: %s", countOfObjects(len(unread)), unread[0], cause)
	}
	if added := len(u.table.where(func(r row) bool { return r.hasAdditions })); added > 0 {
		u.note("something has been added to %s from outside the program, and is left as it is. To see what, run: %s", countOfObjects(added), u.command("audit"))
	}
}
