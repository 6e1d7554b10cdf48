package claims

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/storeio"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// ReleasedFolder is where the store keeps a note of each cloud object that a stack has let go of without deleting it,
// as with retainOnDelete. Package released writes and uses the notes. This package only checks them for damage.
const ReleasedFolder = "released/"

// ReleasedPrefix begins the keys of the notes that name the objects which a stack has released, and no longer owns.
func ReleasedPrefix(stack records.Stack) string { return ReleasedFolder + stack.String() + "/" }

// DamageReport is what [FindDamage] has found.
type DamageReport struct {
	// Damage lists the keys whose contents cannot be decoded.
	Damage []protocol.Damage
	// Readable are the records that could be decoded. Their references have not been checked, and may dangle.
	Readable []*records.Record

	ledger  *Ledger
	objects map[string]stores.Object
}

// FindDamage reads a stack's records, leases and notes of released objects, and reports those that cannot be decoded.
// It writes nothing. It refuses a stack that a newer plunge has written, where it cannot tell damage from a newer
// format.
func FindDamage(ctx context.Context, store stores.Store, stack records.Stack, options Options) (*DamageReport, error) {
	var entries []stores.Entry
	for _, prefix := range []string{stack.Prefix(), stack.RunsPrefix(), ReleasedPrefix(stack)} {
		listed, err := store.List(ctx, prefix)
		if err != nil {
			return nil, fmt.Errorf("list the records of stack %s: %w", stack, err)
		}
		entries = append(entries, slices.DeleteFunc(listed, func(entry stores.Entry) bool { return storeio.IsLitter(entry.Key) })...)
	}
	objects, errs := make([]stores.Object, len(entries)), make([]error, len(entries))
	decoded := make([]*records.Record, len(entries))
	parallel.Times(storeio.ParallelReads, len(entries), func(i int) {
		if objects[i], errs[i] = store.Get(ctx, entries[i].Key); errs[i] == nil {
			decoded[i], errs[i] = records.Decode(stack, entries[i].Key, objects[i].Body)
		}
	})
	w := &DamageReport{ledger: newLedger(store, stack, options), objects: map[string]stores.Object{}}
	for i, entry := range entries {
		if damaged, ok := errors.AsType[*records.DamagedError](errs[i]); ok {
			digest := sha256.Sum256(objects[i].Body)
			w.objects[entry.Key] = objects[i]
			w.Damage = append(w.Damage, protocol.Damage{
				Key: entry.Key, Cause: damaged.Cause.Error(),
				Aside: fmt.Sprintf("set-aside/%s/%x/%s", stack, digest[:6], entry.Key),
			})
		} else if errs[i] != nil && !errors.Is(errs[i], stores.ErrNotFound) {
			return nil, fmt.Errorf("read record %s: %w", entry.Key, errs[i])
		} else if decoded[i] != nil {
			w.Readable = append(w.Readable, decoded[i])
		}
	}
	return w, nil
}

// SetAside moves the damaged contents to keys under "set-aside/", so that the stack can be read again. It takes an
// exclusive lease to do so, and refuses if another run is alive. A key that is in replacements is overwritten with that
// record rather than removed, so that there is no moment at which another run finds it missing.
func (w *DamageReport) SetAside(ctx context.Context, replacements map[string]*records.Record) error {
	l := w.ledger
	isLease := func(damage protocol.Damage) bool { return strings.HasPrefix(damage.Key, l.stack.RunsPrefix()) }
	// A damaged lease may be that of a live run, so wait as long as for any silent run. If the run renews the lease in
	// that time, the move fails.
	if slices.ContainsFunc(w.Damage, isLease) {
		if l.options.Notify != nil {
			l.options.Notify(fmt.Sprintf("waiting %s, since a damaged lease may be that of a live run", lease.Timeout))
		}
		l.log.DebugContext(ctx, "waiting, since a damaged lease may be that of a live run", "limit", lease.Timeout)
		if err := storeio.Sleep(ctx, lease.Timeout); err != nil {
			return err
		}
	}
	moveAll := func(leases bool) error {
		for _, damage := range w.Damage {
			if isLease(damage) != leases {
				continue
			}
			if err := w.move(ctx, damage, replacements[damage.Key]); err != nil {
				return fmt.Errorf("set aside %q: %w; run the command again", damage.Key, err)
			}
		}
		return nil
	}
	// Damaged leases go first, since taking the stack needs every lease to be readable.
	if err := moveAll(true); err != nil {
		return err
	}
	if err := l.surveyRuns(ctx, nil); err != nil {
		return err
	}
	l.setLease(lease.NewExclusive(l.store, l.stack, l.options.Runner))
	if err := l.ensureLease(ctx); err != nil {
		return err
	}
	defer l.dropLease(context.WithoutCancel(ctx))
	return moveAll(false)
}

// move copies one damaged key aside. It removes or replaces the original only once the copy is durable, and only if the
// key still has what was copied.
func (w *DamageReport) move(ctx context.Context, damage protocol.Damage, replacement *records.Record) error {
	store, object := w.ledger.store, w.objects[damage.Key]
	if _, err := store.Create(ctx, damage.Aside, object.Body); err != nil {
		// An earlier attempt that was interrupted may have made the copy already.
		if kept, readErr := store.Get(ctx, damage.Aside); !errors.Is(err, stores.ErrConflict) || readErr != nil || !bytes.Equal(kept.Body, object.Body) {
			return err
		}
	}
	if replacement == nil {
		return store.Delete(ctx, damage.Key, object.Version)
	}
	body, err := replacement.Encode()
	if err == nil {
		_, err = store.Update(ctx, damage.Key, body, object.Version)
	}
	return err
}
