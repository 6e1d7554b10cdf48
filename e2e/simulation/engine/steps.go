package engine

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/status"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

// This file carries out steps. Each is announced in the journal, calls its provider, and has its result sent.

// step changes one resource from old to next. A create has no old state and a delete no next one. An OpSame with no old state is a create
// that a targeted run leaves out.
type step struct {
	op        apitype.OpType
	old, next *slot
	diff      *rpc.DiffResponse
	// isFirst is set for a delete that comes before the create of its replacement.
	isFirst bool
	// isUntargeted is set if the step only keeps an old state. after are the chains that it has to wait for.
	isUntargeted bool
	after        []*chain
}

func (s step) subject() *slot { return cmp.Or(s.next, s.old) }

// chain is the steps for one resource, which are taken in order.
type chain struct {
	steps []step
	// deleted is closed once the chain has no delete left to take, and hasDeleted is then set if they have all succeeded.
	deleted    chan struct{}
	hasDeleted bool
	done       chan struct{}
}

func (c *chain) awaitDeletes() bool {
	<-c.deleted
	return c.hasDeleted
}

// newChain needs the turn.
func (e *Engine) newChain(steps []step) *chain {
	c := &chain{steps: steps, deleted: make(chan struct{}), done: make(chan struct{})}
	for _, s := range steps {
		if s.next != nil {
			e.planned[s.next.URN] = c
		} else {
			s.old.condemnedBy = c
		}
		if s.old != nil {
			e.planned[s.old.URN] = c
		}
	}
	return c
}

func (e *Engine) carryOut(c *chain) {
	defer close(c.done)
	deletes := slices.IndexFunc(c.steps, func(s step) bool { return s.next != nil })
	if deletes < 0 {
		deletes = len(c.steps)
	}
	c.hasDeleted = e.takeAll(c.steps[:deletes])
	close(c.deleted)
	if c.hasDeleted {
		e.takeAll(c.steps[deletes:])
	} else if deletes < len(c.steps) {
		e.hang()
	}
}

// takeAll takes steps in order, until one fails or the command is stopped. It reports whether it has taken them all.
func (e *Engine) takeAll(steps []step) bool {
	for _, s := range steps {
		for _, earlier := range s.after {
			<-earlier.done
		}
		if e.isStopped() {
			return false
		}
		err := e.take(s)
		if err == nil {
			continue
		}
		e.locked(func() { e.failedSteps, e.skipped[s.subject().URN] = append(e.failedSteps, s), true })
		if e.noteFailure(err); !e.options.ContinuesOnError {
			e.stop(err)
		}
		return false
	}
	return true
}

var pendingAs = map[apitype.OpType]apitype.OperationType{
	apitype.OpCreate: apitype.OperationTypeCreating, apitype.OpCreateReplacement: apitype.OperationTypeCreating,
	apitype.OpUpdate: apitype.OperationTypeUpdating, apitype.OpRead: apitype.OperationTypeReading, apitype.OpImport: "importing",
	apitype.OpDelete: apitype.OperationTypeDeleting, apitype.OpDeleteReplaced: apitype.OperationTypeDeleting,
	apitype.OpReadDiscard: apitype.OperationTypeDeleting,
}

func (e *Engine) take(s step) error {
	e.announce(s)
	operation := e.newOperation()
	begin := &journal.Entry{JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindBegin, OperationID: operation}}
	if kind := pendingAs[s.op]; kind != "" && !e.options.IsPreview {
		begin.Operation = &records.Operation{Type: kind, Resource: e.encrypted(s.subject())}
	}
	if err := e.send(begin, s.op != apitype.OpSame); err != nil {
		return err
	}
	wasDeleted := s.old != nil && e.view(s.old).PendingReplacement
	err := e.apply(s)
	result := &journal.Entry{JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindSuccess, OperationID: operation}}
	if s.next != nil && (s.op != apitype.OpSame || s.old != nil) && !e.options.IsPreview {
		result.State = e.encrypted(s.next)
	}
	switch {
	case err != nil && (s.next == nil || len(s.next.InitErrors) == 0):
		result.Kind = apitype.JournalEntryKindFailure
	case s.old == nil:
	case s.isFirst:
		result.PendingReplacementOld = s.old.index
	case s.op == apitype.OpCreateReplacement && !wasDeleted:
		result.DeleteOld = s.old.index
	default:
		result.RemoveOld, result.RemoveNew = s.old.index, s.old.operation
	}
	if err == nil && s.next != nil && (s.op != apitype.OpSame || s.old != nil) {
		e.locked(func() { s.next.operation, e.news[s.next.URN] = &operation, s.next })
	}
	return cmp.Or(e.send(result, s.op != apitype.OpSame || s.old != nil && mustWrite(e.view(s.old), e.view(s.next))), err)
}

// mustWrite reports whether the engine waits until an unchanged resource's state is stored.
func mustWrite(old, next *records.State) bool {
	return old.URN != next.URN || old.Provider != next.Provider || old.Parent != next.Parent || old.RetainOnDelete != next.RetainOnDelete ||
		!sameProperties(old.Inputs, next.Inputs) || !slices.Equal(old.Dependencies, next.Dependencies) ||
		!maps.EqualFunc(old.PropertyDependencies, next.PropertyDependencies, slices.Equal)
}

// send puts an entry in the journal, if the command has one. It returns the reply if it is to wait for that.
func (e *Engine) send(entry *journal.Entry, waits bool) error {
	if e.options.IsPreview {
		return nil
	}
	if sent := e.journal.add(entry); waits {
		return sent.await()
	}
	return nil
}

func (e *Engine) newOperation() int64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.operations++
	return e.operations
}

// announce sends a step's event, unless the step is a default provider's, or only keeps a state that is not among the targets.
func (e *Engine) announce(s step) {
	if subject := e.view(s.subject()); s.isUntargeted || subject.IsProvider() && subject.URN.Name() == "default" {
		return
	}
	metadata := apitype.StepEventMetadata{Op: s.op, URN: string(e.view(s.subject()).URN), Keys: s.diff.GetReplaces(), Diffs: s.diff.GetDiffs()}
	if s.old != nil {
		old := e.view(s.old)
		metadata.Old = &apitype.StepEventStateMetadata{URN: string(old.URN), ID: string(old.ID)}
	}
	if s.next != nil {
		metadata.New = &apitype.StepEventStateMetadata{Custom: s.next.Custom, Provider: s.next.Provider, Parent: string(s.next.Parent), Inputs: s.next.Inputs}
	}
	event := apitype.EngineEvent{ResourcePreEvent: &apitype.ResourcePreEvent{Metadata: metadata}}
	e.locked(func() {
		e.events++
		event.Sequence = e.events
	})
	e.host.Event(event)
}

// apply makes a step's provider call, and changes its states.
func (e *Engine) apply(s step) error {
	if s.next == nil {
		return e.applyDelete(s)
	}
	next, old := e.view(s.next), &records.State{}
	if s.old != nil {
		old = e.view(s.old)
	}
	isCreate := s.op == apitype.OpCreate || s.op == apitype.OpCreateReplacement
	if !isCreate && !next.External {
		next.ID = old.ID
	}
	var err error
	switch {
	case s.op == apitype.OpSame:
		if next.Outputs = old.Outputs; next.IsProvider() && !s.isUntargeted {
			err = e.configure(next)
		}
	case next.IsProvider():
		if isCreate && e.options.IsPreview {
			next.ID = Unknown
		} else if isCreate {
			next.ID = e.host.NewProviderID(next.URN)
		}
		next.Outputs, err = next.Inputs, e.configure(next)
	case next.Custom:
		err = e.call(s.op, old, next)
	}
	if err != nil && len(next.InitErrors) == 0 {
		return err
	}
	if now := e.host.Now(); isCreate || s.op == apitype.OpImport {
		next.Created, next.Modified = &now, &now
	} else if s.op == apitype.OpUpdate {
		next.Modified = &now
	}
	e.locked(func() {
		if s.next.State = next; s.op == apitype.OpCreateReplacement && !old.PendingReplacement {
			s.old.Delete = true
		}
	})
	return err
}

// call has a resource's provider create, read or update its object, and puts the answer in next.
func (e *Engine) call(op apitype.OpType, old, next *records.State) error {
	provider, err := e.provider(next.Provider)
	if err != nil {
		return err
	}
	urn, inputs := string(next.URN), ForProvider(next.Inputs)
	switch op {
	case apitype.OpUpdate:
		updated, err := provider.Update(&rpc.UpdateRequest{
			Urn: urn, Id: string(old.ID), Olds: ForProvider(old.Outputs), OldInputs: ForProvider(old.Inputs), News: inputs,
			IgnoreChanges: next.IgnoreChanges, Preview: e.options.IsPreview,
		})
		next.Outputs = fromProvider(updated.GetProperties(), next.Inputs)
		return err
	case apitype.OpRead, apitype.OpImport:
		return e.read(provider, next)
	}
	created, err := provider.Create(&rpc.CreateRequest{Urn: urn, Properties: inputs, Preview: e.options.IsPreview})
	for _, detail := range status.Convert(err).Details() {
		if partial, ok := detail.(*rpc.ErrorResourceInitFailed); ok {
			created, next.InitErrors = &rpc.CreateResponse{Id: partial.Id, Properties: partial.Properties}, partial.Reasons
		}
	}
	next.ID, next.Outputs = resource.ID(created.GetId()), fromProvider(created.GetProperties(), next.Inputs)
	return err
}

// read reads the object of a `get` or an import. A preview does not read one that depends on a resource which is yet to be created.
func (e *Engine) read(provider Provider, next *records.State) error {
	id, isEarly := cmp.Or(next.ImportID, next.ID), false
	e.locked(func() {
		isEarly = next.External && slices.ContainsFunc(next.Dependencies, func(urn resource.URN) bool { return e.news[urn] != nil && isGone(e.news[urn].State) })
	})
	if id == Unknown || isEarly && e.options.IsPreview {
		next.ID = ""
		return nil
	}
	live, err := provider.Read(&rpc.ReadRequest{Urn: string(next.URN), Id: string(id)})
	if err != nil {
		return err
	}
	if live.Id == "" {
		return fmt.Errorf("the object %s does not exist", id)
	}
	if next.ID, next.Outputs = resource.ID(live.Id), fromProvider(live.Properties, nil); !next.External {
		next.Inputs = fromProvider(live.Inputs, nil)
	}
	return nil
}

func (e *Engine) applyDelete(s step) error {
	old, goesWithAnother := e.view(s.old), false
	e.locked(func() { goesWithAnother = e.deleting[old.DeletedWith] })
	if old.Protect && s.op == apitype.OpDelete {
		return fmt.Errorf("%s is protected", old.URN)
	}
	if old.Manages() && !old.PendingReplacement && !old.RetainOnDelete && !goesWithAnother && !e.options.IsPreview {
		provider, err := e.provider(old.Provider)
		if err == nil {
			err = provider.Delete(&rpc.DeleteRequest{Urn: string(old.URN), Id: string(old.ID), Properties: ForProvider(old.Outputs), OldInputs: ForProvider(old.Inputs)})
		}
		if err != nil {
			return err
		}
	}
	if s.isFirst {
		e.locked(func() { s.old.PendingReplacement = true })
	}
	return nil
}

func (e *Engine) configure(state *records.State) error {
	provider, err := e.host.Configure(state)
	if err == nil {
		e.locked(func() { e.providers[string(state.URN)+"::"+string(state.ID)] = provider })
	}
	return err
}

// provider returns the provider with that reference, and starts it from its old state if need be. It returns nil for an empty reference.
func (e *Engine) provider(reference string) (provider Provider, _ error) {
	var stored *records.State
	e.locked(func() {
		if provider = e.providers[reference]; provider != nil {
			return
		}
		for _, old := range e.olds {
			if old.IsProvider() && string(old.URN)+"::"+string(old.ID) == reference {
				stored = new(*old.State)
			}
		}
	})
	if provider != nil || reference == "" {
		return provider, nil
	}
	if stored == nil {
		return nil, fmt.Errorf("could not find provider %s", reference)
	}
	if err := e.configure(stored); err != nil {
		return nil, err
	}
	return e.provider(reference)
}
