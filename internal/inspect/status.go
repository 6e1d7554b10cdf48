package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Status carries out `plunge status`: it reports what the store knows of a stack, its runs and its resources. What
// would make another command refuse the stack, such as an unfinished move or a missing reference, is listed as a
// problem. It decrypts nothing, and writes nothing.
func (c *Inspector) Status(ctx context.Context, name records.Stack) (report.Status, error) {
	stack, err := c.store.OpenToInspect(ctx, name)
	if err != nil {
		return report.Status{}, err
	}
	unreadableID := c.store.LoadID(ctx)
	summary := report.Stack{Name: name.String(), StoreID: c.store.ID(), KeptBy: report.KeptByPlunge, Problems: []report.Problem{}}
	hold, unreadableHold := lease.ReadHold(ctx, c.store.Backend.Records(), name)
	if hold != nil {
		summary.Hold = &report.Hold{Reason: hold.Reason, By: hold.Runner, Since: hold.Since, Command: name.UnholdCommand()}
	}
	protected, _, unreadableRules := c.store.ReadProtection(ctx, name)
	summary.Protection = protected.Rules
	_, broken := stack.Snapshot()
	for _, err := range []error{stack.CheckOurs(), stack.CheckRecordsAreHere(ctx), broken, unreadableHold, unreadableRules, unreadableID} {
		if err != nil {
			summary.Problems = append(summary.Problems, problemOf(err))
		}
	}
	if summary.Runs, err = c.runsOf(ctx, name); err != nil {
		return report.Status{}, err
	}
	var resources []report.Resource
	if stack.KeptByStock() {
		summary.KeptBy = report.KeptByStock
		for urn, now := range journal.ByURN(stack.Checkpoint.Snapshot) {
			resources = append(resources, describeRecord(&records.Record{URN: urn, States: now.States, Pending: now.Pending}, nil))
		}
		return report.NewStatus(summary, resources), nil
	}
	for _, record := range recorded.WithoutRenamed(stack.Ledger.ResourcesWithClaims()) {
		if r := describeRecord(record, summary.Runs); len(record.States)+len(r.PendingOperations) > 0 || r.HeldBy != "" {
			r.Owner, r.Why = ownerOf(stack, record)
			r.NoStoreMarker = r.Owner == report.OwnedByMarker && lacksStoreMarker(record.States[0])
			r.MarkedForFormerStack = r.Owner == report.OwnedByMarker && namesOtherStack(record.States[0], name)
			r.Unfindable = whyNotFindable(r)
			resources = append(resources, r)
		}
	}
	return report.NewStatus(summary, resources), nil
}

// Overview carries out `plunge status --all`: it sums up each stack that this command may read. A stack that cannot be
// read is listed with that as its problem.
func (c *Inspector) Overview(ctx context.Context) (report.Overview, error) {
	names, err := c.store.List(ctx, "")
	if err != nil {
		return report.Overview{}, err
	}
	summaries := make([]report.Stack, len(names))
	var group errgroup.Group
	group.SetLimit(stacksAtOnce)
	for i, name := range names {
		group.Go(func() error {
			status, err := c.Status(ctx, name)
			if summaries[i] = status.Stack; err != nil {
				summaries[i] = report.Stack{Name: name.String(), Runs: []report.Run{}, Problems: []report.Problem{problemOf(err)}}
			}
			return ctx.Err()
		})
	}
	return report.Overview{Stacks: summaries}, group.Wait()
}

// runsOf returns the runs that have a lease on a stack. It may take a few seconds, since it watches whether each lease
// is renewed, to tell a live run from a dead one.
func (c *Inspector) runsOf(ctx context.Context, name records.Stack) ([]report.Run, error) {
	ids, err := lease.RunIDs(ctx, c.store.Backend.Records(), name)
	if err != nil {
		return nil, err
	}
	watched, err := lease.Watch(ctx, c.store.Backend.Records(), name, ids, lease.Glance)
	runs := []report.Run{}
	for _, run := range watched {
		runs = append(runs, report.Run{ID: run.ID, By: run.Runner, Live: run.Renewed, Exclusive: run.Exclusive, Holds: []resource.URN{}})
	}
	return runs, err
}

func problemOf(err error) report.Problem {
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		return report.Problem{Cause: err.Error()}
	}
	problem := report.Problem{Name: string(refused.Name), Cause: refused.Cause, Fix: refused.Fix}
	for _, item := range refused.Items {
		parts := []string{item.Subject}
		for _, fact := range item.Facts {
			parts = append(parts, fact.Label+": "+fact.Value)
		}
		problem.Details = append(problem.Details, strings.Join(parts, "; "))
	}
	return problem
}

// describeRecord returns a resource's entry in the status, without its owner, which [ownerOf] works out. runs are those
// that have a lease. A claim or an operation stays in a record after its run has ended, so only these runs are named.
func describeRecord(record *records.Record, runs []report.Run) report.Resource {
	leased := func(id string) string {
		if slices.ContainsFunc(runs, func(run report.Run) bool { return run.ID == id }) {
			return id
		}
		return ""
	}
	r := report.Resource{URN: record.URN, Type: string(record.URN.Type()), Name: record.URN.Name(), Owner: report.NoObject}
	if record.Claim != nil {
		r.HeldBy = leased(record.Claim.Run)
	}
	if record.Ownership != nil && record.Ownership.Autoname != nil {
		r.NamedBy = record.Ownership.Autoname.By
	}
	for _, operation := range record.Pending {
		r.Parent = operation.Resource.Parent
		r.PendingOperations = append(r.PendingOperations, report.Operation{Type: string(operation.Type), Run: leased(operation.Run)})
	}
	for i, state := range record.States {
		if i == 0 {
			r.Parent, r.LastChange = state.Parent, lastChange(record, state)
		}
		if state.Delete {
			r.PendingDeletes = append(r.PendingDeletes, state.ID)
		} else {
			r.ID = state.ID
		}
	}
	return r
}

// lastChange returns when a resource was last modified or else created and, if that is known, by whom. It is nil if the
// state has neither time.
func lastChange(record *records.Record, state *records.State) *report.Change {
	at := cmp.Or(state.Modified, state.Created)
	if at == nil {
		return nil
	}
	change := &report.Change{Time: *at}
	// The claim names the record's last writer, which need not be the run that changed the object. It is not if it
	// started after that change, as when it changed only a dependency or an option, and may not be if an operation is
	// pending.
	if record.Claim != nil && len(record.Pending) == 0 && !record.Claim.Runner.Started.After(*at) {
		change.By = &record.Claim.Runner
	}
	return change
}

// ownerOf says how plunge knows that a resource's object is the stack's to delete, and gives the reason in words: by
// its markers, by its record alone, or not yet because it should have markers and lacks them. It cannot read the
// object, so it goes by the record's ownership and by the markers in the stored outputs.
func ownerOf(stack *stacks.Stack, record *records.Record) (report.Owner, string) {
	ownership := record.Ownership
	if len(record.States) == 0 {
		return report.NoObject, "no object is recorded yet"
	}
	state := record.States[0]
	if !state.Manages() {
		return report.NoObject, ownership.Why
	}
	reason := owners.ReasonOf(*ownership)
	// An unchecked object was taken as owned by its record without a look at whether its type takes markers. It may still
	// need them, unless the user or its provider rules that out.
	mayTakeMarkers := ownership.Unchecked && reason != owners.ListedByUser && reason != owners.ProviderNotMarked
	if !markers.InFamily(state.Type) || ownership.By == records.ByRecord && !mayTakeMarkers {
		return report.OwnedByRecord, ownership.Why
	}
	object := stack.Owners().Expect(*ownership, record.URN)
	var secret bool
	object.Markers, secret = recorded.Markers(state.Type, state.Outputs)
	// The object counts as marked if these markers would let plunge delete it.
	verdict := deletevet.Judge(object)
	switch {
	case verdict.Action == deletevet.Delete:
		return report.OwnedByMarker, verdict.Why
	case ownership.By == records.ByRecord:
		return report.NotYetMarked, ownership.Why
	case secret:
		// The markers are encrypted and cannot be judged, so the record's word that it has them stands.
		return report.OwnedByMarker, ownership.Why
	}
	return report.NotYetMarked, "when last read, " + verdict.Why
}

// namesOtherStack reports whether the markers in an object's outputs are known to name another stack than this one.
func namesOtherStack(state *records.State, stack records.Stack) bool {
	tags, _ := recorded.Markers(state.Type, state.Outputs)
	return tags.Stack() != "" && !tags.OfStack(stack.String())
}

// lacksStoreMarker reports whether an object's markers are known to name a stack but no store. If the markers in its
// outputs are encrypted, it goes by its inputs.
func lacksStoreMarker(state *records.State) bool {
	tags, secret := recorded.Markers(state.Type, state.Outputs)
	if secret {
		tags, _ = recorded.Markers(state.Type, state.Inputs)
	}
	return tags.Stack() != "" && tags.Store() == ""
}

// whyNotFindable says why a resource's object could not be found again if its record were lost. It returns "" if it could, or if there is no object.
func whyNotFindable(r report.Resource) string {
	if r.Owner == report.NoObject {
		return ""
	}
	return listers.TypeOfToken(r.Type).WhyNotFindable(r.Owner == report.OwnedByMarker, r.NamedBy == records.NamedByProvider)
}
