package run

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/records"
)

// A handover moves a stack between stock Pulumi and plunge, or to another name. It writes a handover
// record first and removes it last. Meanwhile no run changes the stack, and if the handover is cut
// short, the same command finishes it.

const inRecords = "records"

// Adopt turns a stock checkpoint, or an export, into records. It calls no cloud.
func (s *Session) Adopt(ctx context.Context, request protocol.HandoverRequest) (protocol.Handover, error) {
	if request.KeepRecords {
		return s.keepRecords(ctx, request)
	}
	a, err := s.prepareAdoption(ctx, request)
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

type adoption struct {
	*openStack
	plan   protocol.Handover
	source *records.Snapshot
	// fromCheckpoint is unset for a file. resume is the command that finishes the adoption.
	fromCheckpoint bool
	resume         string
}

func (s *Session) prepareAdoption(ctx context.Context, request protocol.HandoverRequest) (a *adoption, err error) {
	a = &adoption{plan: protocol.Handover{Stack: request.Stack, To: inRecords}, fromCheckpoint: request.File == nil}
	if !a.fromCheckpoint {
		if a.source, err = diy.ParseState(ctx, request.File); err != nil || len(a.source.Resources) == 0 {
			return nil, fmt.Errorf("%s is not the output of `pulumi stack export` for a stack with resources: %w",
				request.FileName, cmp.Or(err, errors.New("it has none")))
		}
		if first := a.source.Resources[0].URN; a.plan.Stack.Name == "" {
			a.plan.Stack = records.Stack{Project: string(first.Project()), Name: string(first.Stack())}
		}
		a.plan.From, a.plan.Digest = request.FileName, fmt.Sprintf("%x", sha256.Sum256(request.File))
	}
	name := a.plan.Stack
	if err := cmp.Or(name.Check(), s.backend.CheckLayout(ctx)); err != nil {
		return nil, err
	}
	h, err := s.readHeader(ctx, name)
	if errors.Is(err, ErrNotFound) && !a.fromCheckpoint {
		h = &header{name: name}
	} else if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("%w in this store; for a stack that is kept elsewhere, pass its export with --file", err)
	} else if err != nil {
		return nil, err
	}
	if a.openStack, err = s.openAs(ctx, h); err != nil {
		return nil, err
	}
	a.resume = "plunge stack adopt --stack " + diy.QualifiedName(name)
	if !a.fromCheckpoint {
		a.resume += " --file " + refusal.Command(request.FileName)
	} else if h.stockWroteLast() {
		a.source = h.checkpoint.Snapshot
		a.plan.From, a.plan.Backup, a.plan.Digest = h.checkpoint.Key, h.checkpoint.BackupKey(name), h.checkpoint.Digest()
	}
	if err := a.checkDestination(); err != nil || a.source == nil || a.plan.AlreadyDone {
		return a, err
	}
	a.plan.Resources = len(a.source.Resources)
	a.plan.Secrets, a.plan.Encrypted = countSecrets(a.source.Resources)
	_, err = a.checkStockLocks(ctx)
	return a, cmp.Or(err, a.checkSource())
}

func (a *adoption) refuse(cause string, args ...any) *refusal.Error {
	return refusal.New(refusal.HandoverRefused, "stack %s cannot be adopted: %s", a.name, fmt.Sprintf(cause, args...))
}

// checkDestination refuses to write over anything but what an earlier try of this adoption has left.
func (a *adoption) checkDestination() error {
	unfinished := a.handover()
	switch {
	case unfinished != nil && (!strings.HasPrefix(unfinished.Name, "plunge stack adopt ") || strings.Contains(unfinished.Name, " --file ") == a.fromCheckpoint):
		return a.checkOurs()
	case unfinished != nil:
		return nil
	case a.source == nil:
		a.plan.From, a.plan.AlreadyDone = inRecords, true
	case !a.fromCheckpoint && a.keptByStock():
		return a.refuse("stock Pulumi keeps a stack of that name in this store").
			WithFix("Adopt that one, by leaving out --file; or use another store.")
	case a.holdsStates() && !a.fromCheckpoint && a.holdsSource():
		a.plan.AlreadyDone = true
	case len(a.ledger.Keys(records.KindResource)) > 0:
		refused := a.refuse("it has records already, which did not come from this state").About(a.name.Prefix())
		if a.stockWroteLast() {
			return refused.WithFix("%s", a.keepRecordsFix())
		}
		return refused.WithFix("Adopt it into another store. Or, to save the records and then replace them with this state, run:\n  %s\n  %s",
			a.command("stack export --file records.json"), a.command("stack import --file", refusal.Command(a.plan.From)))
	}
	return nil
}

// holdsSource reports whether the records hold just the objects of the source, as after its adoption.
func (a *adoption) holdsSource() bool {
	identities := func(states []*records.State) (all []string) {
		for _, state := range states {
			all = append(all, string(state.URN)+"\x00"+string(state.ID))
		}
		return slices.Sorted(slices.Values(all))
	}
	stored, _ := a.ledger.Snapshot()
	return slices.Equal(identities(stored.Resources), identities(a.source.Resources))
}

func (a *adoption) checkSource() error {
	if i := slices.IndexFunc(a.source.Resources, diy.IsStop); i >= 0 {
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
			refresh = a.stockCommand("refresh")
		}
		return refused.WithFix("Settle them with stock Pulumi first: %s", refresh)
	}
	live := map[resource.URN]bool{}
	for _, state := range a.source.Resources {
		if string(state.URN.Stack()) != a.name.Name {
			return a.refuse("the state is that of stack %s", state.URN.Stack()).About(string(state.URN)).
				WithFix("Adopt it under that name. `plunge stack rename` can change the name afterwards.")
		}
		if !state.Delete && live[state.URN] {
			return a.refuse("it has two live states for one resource").About(string(state.URN)).
				WithFix("Remove one with stock Pulumi first, with `pulumi state delete`.")
		}
		live[state.URN] = live[state.URN] || !state.Delete
	}
	if a.plan.Secrets > 0 && !secrecy.HasKey(a.source.Secrets) {
		return a.refuse("only Pulumi Cloud can open its secrets").
			WithFix("Run `pulumi stack change-secrets-provider passphrase` there, and export it again; or export it with --show-secrets.")
	}
	if stored := a.ledger.Stored(a.name.Key(records.KindSecrets, "")); stored != nil && a.keepsKey() && !secrecy.SameKey(stored.Secrets, a.source.Secrets) {
		return a.refuse("an empty stack of that name has another secrets key").
			WithFix("Remove it first: plunge stack rm --preserve-config --stack %s", diy.QualifiedName(a.name))
	}
	return cmp.Or(checkWhole(a.name, a.source), a.checkFits(a.source))
}

// keepsKey reports whether the stack goes on under the source's key. If all its secrets came in the
// clear, they go under the stack's own, or a new one.
func (a *adoption) keepsKey() bool {
	return secrecy.HasKey(a.source.Secrets) && (a.plan.Secrets > 0 || a.plan.Encrypted == 0)
}

func (a *adoption) changedMeanwhile() error {
	return a.refuse("stock Pulumi has changed it just now").WithFix("Run the command again.")
}

func (a *adoption) carryOut(ctx context.Context) error {
	backend := a.session.backend
	if a.source != nil {
		if err := a.settleSecrets(ctx); err != nil {
			return err
		}
	}
	defer a.ledger.Release(context.WithoutCancel(ctx))
	a.ledger.RespectHold()
	if err := cmp.Or(a.ledger.Exclusive(ctx), a.checkDestination()); err != nil {
		return err
	}
	if a.source == nil {
		// Only the last step was left.
		return a.removeRecords(ctx, records.KindHandover)
	}
	if err := a.keepStockOff(ctx); err != nil {
		return err
	}
	current, err := backend.Checkpoint(ctx, a.name)
	if err != nil {
		return err
	}
	if (current == nil) != (a.checkpoint == nil) || current != nil && current.Digest() != a.checkpoint.Digest() {
		return a.changedMeanwhile()
	}
	if a.fromCheckpoint {
		if err := backend.BackUp(ctx, a.name, current); err != nil {
			return err
		}
	}
	// Until the checkpoint is replaced it is the stack's state, and the records are only a copy.
	return a.fill(ctx, a.resume, a.source, a.positions(), current)
}

func (a *adoption) settleSecrets(ctx context.Context) error {
	if a.keepsKey() {
		a.secrets = a.source.Secrets
	} else if a.plan.Encrypted > 0 && a.secrets == nil {
		made, err := a.session.agent.NewSecrets(ctx, a.name)
		if err != nil {
			return err
		}
		a.secrets = &made
	}
	a.keys.secrets = a.secrets
	if a.secrets != nil || a.source.Secrets != nil && a.source.Secrets.Type == "service" {
		a.source.Secrets = a.secrets
	}
	return a.keys.encryptAll(ctx, a.source.Resources)
}
