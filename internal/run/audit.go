package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/internal/claims"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/records"
)

// audit sets records against their objects. It writes nothing, and calls no provider method that changes anything.
type audit struct {
	*standalone
	// holds is empty in the audit of one resource.
	holds holdings
}

// audited is one object's entry in the report, and what that rests on.
type audited struct {
	report.Object
	// record is as it was read. For an orphan it is the one that the markers name, if any.
	record *records.Record
	// state is nil for an object that has none.
	state *records.State
	// foundBy is the provider that has listed an orphan.
	foundBy resource.URN
}

// Audit sets a stack's records against the cloud.
func (s *Session) Audit(ctx context.Context, request protocol.AuditRequest) (report.Audit, error) {
	ctx, endProviders := context.WithCancel(ctx)
	defer endProviders()
	a, all, err := s.openAudit(ctx, request)
	if err != nil {
		return report.Audit{}, err
	}
	var found []*audited
	for _, record := range all {
		for _, state := range record.States {
			// The engine's own types have no cloud behind them.
			if state.Manages() && !state.PendingReplacement && !strings.HasPrefix(string(state.Type), "pulumi:") {
				found = append(found, &audited{record: record, state: state})
			}
		}
	}
	inParallel(found, func(one *audited) { one.Object = a.examine(ctx, one.record, one.state) })
	var unlisted []report.Unlisted
	if request.Resource == "" {
		var orphanCandidates []*audited
		if orphanCandidates, unlisted, err = a.findOrphans(ctx, found); err != nil {
			return report.Audit{}, err
		}
		found = append(found, orphanCandidates...)
	}
	if err := a.excuseChanging(ctx, found); err != nil {
		return report.Audit{}, err
	}
	doubtEmptyAccounts(found)
	objects := make([]report.Object, len(found))
	for i, one := range found {
		objects[i] = one.Object
		objects[i].Remedies = append(one.Remedies, a.remediesFor(ctx, one)...)
		objects[i].Detail = s.Conceal(one.Detail)
	}
	for i := range unlisted {
		unlisted[i].Why = s.Conceal(unlisted[i].Why)
	}
	result := report.NewAudit(a.name.String(), objects, unlisted)
	result.Resource = request.Resource
	return result, ctx.Err()
}

func inParallel[T any](items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(parallelReads)
	for _, item := range items {
		group.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = group.Wait()
}

// openAudit returns the records that are to be audited.
func (s *Session) openAudit(ctx context.Context, request protocol.AuditRequest) (*audit, []*records.Record, error) {
	if request.Resource != "" {
		if a, all, err := s.openOne(ctx, request); a != nil || err != nil {
			return a, all, err
		}
	}
	o, err := s.openToInspect(ctx, request.Stack)
	if err == nil {
		err = o.checkOurs()
	}
	if err == nil {
		err = o.checkRecordsAreHere(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	if request.Resource != "" {
		return nil, nil, fmt.Errorf("stack %s has no record of %q; for its URNs, run: %s", o.name, request.Resource, o.command("status --json"))
	}
	all := standing(o.ledger.Claimed())
	var states []*records.State
	for _, record := range all {
		states = append(states, record.States...)
	}
	return newAudit(ctx, o), all, o.unlock(ctx, states)
}

func newAudit(ctx context.Context, o *openStack) *audit {
	a := &audit{standalone: o.standalone(ctx)}
	if o.ledger != nil {
		a.holds = o.holdings()
	}
	return a
}

// openOne reads a resource's record and its provider's, and the secrets record if they have a secret.
// It returns no audit if there is no such record.
func (s *Session) openOne(ctx context.Context, request protocol.AuditRequest) (*audit, []*records.Record, error) {
	if err := request.Stack.Check(); err != nil {
		return nil, nil, err
	}
	a := newAudit(ctx, &openStack{header: &header{name: request.Stack}, session: s, keys: &keyring{agent: s.agent}})
	record, err := a.readRecord(ctx, request.Resource)
	if record == nil {
		return nil, nil, err
	}
	if !slices.ContainsFunc(record.States, (*records.State).Manages) {
		return nil, nil, fmt.Errorf("%q has no object that stack %s manages, so there is nothing to audit", request.Resource, a.name)
	}
	states := slices.Clone(record.States)
	for _, state := range record.States {
		// The reading of the object meets the error again, and reports it.
		if provider, err := a.providerState(state); err == nil {
			a.known[referenceTo(provider)], states = provider, append(states, provider)
		}
	}
	if encrypted, _ := countSecrets(states); encrypted > 0 {
		secrets, err := claims.ReadOne(ctx, s.backend.Records(), a.name, a.name.Key(records.KindSecrets, ""))
		if err != nil {
			return nil, nil, err
		}
		if secrets != nil {
			a.keys.secrets = secrets.Secrets
		}
	}
	s.secrets.includeStates(a.keys, states...)
	return a, []*records.Record{record}, a.unlock(ctx, states)
}

// unlock decrypts one secret, so that a missing or wrong passphrase is one error and not one for each object.
func (o *openStack) unlock(ctx context.Context, states []*records.State) error {
	var ciphertext string
	eachSecret(states, func(_ *records.State, secret map[string]any) { ciphertext, _ = secret["ciphertext"].(string) })
	if ciphertext == "" {
		return nil
	}
	if _, err := o.keys.DecryptValue(ctx, ciphertext); err != nil {
		return fmt.Errorf("the providers need the secrets of stack %s: %w", o.name, err)
	}
	return nil
}

// excuseChanging takes back each finding that may be another run's work: one whose record has a live run's
// operation, or has been written since it was read. A run announces an operation before it calls a provider.
func (a *audit) excuseChanging(ctx context.Context, found []*audited) error {
	store := a.session.backend.Records()
	found = slices.DeleteFunc(slices.Clone(found), func(one *audited) bool { return one.State == report.InSync || one.record == nil })
	var ids []string
	for _, one := range found {
		ids = lists.AppendNew(ids, runsAtWork(one.record)...)
	}
	// Only a lease that has stood still for as long as a takeover needs is a dead run's.
	runs, err := lease.Watch(ctx, store, a.name, ids, lease.Glance)
	if err == nil && slices.ContainsFunc(runs, func(run lease.Run) bool { return !run.Renewed }) {
		a.session.agent.Notify(ctx, fmt.Sprintf("waiting %s on the lease of a run that seems to have died", lease.Timeout))
		runs, err = lease.Watch(ctx, store, a.name, ids, lease.Timeout)
	}
	if err != nil {
		return err
	}
	inParallel(found, func(one *audited) {
		become := func(state report.State, detail string) {
			one.Object = report.Object{State: state, URN: one.URN, Type: one.Type, ID: one.ID, PendingDelete: one.PendingDelete, Detail: detail}
		}
		if i := slices.IndexFunc(runs, func(run lease.Run) bool { return run.Renewed && slices.Contains(runsAtWork(one.record), run.ID) }); i >= 0 {
			become(report.Changing, "a live run holds it: "+runs[i].Runner.String())
		} else if now, err := a.readRecord(ctx, one.record.URN); err != nil {
			become(report.Unknown, err.Error())
		} else if now == nil || now.WriteID != one.record.WriteID {
			become(report.Changing, "a run wrote its record during the audit")
		}
	})
	return nil
}

// runsAtWork lists the runs that had begun to change a record's object, and recorded no result.
func runsAtWork(record *records.Record) (ids []string) {
	for _, operation := range record.Pending {
		if operation.Run != "" {
			ids = append(ids, operation.Run)
		}
	}
	if record.Claim != nil && record.Claim.Withdraws {
		ids = append(ids, record.Claim.Run)
	}
	return ids
}

// doubtEmptyAccounts warns where all of a provider's objects are gone, as they seem with the wrong credentials.
func doubtEmptyAccounts(found []*audited) {
	byProvider := map[string][]*audited{}
	for _, one := range found {
		if one.state != nil {
			byProvider[one.state.Provider] = append(byProvider[one.state.Provider], one)
		}
	}
	for _, all := range byProvider {
		if len(all) < suspiciouslyMany || slices.ContainsFunc(all, func(one *audited) bool { return one.State != report.Gone }) {
			continue
		}
		for _, one := range all {
			one.Detail = "so is every other object of its provider's; first check that the credentials are for the right account and region"
		}
	}
}
