package stackops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"google.golang.org/protobuf/proto"

	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/guards"
	"github.com/plunge-iac/plunge/internal/lease"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/internal/sameobject"
	"github.com/plunge-iac/plunge/internal/stacks"
	"github.com/plunge-iac/plunge/internal/transfer"
	"github.com/plunge-iac/plunge/records"
)

// This file is the part of `plunge move` that moves the records. Package liveops has the part that changes the markers.
//
// No store can write to two stacks at once. So the records are first copied, and then removed from the source. For as long as
// both stacks may have them, a `handover` record in each keeps every other command off it, also after a kill. That of the
// source is written first and removed last, and lists the resources, so that a second try takes the same ones.

// ResourceMove is a move of resources between two stacks, worked out on the records as they were read.
type ResourceMove struct {
	// Destination has the new records staged.
	Destination *stacks.Stack
	// Report has all but the markers.
	Report report.Move

	request protocol.MoveRequest
	source  *stacks.Stack
	// fence is the `handover` record's move.
	fence     stacks.Move
	selection transfer.Selection
	plan      transfer.Plan
}

// PlanMove works out a move of resources. It writes nothing.
func PlanMove(ctx context.Context, store *stacks.Store, request protocol.MoveRequest) (*ResourceMove, error) {
	m, err := openForMove(ctx, store, request)
	if err != nil {
		return nil, err
	}
	for _, name := range []records.Stack{request.From, request.To} {
		hold, err := lease.ReadHold(ctx, store.Backend.Records(), name)
		if err != nil {
			return nil, err
		}
		if hold != nil && !request.IsStateMove && !hold.IsFor(store.Settings.DuringHold) {
			return nil, lease.RefuseForHold(name, hold)
		}
	}
	if err := m.work(ctx); m.hasToBeCalledOff(err) {
		m.Report = report.Move{From: m.Report.From, To: m.Report.To, Finishes: true}
		return m, nil
	} else if err != nil {
		return nil, err
	}
	copies, err := m.copies(ctx)
	if err != nil {
		return nil, err
	}
	m.stageCopies(copies)
	return m, nil
}

func openForMove(ctx context.Context, store *stacks.Store, request protocol.MoveRequest) (_ *ResourceMove, err error) {
	if err := checkMoveRequest(request); err != nil {
		return nil, err
	}
	open := func(name records.Stack) (*stacks.Stack, error) {
		stack, err := store.Open(ctx, name)
		if errors.Is(err, stacks.ErrNotFound) {
			return nil, fmt.Errorf("there is no stack %s in this store; `plunge stack ls --all` lists those that there are, and `plunge stack init` makes one", name)
		}
		return stack, err
	}
	m := &ResourceMove{request: request, fence: stacks.MovingResources(request)}
	if m.source, err = open(request.From); err != nil {
		return nil, err
	}
	m.Destination, err = open(request.To)
	return m, err
}

func checkMoveRequest(request protocol.MoveRequest) error {
	switch {
	case request.From == request.To:
		return fmt.Errorf("the resources are in stack %s already; name another stack to move them to", request.From)
	case len(request.URNs) == 0:
		return errors.New("give the URN of each resource to move; `plunge stack --show-urns` lists them")
	case request.IncludeParents && request.Parent != "":
		return errors.New("--include-parents and --parent cannot be used together")
	case request.Parent != "" && !request.Parent.IsValid():
		return fmt.Errorf("--parent is %q, which is not a URN; `plunge stack --show-urns` lists them", request.Parent)
	}
	return cmp.Or(request.From.Check(), request.To.Check())
}

// isFenced reports whether a stack has the `handover` record of this very move.
func (m *ResourceMove) isFenced(stack *stacks.Stack) bool {
	unfinished := stack.UnfinishedMove()
	return unfinished != nil && unfinished.Command == m.fence.Command
}

// hasToBeCalledOff reports whether a move that was cut short is now refused, and is not half done. That happens if a stack has changed
// before its `handover` record was written, and neither stack must stay closed for a move that cannot be finished.
func (m *ResourceMove) hasToBeCalledOff(err error) bool {
	if !refusal.Is(err, refusal.MoveRefused) || !m.Report.Finishes {
		return false
	}
	hasRemoved := m.isFenced(m.source) && len(m.selection.Missing) > 0
	moving := slices.DeleteFunc(m.source.StoredStates(), func(state *records.State) bool { return !m.selection.Moving[state.URN] })
	return !hasRemoved && (!m.isFenced(m.Destination) || !holdsCopyOfAnObject(m.Destination, moving))
}

// holdsCopyOfAnObject reports whether a stack has the copy of one of the originals that has an object. A move must not be
// called off then, since two open stacks could each delete that object.
func holdsCopyOfAnObject(stack *stacks.Stack, originals []*records.State) bool {
	byID := sameobject.NewIndex(stack.StoredStates())
	return slices.ContainsFunc(originals, func(original *records.State) bool {
		return original.Manages() && transfer.HasCopy(byID[original.CanonicalID()], original)
	})
}

// callOff opens the stacks that the move has closed. The source comes last, as when a move is finished.
func (m *ResourceMove) callOff(ctx context.Context) error {
	for _, stack := range []*stacks.Stack{m.Destination, m.source} {
		if !m.isFenced(stack) {
			continue
		}
		if err := stack.RemoveRecords(ctx, records.KindHandover); err != nil {
			return err
		}
	}
	m.source.Store.Report.Warn("the move that was cut short has been called off. No object is in both stacks, so %s and %s can be used again.",
		m.request.From, m.request.To)
	return nil
}

// work sets the selection, the plan and the report, or refuses the move.
func (m *ResourceMove) work(ctx context.Context) error {
	var snapshots [2]*records.Snapshot
	for i, stack := range []*stacks.Stack{m.source, m.Destination} {
		var err error
		if !m.isFenced(stack) {
			err = stack.CheckOurs()
		}
		if err == nil {
			snapshots[i], err = stack.Snapshot()
		}
		if err != nil {
			return err
		}
	}
	source := transfer.Stack{Name: m.request.From, States: snapshots[0].Resources}
	destination := transfer.Stack{Name: m.request.To, States: snapshots[1].Resources}
	m.Report = report.Move{From: source.Name.String(), To: destination.Name.String(), Finishes: m.isFenced(m.source) || m.isFenced(m.Destination)}
	if m.isFenced(m.source) {
		m.selection = transfer.Select(source, m.source.UnfinishedMove().Resources, false)
	} else {
		m.selection = transfer.Select(source, m.request.URNs, m.request.IncludeParents)
		m.Report.NotInSource = m.selection.Missing
		if err := m.checkSelection(destination, snapshots[0].Snippets); err != nil {
			return err
		}
		leaving := slices.DeleteFunc(slices.Clone(source.States), func(state *records.State) bool { return !m.selection.Moving[state.URN] })
		// The object of such a create can have the ID of the state that moves, and the source would never take it for its own.
		isOfMovingResource := func(create records.Operation) bool {
			return m.selection.Moving[create.Resource.URN] && isFoundByMarkers(create)
		}
		if err := cmp.Or(checkNoOpenCreates(m.source, "move", isOfMovingResource),
			checkNoRing(m.source, leaving, transfer.Refuse(source.Name, destination.Name))); err != nil {
			return err
		}
		if err := m.source.CheckProtection(ctx, func(p guards.Protected) error { return p.CheckMovesOut(source.States, leaving) }); err != nil {
			return err
		}
	}
	var keyErr, err error
	m.plan, err = transfer.Make(transfer.Request{
		Source: source, Destination: destination, Moving: m.selection.Moving, Parent: m.request.Parent, Resumes: m.isFenced(m.Destination),
		SameConfiguration: func(provider, other *records.State) bool {
			keys := m.Destination.Keys
			if recorded.StackOf(other.URN) == source.Name {
				keys = m.source.Keys
			}
			ours, oursErr := m.source.Keys.Plain(provider.Inputs)
			theirs, theirsErr := keys.Plain(other.Inputs)
			keyErr = cmp.Or(keyErr, oursErr, theirsErr)
			return proto.Equal(ours, theirs)
		},
	})
	if keyErr != nil {
		return m.refuseKeys(keyErr)
	}
	m.Report.MoveChanges = m.plan.MoveChanges
	return cmp.Or(err, m.checkURNsAreFree())
}

// checkSelection refuses a URN that names nothing to move, and a resource that the source would not wholly let go of.
func (m *ResourceMove) checkSelection(destination transfer.Stack, snippets []records.Snippet) error {
	refused := transfer.Refuse(m.request.From, m.request.To)
	about := func(urn resource.URN, cause, fix string) { refused.About(string(urn), "cause", cause, "fix", fix) }
	moving := m.selection.Moving
	for _, urn := range m.selection.Missing {
		hasMoved := urn.IsValid() && recorded.StackOf(urn) == m.request.From && transfer.Counterpart(destination, urn) != ""
		if !hasMoved && (!m.request.IsStateMove || len(moving) == 0) {
			about(urn, "the source has no such resource", "give one of the URNs in: "+m.source.Advice().Command("stack --show-urns"))
		}
	}
	for _, key := range m.source.Ledger.Keys(records.KindResource) {
		record := m.source.Ledger.Stored(key)
		switch has := func(is func(*records.State) bool) bool { return slices.ContainsFunc(record.States, is) }; {
		case record.MovedTo != "" && (moving[record.URN] || moving[record.MovedTo]):
			about(record.URN, "a run ended while it was renaming the resource", "let an update finish that: "+m.source.Advice().Command("up"))
		case has((*records.State).IsProvider) && slices.Contains(m.request.URNs, record.URN):
			about(record.URN, "it is a provider", "leave it out; a provider is copied with the resources that use it")
		case moving[record.URN] && has(func(state *records.State) bool { return state.SnippetID != "" }):
			about(record.URN, "a snippet in the source's state makes it, and would make it again", "put the resource in the program first")
		}
	}
	for _, snippet := range snippets {
		for _, urn := range snippet.References {
			if moving[resource.URN(urn)] {
				about(resource.URN(urn), "the snippet "+snippet.Name+" in the source's state refers to it", "put that snippet's resource in the program first")
			}
		}
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused
}

// checkURNsAreFree refuses to write over a record that the destination's state does not show, such as that of an interrupted create.
func (m *ResourceMove) checkURNsAreFree() error {
	for _, state := range m.plan.Added {
		if m.Destination.Record(state.URN) != nil {
			return transfer.Refuse(m.request.From, m.request.To).
				About(string(state.URN), "cause", "a run of the destination ended while it was creating or renaming a resource of this URN").
				WithFix("Let an update finish that first: %s", advice.CommandOn(m.request.To, "up"))
		}
	}
	return nil
}

func (m *ResourceMove) refuseKeys(err error) error {
	return refusal.New(refusal.SecretsMismatch, "the resources have secrets, and the move needs the keys of both %s and %s", m.request.From, m.request.To).
		About(m.request.To.Key(records.KindSecrets, ""), "cause", err.Error()).
		WithFix("Run the command with access to both keys. For two passphrases, run it in a terminal with no\n" +
			"PULUMI_CONFIG_PASSPHRASE set, so that it can ask for each.")
}

// Arrivals returns the destination's URNs of the resources that move.
func (m *ResourceMove) Arrivals() map[resource.URN]bool {
	arrivals := map[resource.URN]bool{}
	for _, moved := range m.Report.Resources {
		arrivals[moved.NewURN] = true
	}
	return arrivals
}

// Apply moves the records. It takes both stacks for itself and works the move out again, and refuses if that is no longer
// the move that was planned.
func (m *ResourceMove) Apply(ctx context.Context) (err error) {
	if len(m.Report.Resources) == 0 && !m.Report.Finishes {
		return nil
	}
	store := m.source.Store
	now, err := openForMove(ctx, store, m.request)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	kind := "move"
	if m.request.IsStateMove {
		kind = "state move"
	}
	now.source.Entry.Description.Message, now.Destination.Entry.Description.Message = "to "+m.Report.To, "from "+m.Report.From
	now.source.Entry.Description.MovedTo = &m.request.To
	defer now.source.Change(ctx, kind)(&err)
	defer now.Destination.Change(ctx, kind)(&err)
	for _, stack := range []*stacks.Stack{now.source, now.Destination} {
		if err := now.take(ctx, stack); err != nil {
			return err
		}
	}
	if err := now.work(ctx); now.hasToBeCalledOff(err) {
		return cmp.Or(now.callOff(ctx), err)
	} else if err != nil {
		return err
	}
	if !reflect.DeepEqual(now.Report, m.Report) {
		return refusal.New(refusal.RecordConflict, "stack %s or %s has changed since the move was shown", m.request.From, m.request.To).
			WithFix("Run the command again.")
	}
	return now.write(ctx)
}

// take gives this command one of the two stacks to itself.
func (m *ResourceMove) take(ctx context.Context, stack *stacks.Stack) error {
	if !m.request.IsStateMove {
		stack.Ledger.RespectHoldExcept(stack.Store.Settings.DuringHold)
	}
	// TakeExclusive refuses a stack that is in the middle of any move, even of this one.
	if m.isFenced(stack) {
		return stack.TakeRecords(ctx)
	}
	return stack.TakeExclusive(ctx)
}
