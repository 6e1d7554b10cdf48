package liveops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/keyring"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/secrecy"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/records"
)

// audit compares a stack's records with their objects. It writes nothing, and calls no provider method that changes anything.
type audit struct {
	// When only one resource is audited, stack has no ledger and index is empty, since that audit reads only the few records
	// that it needs.
	stack     *stacks.Stack
	index     recorded.Index
	providers *storedProviders
}

// audited is one object's entry in the report, with the record and the state that the entry was made from.
type audited struct {
	report.Object
	// record is the resource's record as the audit read it. For an orphan it is the one that the markers name, or nil.
	record *records.Record
	// state is nil for an object that was found by a listing, and for a create with no result.
	state *records.State
	// foundBy is the provider in whose listing an orphan was found.
	foundBy resource.URN
}

// Audit reads each object that a stack manages, and reports whether it is gone, lacks its markers, has another owner's, or
// has drifted. Unless the request names one resource, it also looks for orphans: objects that have the stack's markers and
// no record.
func (c *Commands) Audit(ctx context.Context, request protocol.AuditRequest) (report.Audit, error) {
	ctx, endProviders := context.WithCancel(ctx)
	defer endProviders()
	a, all, err := c.openAudit(ctx, request)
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
	parallel.Each(provider.ParallelReads, found, func(one *audited) { one.Object = a.examine(ctx, one.record, one.state) })
	var unlisted []report.Unlisted
	if request.Resource == "" {
		var candidates []*audited
		if candidates, unlisted, err = a.findOrphans(ctx, found); err != nil {
			return report.Audit{}, err
		}
		found = append(found, candidates...)
	}
	if err := a.excuseChanging(ctx, found); err != nil {
		return report.Audit{}, err
	}
	doubtEmptyAccounts(found)
	objects := make([]report.Object, len(found))
	for i, one := range found {
		objects[i] = one.Object
		objects[i].Remedies = append(one.Remedies, a.remediesFor(ctx, one)...)
		objects[i].Detail = c.store.Report.Conceal(one.Detail)
	}
	for i := range unlisted {
		unlisted[i].Why = c.store.Report.Conceal(unlisted[i].Why)
	}
	result := report.NewAudit(a.stack.Name.String(), objects, unlisted)
	result.Resource = request.Resource
	return result, ctx.Err()
}

// openAudit prepares the audit, and returns the records that it is to examine.
func (c *Commands) openAudit(ctx context.Context, request protocol.AuditRequest) (*audit, []*records.Record, error) {
	if request.Resource != "" {
		if a, all, err := c.openOne(ctx, request); a != nil || err != nil {
			return a, all, err
		}
	}
	// The stack is also opened if the one resource has no record, since a fault of the whole stack, such as that it has not
	// been adopted, is then the better explanation.
	stack, err := c.store.OpenToInspect(ctx, request.Stack)
	if err == nil {
		err = stack.CheckOurs()
	}
	if err == nil {
		err = stack.CheckRecordsAreHere(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	if request.Resource != "" {
		return nil, nil, fmt.Errorf("stack %s has no record of %q; for its URNs, run: %s", stack.Name, request.Resource, stack.Advice().Command("status --json"))
	}
	all := recorded.WithoutRenamed(stack.Ledger.ResourcesWithClaims())
	var states []*records.State
	for _, record := range all {
		states = append(states, record.States...)
	}
	return c.newAudit(ctx, stack), all, checkDecryptable(ctx, stack, states)
}

func (c *Commands) newAudit(ctx context.Context, stack *stacks.Stack) *audit {
	a := &audit{stack: stack, providers: c.providersOf(ctx, stack)}
	if stack.Ledger != nil {
		a.index = stack.Index()
	}
	return a
}

// openOne prepares the audit of one resource. It reads only that resource's record, its provider's, and the record of the
// stack's secrets provider if either has a secret. It returns a nil audit if the resource has no record.
func (c *Commands) openOne(ctx context.Context, request protocol.AuditRequest) (*audit, []*records.Record, error) {
	if err := request.Stack.Check(); err != nil {
		return nil, nil, err
	}
	a := c.newAudit(ctx, &stacks.Stack{Name: request.Stack, Store: c.store, Keys: keyring.New(c.store.Job, nil)})
	record, err := a.stack.ReadRecord(ctx, request.Resource)
	if record == nil {
		return nil, nil, err
	}
	if !slices.ContainsFunc(record.States, (*records.State).Manages) {
		return nil, nil, fmt.Errorf("%q has no object that stack %s manages, so there is nothing to audit", request.Resource, a.stack.Name)
	}
	states := slices.Clone(record.States)
	for _, state := range record.States {
		// An error can be ignored here: examine meets it again, and reports it for the object.
		if stored, err := a.providers.stateFor(state); err == nil {
			a.providers.known[recorded.ReferenceTo(stored)], states = stored, append(states, stored)
		}
	}
	if encrypted, _ := secrecy.Count(states); encrypted > 0 {
		secrets, err := c.store.ReadRecord(ctx, a.stack.Name, records.KindSecrets, "")
		if err != nil {
			return nil, nil, err
		}
		if secrets != nil {
			a.stack.Keys.SecretsProvider = secrets.Secrets
			// During a change of key, a record may still have the old ciphertext.
			underKey := func(states ...*records.State) []*records.State {
				return secrets.KeyChange.Apply(&records.Record{States: states}).States
			}
			record, states = secrets.KeyChange.Apply(record), underKey(states...)
			for reference, stored := range a.providers.known {
				a.providers.known[reference] = underKey(stored)[0]
			}
		}
	}
	c.store.Report.Secrets.IncludeStates(a.stack.Keys, states...)
	return a, []*records.Record{record}, checkDecryptable(ctx, a.stack, states)
}

// checkDecryptable decrypts one of the states' secrets, so that a missing or wrong passphrase is one error and not one for
// each object.
func checkDecryptable(ctx context.Context, stack *stacks.Stack, states []*records.State) error {
	var ciphertext string
	secrecy.Each(states, func(_ *records.State, secret map[string]any) { ciphertext, _ = secret["ciphertext"].(string) })
	if ciphertext == "" {
		return nil
	}
	if _, err := stack.Keys.DecryptValue(ctx, ciphertext); err != nil {
		return fmt.Errorf("the providers need the secrets of stack %s: %w", stack.Name, err)
	}
	return nil
}

// excuseChanging reports as changing each object whose finding may be the unfinished work of another run, since an audit
// locks nothing. That is so if a live run has an operation pending in the object's record, or the record has been written
// since it was read. Looking at the record is enough, because a run writes its operation there before it calls a provider.
func (a *audit) excuseChanging(ctx context.Context, found []*audited) error {
	store := a.stack.Store.Backend.Records()
	found = slices.DeleteFunc(slices.Clone(found), func(one *audited) bool { return one.State == report.InSync || one.record == nil })
	var ids []string
	for _, one := range found {
		ids = lists.AppendNew(ids, runsAtWork(one.record)...)
	}
	// A live run keeps renewing its lease, so a short watch is usually enough. A run counts as dead only once its lease has
	// stayed the same for the full timeout.
	runs, err := lease.Watch(ctx, store, a.stack.Name, ids, lease.Glance)
	if err == nil && slices.ContainsFunc(runs, func(run lease.Run) bool { return !run.Renewed }) {
		a.stack.Store.Report.Notify(ctx, fmt.Sprintf("waiting %s for the lease of a run that seems to have died", lease.Timeout))
		runs, err = lease.Watch(ctx, store, a.stack.Name, ids, lease.Timeout)
	}
	if err != nil {
		return err
	}
	parallel.Each(provider.ParallelReads, found, func(one *audited) {
		become := func(state report.State, detail string) {
			one.Object = report.Object{State: state, URN: one.URN, Type: one.Type, ID: one.ID, PendingDelete: one.PendingDelete, Detail: detail}
		}
		if i := slices.IndexFunc(runs, func(run lease.Run) bool { return run.Renewed && slices.Contains(runsAtWork(one.record), run.ID) }); i >= 0 {
			become(report.Changing, "a live run has reserved it: "+runs[i].Runner.String())
		} else if now, err := a.stack.ReadRecord(ctx, one.record.URN); err != nil {
			become(report.Unknown, err.Error())
		} else if now == nil || now.WriteID != one.record.WriteID {
			become(report.Changing, "a run wrote its record during the audit")
		}
	})
	return nil
}

// runsAtWork returns the IDs of the runs that have begun to change a record's object or are about to delete, replace or
// rename it, and have recorded no result. They may have died since.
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

// doubtEmptyAccounts adds a warning to a provider's objects if there are several and all are gone. That is also what
// credentials for the wrong account or region look like.
func doubtEmptyAccounts(found []*audited) {
	byProvider := map[string][]*audited{}
	for _, one := range found {
		if one.state != nil {
			byProvider[one.state.Provider] = append(byProvider[one.state.Provider], one)
		}
	}
	for _, all := range byProvider {
		if len(all) < provider.SuspiciouslyManyGone || slices.ContainsFunc(all, func(one *audited) bool { return one.State != report.Gone }) {
			continue
		}
		for _, one := range all {
			one.Detail = "so is every other object of its provider's; first check that the credentials are for the right account and region"
		}
	}
}
