package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/props"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Status tells what the store knows of a stack. It decrypts nothing, and writes nothing.
func (s *Session) Status(ctx context.Context, name records.Stack) (report.Status, error) {
	o, err := s.openToInspect(ctx, name)
	if err != nil {
		return report.Status{}, err
	}
	unreadableID := s.loadStoreID(ctx)
	stack := report.Stack{Name: name.String(), StoreID: s.storeID(), KeptBy: report.KeptByPlunge, Problems: []report.Problem{}}
	hold, unreadableHold := lease.ReadHold(ctx, s.backend.Records(), name)
	if hold != nil {
		stack.Hold = &report.Hold{Reason: hold.Reason, By: hold.Runner, Since: hold.Since, Command: name.UnholdCommand()}
	}
	_, broken := o.snapshot()
	for _, err := range []error{o.checkOurs(), o.checkRecordsAreHere(ctx), broken, unreadableHold, unreadableID} {
		if err != nil {
			stack.Problems = append(stack.Problems, problemOf(err))
		}
	}
	if stack.Runs, err = s.runsOf(ctx, name); err != nil {
		return report.Status{}, err
	}
	var resources []report.Resource
	if o.keptByStock() {
		stack.KeptBy = report.KeptByStock
		for urn, now := range byURN(o.checkpoint.Snapshot) {
			resources = append(resources, describeRecord(&records.Record{URN: urn, States: now.States, Pending: now.Pending}, nil))
		}
		return report.NewStatus(stack, resources), nil
	}
	for _, record := range standing(o.ledger.Claimed()) {
		if r := describeRecord(record, stack.Runs); len(record.States)+len(r.PendingOperations) > 0 || r.HeldBy != "" {
			r.Owner, r.Why = o.ownerOf(record)
			r.NoStoreMarker = r.Owner == report.OwnedByMarker && lacksStoreMarker(record.States[0])
			resources = append(resources, r)
		}
	}
	return report.NewStatus(stack, resources), nil
}

// openToInspect reads a stack in whatever state it is.
func (s *Session) openToInspect(ctx context.Context, name records.Stack) (*openStack, error) {
	if err := name.Check(); err != nil {
		return nil, err
	}
	h, err := s.readHeader(ctx, name)
	if errors.Is(err, ErrNotFound) {
		return nil, errors.New("there is no stack " + name.String() + " in this store; `plunge status --all` lists those that there are")
	}
	if err != nil {
		return nil, err
	}
	return s.openAs(ctx, h)
}

// Overview sums up each stack that the session may see. One that cannot be read does not hide the others.
func (s *Session) Overview(ctx context.Context) (report.Overview, error) {
	names, err := s.backend.Stacks(ctx, "")
	if err != nil {
		return report.Overview{}, err
	}
	names = slices.DeleteFunc(names, func(name records.Stack) bool { return !s.overseer.Serves(name) })
	stacks := make([]report.Stack, len(names))
	var group errgroup.Group
	group.SetLimit(stacksAtOnce)
	for i, name := range names {
		group.Go(func() error {
			status, err := s.Status(ctx, name)
			if stacks[i] = status.Stack; err != nil {
				stacks[i] = report.Stack{Name: name.String(), Runs: []report.Run{}, Problems: []report.Problem{problemOf(err)}}
			}
			return ctx.Err()
		})
	}
	return report.Overview{Stacks: stacks}, group.Wait()
}

func (s *Session) runsOf(ctx context.Context, name records.Stack) ([]report.Run, error) {
	ids, err := lease.Leased(ctx, s.backend.Records(), name)
	if err != nil {
		return nil, err
	}
	watched, err := lease.Watch(ctx, s.backend.Records(), name, ids, lease.Glance)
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

// standing leaves out the old record of each rename that has reached its new one.
func standing(all []*records.Record) []*records.Record {
	holdsState := map[resource.URN]bool{}
	for _, record := range all {
		holdsState[record.URN] = len(record.States) > 0
	}
	return slices.DeleteFunc(all, func(record *records.Record) bool { return holdsState[record.MovedTo] })
}

// describeRecord tells all but the owner. runs are those that have a lease.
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

func lastChange(record *records.Record, state *records.State) *report.Change {
	at := cmp.Or(state.Modified, state.Created)
	if at == nil {
		return nil
	}
	change := &report.Change{Time: *at}
	// The claim is that of the record's last writer, which may have changed only a dependency or an option.
	if record.Claim != nil && len(record.Pending) == 0 && !record.Claim.Runner.Started.After(*at) {
		change.By = &record.Claim.Runner
	}
	return change
}

// ownerOf goes by the record's ownership, and by the markers that its provider last saw.
func (o *openStack) ownerOf(record *records.Record) (report.Owner, string) {
	ownership := record.Ownership
	if len(record.States) == 0 {
		return report.NoObject, "no object is recorded yet"
	}
	state := record.States[0]
	if !state.Manages() {
		return report.NoObject, ownership.Why
	}
	mayTakeMarkers := ownership.Unchecked && ownership.Why != whyRecordOwned && ownership.Why != whyNoFamily
	if !markers.InFamily(state.Type) || ownership.By == records.ByRecord && !mayTakeMarkers {
		return report.OwnedByRecord, ownership.Why
	}
	object := o.claimTo(*ownership, record.URN)
	var secret bool
	object.Markers, secret = storedMarkers(state.Type, state.Outputs)
	verdict := deletevet.Judge(object)
	switch {
	case verdict.Action == deletevet.Delete:
		return report.OwnedByMarker, verdict.Why
	case ownership.By == records.ByRecord:
		return report.NotYetMarked, ownership.Why
	case secret:
		return report.OwnedByMarker, ownership.Why
	}
	return report.NotYetMarked, "when last read, " + verdict.Why
}

// storedMarkers finds the markers in a state's inputs or outputs, with no key. secret is set if they may be in ciphertext.
func storedMarkers(resourceType tokens.Type, stored map[string]any) (tags markers.Tags, secret bool) {
	family := markers.FamilyOf(resourceType)
	// What was read from JSON converts.
	properties, _ := structpb.NewStruct(tagProperties(family, stored))
	markers.Reveal(properties)
	_, tags = family.Find(properties)
	return tags, tags.Stack() == "" && props.HasSecret(structpb.NewStructValue(properties))
}

// lacksStoreMarker reports whether a marked object is known to name no store.
func lacksStoreMarker(state *records.State) bool {
	tags, secret := storedMarkers(state.Type, state.Outputs)
	if secret {
		tags, _ = storedMarkers(state.Type, state.Inputs)
	}
	return tags.Stack() != "" && tags.Store() == ""
}
