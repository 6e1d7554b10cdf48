package stackops

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/inspect"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// inRecords is what a [protocol.Handover] has as its From or To when that is the stack's records, and not a file.
const inRecords = "records"

// Adopt carries out `plunge stack adopt`. It turns the checkpoint that stock Pulumi wrote for a stack, or a file from
// `pulumi stack export`, into records, and returns a summary for the user. Running it again finishes an adoption that
// was interrupted.
//
// To ask the user first, call it with DryRun, and then again with the summary's Digest as Confirmed. It then refuses if
// the state is no longer the one that the user saw.
func (c *Commands) Adopt(ctx context.Context, request protocol.HandoverRequest) (protocol.Handover, error) {
	if request.KeepRecords {
		return c.keepRecords(ctx, request)
	}
	a, err := c.prepareAdoption(ctx, request)
	if err != nil {
		return protocol.Handover{}, err
	}
	if request.DryRun || a.plan.AlreadyDone {
		return a.plan, nil
	}
	if request.Confirmed != "" && request.Confirmed != a.plan.Digest {
		return a.plan, a.changedMeanwhile()
	}
	return a.plan, a.carryOut(ctx)
}

// adoption is one run of `plunge stack adopt`.
type adoption struct {
	stack *stacks.Stack
	move  stacks.Move
	// plan is what the user is shown.
	plan protocol.Handover
	// source is the state to adopt. It is nil if no file was given and the stack has no checkpoint that stock Pulumi
	// wrote, as when it has been adopted already.
	source *records.Snapshot
	// fromCheckpoint is set if the user gave no file, so that the stack's own checkpoint is to be adopted.
	fromCheckpoint bool
}

// prepareAdoption finds the state to adopt, fills in the plan, and checks that the adoption can go ahead. It writes
// nothing.
func (c *Commands) prepareAdoption(ctx context.Context, request protocol.HandoverRequest) (a *adoption, err error) {
	a = &adoption{plan: protocol.Handover{Stack: request.Stack, To: inRecords}, fromCheckpoint: request.File == nil}
	if !a.fromCheckpoint {
		a.source, err = diy.ParseState(ctx, request.File)
		if errors.Is(err, limits.ErrExceeded) {
			return nil, fmt.Errorf("%s cannot be adopted, since %w; nothing was changed. Make the state smaller with stock Pulumi, and export it again", request.FileName, err)
		}
		if err != nil || len(a.source.Resources) == 0 {
			return nil, fmt.Errorf("%s is not the output of `pulumi stack export` for a stack with resources: %w",
				request.FileName, cmp.Or(err, errors.New("it has none")))
		}
		if first := a.source.Resources[0].URN; a.plan.Stack.Name == "" {
			a.plan.Stack = records.Stack{Project: string(first.Project()), Name: string(first.Stack())}
		}
		a.plan.From, a.plan.Digest = request.FileName, fmt.Sprintf("%x", sha256.Sum256(request.File))
	}
	name := a.plan.Stack
	if err := cmp.Or(name.Check(), c.store.Backend.CheckLayout(ctx)); err != nil {
		return nil, err
	}
	header, err := c.store.ReadHeader(ctx, name)
	if errors.Is(err, stacks.ErrNotFound) && !a.fromCheckpoint {
		header = &stacks.Header{Name: name}
	} else if errors.Is(err, stacks.ErrNotFound) {
		return nil, fmt.Errorf("%w in this store; for a stack that is kept elsewhere, pass its export with --file", err)
	} else if err != nil {
		return nil, err
	}
	if a.stack, err = c.store.OpenWithHeader(ctx, header); err != nil {
		return nil, err
	}
	a.move = stacks.Adoption(name)
	if !a.fromCheckpoint {
		a.move = stacks.AdoptionOfFile(name, refusal.Command(request.FileName))
	} else if header.StockWroteLast() {
		a.source = header.Checkpoint.Snapshot
		a.plan.From, a.plan.Backup, a.plan.Digest = header.Checkpoint.Key, header.Checkpoint.BackupKey(name), header.Checkpoint.Digest()
	}
	if err := a.checkDestination(); err != nil || a.source == nil || a.plan.AlreadyDone {
		return a, err
	}
	a.plan.Resources = len(a.source.Resources)
	a.plan.EncryptedSecrets, a.plan.PlaintextSecrets = secrecy.Count(a.source.Resources)
	_, err = a.stack.CheckStockLocks(ctx)
	if err = cmp.Or(err, a.checkSource()); err != nil {
		return a, err
	}
	return a, comeback{stack: a.stack, snapshot: a.source, refusal: refusal.HandoverRefused}.checkNoneHasMoved(ctx)
}

func (a *adoption) refuse(cause string, args ...any) *refusal.Error {
	return refusal.New(refusal.HandoverRefused, "stack %s cannot be adopted: %s", a.stack.Name, fmt.Sprintf(cause, args...))
}

// checkDestination refuses to write over any state but what an earlier try of this adoption has left. It sets
// AlreadyDone in the plan if there is nothing left to do.
func (a *adoption) checkDestination() error {
	unfinished := a.stack.UnfinishedMove()
	switch {
	case unfinished != nil && !unfinished.IsFinishedBy(a.move):
		return a.stack.CheckOurs()
	case unfinished != nil && a.source == nil && a.stack.Checkpoint == nil:
		// Only the checkpoint tells whether the earlier try wrote all the records, or just some.
		return a.refuse("its adoption was interrupted, and its checkpoint is now missing or damaged, so the records may have only part of it").
			About(diy.CheckpointKey(a.stack.Name)).
			WithFix("Restore that file from the backup that the adoption made, in .pulumi/backups, and run the command again.")
	case unfinished != nil:
		return nil
	case a.source == nil:
		a.plan.From, a.plan.AlreadyDone = inRecords, true
	case !a.fromCheckpoint && a.stack.KeptByStock():
		return a.refuse("stock Pulumi keeps a stack of that name in this store").
			WithFix("Adopt that one, by leaving out --file; or use another store.")
	case a.stack.HasStates() && !a.fromCheckpoint && a.holdsSource():
		a.plan.AlreadyDone = true
	case a.stack.HasRecords() && !a.stack.IsAbsent():
		refused := a.refuse("it has records already, which did not come from this state").About(a.stack.Name.Prefix())
		if a.stack.StockWroteLast() {
			return refused.WithFix("%s", a.stack.Advice().KeepRecords())
		}
		return refused.WithFix("Adopt it into another store. Or, to save the records and then replace them with this state, run:\n  %s\n  %s",
			a.stack.Advice().Command("stack export --file records.json"), a.stack.Advice().Command("stack import --file", refusal.Command(a.plan.From)))
	}
	return nil
}

// holdsSource reports whether the records have exactly the URNs and IDs that the source has, as they do after its
// adoption.
func (a *adoption) holdsSource() bool {
	identities := func(states []*records.State) (all []string) {
		for _, state := range states {
			all = append(all, string(state.URN)+"\x00"+string(state.ID))
		}
		return slices.Sorted(slices.Values(all))
	}
	stored, _ := a.stack.Ledger.Snapshot()
	return slices.Equal(identities(stored.Resources), identities(a.source.Resources))
}

// checkSource refuses a state that cannot be turned into records as it is. The plan must have its counts of secrets
// already.
func (a *adoption) checkSource() error {
	if i := slices.IndexFunc(a.source.Resources, diy.IsStopProvider); i >= 0 {
		return a.refuse("this state is what stock Pulumi sees of stack %s, whose resources plunge keeps in records", a.source.Resources[i].ID).
			WithFix("Get its whole state with: plunge stack export --backend <the URL of its store> --file state.json --stack %s", refusal.Command(string(a.source.Resources[i].ID)))
	}
	if len(a.source.Pending) > 0 {
		refused := a.refuse("it has pending operations, whose outcome is unknown")
		for _, operation := range a.source.Pending {
			refused.About(string(operation.Resource.URN), "operation", string(operation.Type))
		}
		refresh := "pulumi refresh"
		if a.fromCheckpoint {
			refresh = a.stack.Advice().StockCommand("refresh")
		}
		return refused.WithFix("Resolve them with stock Pulumi first: %s", refresh)
	}
	live := map[resource.URN]bool{}
	for _, state := range a.source.Resources {
		if string(state.URN.Stack()) != a.stack.Name.Name {
			return a.refuse("the state is that of stack %s", state.URN.Stack()).About(string(state.URN)).
				WithFix("Adopt it under that name. `plunge stack rename` can change the name afterwards.")
		}
		if !state.Delete && live[state.URN] {
			return a.refuse("it has two live states for one resource").About(string(state.URN)).
				WithFix("Remove one with stock Pulumi first, with `pulumi state delete`.")
		}
		live[state.URN] = live[state.URN] || !state.Delete
	}
	if a.plan.EncryptedSecrets > 0 && !secrecy.HasKey(a.source.Secrets) {
		return a.refuse("only Pulumi Cloud can open its secrets").
			WithFix("Run `pulumi stack change-secrets-provider passphrase` there, and export it again; or export it with --show-secrets.")
	}
	if stored := a.stack.Ledger.Stored(a.stack.Name.Key(records.KindSecrets, "")); stored != nil && a.keepsKey() && !secrecy.SameKey(stored.Secrets, a.source.Secrets) {
		return a.refuse("an empty stack of that name has another secrets key").
			WithFix("Remove it first: plunge stack rm --preserve-config --stack %s", a.stack.Name.QualifiedName())
	}
	return cmp.Or(checkWhole(a.stack.Name, a.source), a.stack.CheckFits(a.source))
}

// keepsKey reports whether the stack is to keep the source's secrets provider. It does if that has a key, unless the
// source has secrets and all are in plaintext, as after `stack export --show-secrets`.
func (a *adoption) keepsKey() bool {
	return secrecy.HasKey(a.source.Secrets) && (a.plan.EncryptedSecrets > 0 || a.plan.PlaintextSecrets == 0)
}

func (a *adoption) changedMeanwhile() error {
	return a.refuse("stock Pulumi has changed it just now").WithFix("Run the command again.")
}

// carryOut takes the stack for itself, locks stock Pulumi out, backs up stock's checkpoint, and writes the records.
func (a *adoption) carryOut(ctx context.Context) (err error) {
	backend := a.stack.Store.Backend
	if a.source != nil {
		if err := a.settleSecrets(ctx); err != nil {
			return err
		}
	}
	defer a.stack.Change(ctx, inspect.KindAdopt)(&err)
	a.stack.Ledger.RespectHold()
	if err := cmp.Or(a.stack.TakeRecords(ctx), a.checkDestination()); err != nil {
		return err
	}
	if a.source == nil {
		// An earlier try has replaced the checkpoint, and was interrupted before it removed the handover record.
		return a.stack.RemoveRecords(ctx, records.KindHandover)
	}
	if err := a.stack.LockOutStock(ctx); err != nil {
		return err
	}
	// Stock Pulumi could still write until the lock was in place, so check that the checkpoint is the one that was read.
	current, err := backend.Checkpoint(ctx, a.stack.Name)
	if err != nil {
		return err
	}
	if (current == nil) != (a.stack.Checkpoint == nil) || current != nil && current.Digest() != a.stack.Checkpoint.Digest() {
		return a.changedMeanwhile()
	}
	if a.fromCheckpoint {
		if err := backend.BackUp(ctx, a.stack.Name, current); err != nil {
			return err
		}
	}
	// Until the checkpoint is replaced it is the stack's state, and the records are only a copy.
	return writeMovedStack(ctx, a.stack, a.move, a.source, journal.ByURN(a.source), stacks.Origin{LastRecord: a.seedRecords()}, current)
}

// settleSecrets chooses the stack's secrets provider, and encrypts the source's plaintext secrets with it. The provider
// is the source's if [adoption.keepsKey] says so. Otherwise it is the one that the stack has, or a new one if it has
// none and needs one.
func (a *adoption) settleSecrets(ctx context.Context) error {
	if a.keepsKey() {
		a.stack.Keys.SecretsProvider = a.source.Secrets
	} else if a.plan.PlaintextSecrets > 0 && a.stack.Keys.SecretsProvider == nil {
		made, err := a.stack.Store.Job.NewSecrets(ctx, a.stack.Name)
		if err != nil {
			return err
		}
		a.stack.Keys.SecretsProvider = &made
	}
	// The source's provider goes into the new checkpoint. "service" is Pulumi Cloud's, which cannot be used here, so it
	// is dropped even if nothing takes its place.
	if a.stack.Keys.SecretsProvider != nil || a.source.Secrets != nil && a.source.Secrets.Type == "service" {
		a.source.Secrets = a.stack.Keys.SecretsProvider
	}
	return a.stack.Keys.EncryptAll(ctx, a.source.Resources)
}

// seedRecords returns a made-up earlier record for each resource of the source, from which its first real record
// carries on. It has the resource's position, so that an export keeps the source's order, and a first guess at its
// ownership. If the resource's inputs have markers that name a store, that is noted as a former store, so that the
// object still counts as the stack's when the state was exported from another store.
func (a *adoption) seedRecords() func(resource.URN) *records.Record {
	earlier := map[resource.URN]*records.Record{}
	for i, state := range a.source.Resources {
		if earlier[state.URN] == nil {
			ownership, _ := a.stack.Owners().Classify(state)
			earlier[state.URN] = &records.Record{Position: i + 1, Ownership: &ownership}
		}
		if !markers.InFamily(state.Type) {
			continue
		}
		if ownership, store := earlier[state.URN].Ownership, a.stack.Keys.MarkersIn(state.Type, state.Inputs).Store(); store != "" {
			ownership.FormerStores = lists.AppendNew(ownership.FormerStores, store)
		}
	}
	return func(urn resource.URN) *records.Record { return earlier[urn] }
}
