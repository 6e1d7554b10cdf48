package stackops

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/inspect"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/keyring"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/runlog"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
)

// restore is one run of `plunge restore`.
type restore struct {
	stack  *stacks.Stack
	moment runlog.Moment
	// records are those of the moment, under the stack's present key, and snapshot is the state that they make.
	records  runlog.State
	snapshot *records.Snapshot
	// tags are those of a stack that is brought back.
	tags stacks.Tags
	plan report.Restore
}

// Restore carries out `plunge restore`. It gives a stack the state that it had at an earlier point, and brings the stack back if it
// has been removed. It changes no object.
//
// With no Confirmed it only returns the plan. A restore that is cut short keeps runs off the stack until another, or an import, has been finished.
func (c *Commands) Restore(ctx context.Context, request protocol.RestoreRequest) (_ report.Restore, err error) {
	r, err := c.planRestore(ctx, request)
	if err != nil {
		return report.Restore{}, err
	}
	if request.Confirmed == "" || r.plan.ChangesNothing() {
		return r.plan, nil
	}
	ctx = context.WithoutCancel(ctx)
	defer r.stack.Change(ctx, "restore")(&err)
	if err := r.stack.TakeRecords(ctx); err != nil {
		return r.plan, err
	}
	if r.stack.Ledger.State().Editions().Digest() != request.Confirmed || r.plan.Digest != request.Confirmed {
		return r.plan, refusal.New(refusal.RecordConflict, "stack %s has changed since the restore was shown", r.stack.Name).
			WithFix("Run the command again.")
	}
	err = r.carryOut(ctx)
	r.plan.Run = r.stack.Entry.Number()
	return r.plan, err
}

// planRestore works out the state to restore, and what the user is to be shown. It writes nothing.
func (c *Commands) planRestore(ctx context.Context, request protocol.RestoreRequest) (r *restore, err error) {
	name, r := request.Stack, &restore{}
	if err := name.Check(); err != nil {
		return nil, err
	}
	if r.stack, err = c.store.Open(ctx, name); errors.Is(err, stacks.ErrNotFound) {
		r.plan.BringsBack = true
		r.stack, err = c.store.OpenWithHeader(ctx, &stacks.Header{Name: name})
	}
	if err == nil {
		err = checkOursOrBeingRestored(r.stack)
	}
	if err != nil {
		return nil, err
	}
	return r, withWayOut(r.stack, c.findStateToRestore(ctx, r, request.To))
}

// findStateToRestore fills in a restore whose stack has been opened.
func (c *Commands) findStateToRestore(ctx context.Context, r *restore, to protocol.Point) (err error) {
	name := r.stack.Name
	if r.stack.Keys.SecretsProvider == nil {
		if r.stack.Keys.SecretsProvider, err = c.lastKey(ctx, name); err != nil {
			return err
		}
	}
	now := r.stack.Ledger.State()
	timeline := c.store.RunLog(name).Timeline(func() (runlog.Present, error) { return inspect.PresentOf(r.stack), nil })
	// A restore that was cut short can be finished even if its entries have expired meanwhile.
	today := time.Now()
	if r.plan.Finishes = r.stack.UnfinishedMove() != nil; r.plan.Finishes {
		today = time.Unix(0, 0)
	}
	if r.moment, err = timeline.At(ctx, to, today); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{r.readTags, r.moveToPresentKey} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := (comeback{stack: r.stack, snapshot: r.snapshot, since: r.moment.Point, refusal: refusal.NoEarlierState}).checkNoneHasMoved(ctx); err != nil {
		return err
	}
	program, err := timeline.ProgramAt(ctx, r.moment.Point)
	if r.stack.Entry.Description.Program = program; program != nil {
		r.plan.Commit = program.Commit
	}
	r.plan.Difference = c.Between(ctx, name, now, runlog.Moment{State: now}, runlog.Moment{State: r.records, Point: r.moment.Point})
	r.plan.Point, r.plan.Digest, r.plan.Unrecorded = r.moment.Point.InWords(), now.Editions().Digest(), r.unrecorded(ctx)
	return cmp.Or(err, r.stack.CheckFits(r.snapshot), r.stack.CheckMayBecome(ctx, r.snapshot))
}

// readTags finds the last tags that a stack had before it was removed.
func (r *restore) readTags(ctx context.Context) error {
	if !r.plan.BringsBack && !r.plan.Finishes {
		return nil
	}
	for entry, err := range r.stack.Store.RunLog(r.stack.Name).Newest(ctx, 32) {
		if err != nil || !isAfter(entry, r.moment.Point) {
			return err
		}
		if r.tags = entry.Tags; r.tags != nil {
			break
		}
	}
	return nil
}

// moveToPresentKey sets the records and the snapshot.
func (r *restore) moveToPresentKey(ctx context.Context) (err error) {
	if r.records, err = underOneKey(ctx, r.stack.Store, r.moment, r.stack.Keys); err != nil {
		return err
	}
	r.snapshot, err = wholeSnapshot(r.stack.Name, r.records, r.moment.Point)
	r.snapshot.Secrets, r.snapshot.Manifest = r.stack.Keys.SecretsProvider, r.stack.Store.Manifest()
	return err
}

// underOneKey returns a moment's state with all its secrets under a keyring's key. It encrypts again those that the log has under
// an earlier one. A record that names no key is taken to have the present one.
func underOneKey(ctx context.Context, store *stacks.Store, moment runlog.Moment, keys *keyring.Keyring) (_ runlog.State, err error) {
	converted := runlog.State{}
	for key, kept := range moment.State {
		if kept.Secrets != nil && !secrecy.SameKey(kept.Secrets, keys.SecretsProvider) {
			if kept.Record, err = keys.Reencrypt(ctx, kept.Record, keyring.New(store.Job, kept.Secrets)); err != nil {
				return nil, refusal.New(refusal.SecretsMismatch, "the secrets that the stack had %s are under an earlier key, and cannot be moved to its present one", moment.Point.InWords()).
					About(key, "cause", err.Error()).
					WithFix("Run the command with access to both keys. For two passphrases, run it in a terminal with no\n" +
						"PULUMI_CONFIG_PASSPHRASE set, so that it can ask for each.")
			}
		}
		converted[key] = runlog.Kept{Record: kept.Record, Secrets: keys.SecretsProvider}
	}
	return converted, nil
}

// wholeSnapshot assembles the state of a point, and refuses one in which a resource refers to another that is not there.
func wholeSnapshot(name records.Stack, state runlog.State, point protocol.Point) (*records.Snapshot, error) {
	snapshot, err := records.Assemble(name, state.Records())
	if broken, ok := errors.AsType[*refusal.Error](err); ok {
		refused := refusal.New(refusal.NoEarlierState, "the records of stack %s did not form a whole state %s", name, point.InWords())
		refused.Items = broken.Items
		return snapshot, refused.WithFix("Choose another run.")
	}
	return snapshot, err
}

// unrecorded lists the objects that the stack has now, and that the restored state lacks.
func (r *restore) unrecorded(ctx context.Context) []report.UnrecordedObject {
	objects := []report.UnrecordedObject{}
	for _, state := range objectsLeftOut(r.stack.Index(), r.snapshot) {
		id := secrecy.ShownID(state, r.stack.Keys.Decrypter(ctx))
		objects = append(objects, report.UnrecordedObject{URN: state.URN, ID: id, Import: r.stack.Advice().ImportCommand(state.URN, id)})
	}
	return objects
}

func (r *restore) carryOut(ctx context.Context) error {
	stack, backend := r.stack, r.stack.Store.Backend
	stack.Entry.Description.Message = "to the state " + r.moment.Point.InWords()
	later, err := r.laterRecords(ctx)
	if err != nil {
		return err
	}
	if err := prepareToRestore(ctx, stack); err != nil {
		return err
	}
	if r.tags != nil {
		if err := backend.SetTags(ctx, stack.Name, r.tags); err != nil {
			return err
		}
	}
	addOpenCreatesTo(stack, r.snapshot)
	if err := finishEarlierRenames(ctx, stack); err != nil {
		return err
	}
	changed := journal.ByURN(r.snapshot)
	inherited := matchFormerRecords(stack, changed, []*stacks.Stack{stack})
	// A record says how its object is marked, and markers are not restored. So an object that is still recorded carries on from
	// its present record, and only one that is not from the record of that time.
	last := func(urn resource.URN) *records.Record {
		now, then := stack.Record(urn), r.records[stack.ResourceKey(urn)].Record
		if is, was := runlog.MainState(now), runlog.MainState(then); was == nil || is != nil && sameobject.Possibly(was, is) {
			return now
		}
		return cmp.Or(inherited[urn], then)
	}
	origin := stacks.Origin{LastRecord: last, Edited: true, OtherURNs: otherURNsOf(stack.Owners(), changed, later)}
	return writeMovedStack(ctx, stack, stacks.Restoring(stack.Name, r.moment.Point), r.snapshot, changed, origin, stack.Checkpoint)
}

// laterRecords returns the records that the stack has now, and those that runs have replaced or removed since the moment.
func (r *restore) laterRecords(ctx context.Context) ([]*records.Record, error) {
	isLater := func(entry *runlog.Entry) bool { return isAfter(entry, r.moment.Point) }
	replaced, err := r.stack.Store.RunLog(r.stack.Name).ReplacedWhile(ctx, storeio.ParallelReads, isLater)
	return append(r.stack.Ledger.State().Records(), replaced...), err
}
