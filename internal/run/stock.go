package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file keeps the checkpoint and the lock by which stock Pulumi knows a stack of plunge's.

// keptByStock reports whether stock Pulumi keeps the stack's resources, in its checkpoint.
func (o *openStack) keptByStock() bool {
	return o.stockWroteLast() && len(o.checkpoint.Snapshot.Resources)+len(o.checkpoint.Snapshot.Pending) > 0 &&
		(len(o.ledger.Keys(records.KindResource)) == 0 || o.handover() != nil)
}

func (h *header) stockWroteLast() bool { return h.checkpoint != nil && !h.checkpoint.Ours }

// snapshot is the stack's state. With a MissingReferenceError it is still whole.
func (o *openStack) snapshot() (*records.Snapshot, error) {
	if o.keptByStock() {
		return o.checkpoint.Snapshot, nil
	}
	snapshot, err := o.ledger.Snapshot()
	snapshot.Secrets = o.secrets
	if o.checkpoint != nil {
		snapshot.Manifest = o.checkpoint.Snapshot.Manifest
	}
	return snapshot, err
}

// checkOurs refuses a stack whose state stock Pulumi holds, in whole or in part.
func (o *openStack) checkOurs() error {
	if unfinished := o.handover(); unfinished != nil {
		return refusal.New(refusal.HandoverRefused, "stack %s is in the middle of a move, which is running or was cut short", o.name).
			WithFix("Finish it with: %s", unfinished.Name)
	}
	if o.keptByStock() {
		return refusal.New(refusal.AdoptionRequired, "stock Pulumi keeps stack %s, in a checkpoint", o.name).
			About(o.checkpoint.Key, "resources", fmt.Sprint(len(o.checkpoint.Snapshot.Resources))).
			WithFix("Move it to records with: plunge stack adopt --stack %s", diy.QualifiedName(o.name))
	}
	if len(o.ledger.Keys(records.KindResource)) > 0 && o.stockWroteLast() {
		return o.stockWrote()
	}
	return nil
}

func (h *header) stockWrote() error {
	return refusal.New(refusal.StockCheckpoint, "stock Pulumi has written the checkpoint of stack %s, which plunge keeps in records", h.name).
		About(h.checkpoint.Key, "resources", fmt.Sprint(len(h.checkpoint.Snapshot.Resources))).
		WithFix("%s", h.keepRecordsFix())
}

// takeFromStock readies the stack for a change: it keeps stock Pulumi off, and makes sure that stock
// has not been at it since the records were read.
func (o *openStack) takeFromStock(ctx context.Context) error {
	if err := o.checkOurs(); err != nil {
		return err
	}
	if err := o.clearDamagedCheckpoint(ctx); err != nil {
		return err
	}
	backend := o.session.backend
	err := o.keepStockOff(ctx)
	if err != nil {
		return err
	}
	hadCheckpoint := o.checkpoint != nil
	if o.checkpoint, err = backend.Checkpoint(ctx, o.name); err != nil {
		return err
	}
	if hadCheckpoint && o.checkpoint == nil {
		return errors.Join(fmt.Errorf("stack %s has been removed or renamed since this run read it", o.name), backend.LetStockOn(ctx, o.name))
	}
	if err := o.checkOurs(); err != nil {
		return err
	}
	if o.secrets == nil {
		secrets, err := o.session.agent.NewSecrets(ctx, o.name)
		if err != nil {
			return err
		}
		o.secrets, o.keys.secrets = &secrets, &secrets
	}
	if o.checkpoint == nil || !o.checkpoint.Ours {
		err := o.publishOver(ctx, o.checkpoint, nil)
		if err != nil && !errors.Is(err, stores.ErrConflict) {
			return err
		}
	}
	if key := o.name.Key(records.KindSecrets, ""); o.ledger.Stored(key) == nil {
		o.ledger.Stage(key, &records.Record{Kind: records.KindSecrets, Secrets: o.secrets})
	}
	return o.ledger.Commit(ctx)
}

// keepStockOff puts in the standing lock, and refuses if stock Pulumi holds one.
func (o *openStack) keepStockOff(ctx context.Context) error {
	backend := o.session.backend
	standing, err := o.checkStockLocks(ctx)
	if err != nil || standing {
		return err
	}
	if err := backend.KeepStockOff(ctx, o.name); err != nil {
		return err
	}
	// Stock also writes its lock first and looks second, so one of us sees the other.
	_, err = o.checkStockLocks(ctx)
	return err
}

func (o *openStack) checkStockLocks(ctx context.Context) (standing bool, err error) {
	held, standing, err := o.session.backend.Locks(ctx, o.name)
	if len(held) > 0 {
		return standing, refusal.New(refusal.StockCheckpoint, "stock Pulumi holds a lock on stack %s", o.name).About(held[0]).
			WithFix("Wait for that run. If it is dead, remove its lock with stock Pulumi: %s", o.stockCommand("cancel"))
	}
	return standing, err
}

// publishOver writes what stock Pulumi sees of the stack: the root and its outputs, for a StackReference.
// from, if set, gives the manifest and the secrets provider.
func (o *openStack) publishOver(ctx context.Context, old *diy.Checkpoint, from *records.Snapshot) error {
	root, err := o.ledger.ReadRoot(ctx)
	if err != nil {
		return err
	}
	return o.publishRoot(ctx, old, root, from)
}

func (o *openStack) publishRoot(ctx context.Context, old *diy.Checkpoint, root []*records.State, from *records.Snapshot) error {
	summary := &records.Snapshot{Manifest: o.session.manifest(), Secrets: o.secrets, Resources: rootOnly(o.name, root)}
	if from != nil {
		summary.Manifest, summary.Secrets = from.Manifest, from.Secrets
	}
	if extras := o.ledger.Stored(o.name.Key(records.KindSnapshot, "")); extras != nil {
		summary.Features = extras.Features
	}
	return o.session.backend.Publish(ctx, o.name, old, summary)
}

func rootOnly(name records.Stack, states []*records.State) []*records.State {
	return slices.DeleteFunc(states, func(state *records.State) bool {
		return state.URN != name.RootURN() || state.Delete || len(state.Needs()) > 0
	})
}

func (s *Session) manifest() apitype.ManifestV1 {
	manifest := apitype.ManifestV1{Time: time.Now(), Version: s.settings.CLIVersion}
	manifest.Magic = manifest.NewMagic()
	return manifest
}

// publish brings the DIY checkpoint up to date, if the records have changed, or it is behind them or outdated.
func (o *openStack) publish(ctx context.Context) error {
	// Most often nobody else has written it, and only its time is to change.
	if known := o.checkpoint; o.ledger.Writes() > 0 && known != nil && known.Ours && !o.isBehind(ctx, known) {
		if err := o.publishRoot(ctx, known, known.Snapshot.Resources, nil); !errors.Is(err, stores.ErrConflict) {
			return err
		}
	}
	for {
		current, err := o.session.backend.Checkpoint(ctx, o.name)
		if err != nil {
			return err
		}
		if current != nil && !current.Ours {
			return (&header{name: o.name, checkpoint: current}).stockWrote()
		}
		if o.ledger.Writes() == 0 && (current == nil || !current.Outdated && !o.isBehind(ctx, current)) {
			return nil
		}
		if err := o.publishOver(ctx, current, nil); !errors.Is(err, stores.ErrConflict) {
			return err
		}
	}
}

// isBehind reports whether a checkpoint's outputs are not those of the records, as after a killed run.
func (o *openStack) isBehind(ctx context.Context, checkpoint *diy.Checkpoint) bool {
	whole, _ := o.ledger.Snapshot()
	return !records.Same(&records.Record{States: checkpoint.Snapshot.Resources},
		&records.Record{States: rootOnly(o.name, whole.Resources)}, o.keys.decrypt(ctx))
}
