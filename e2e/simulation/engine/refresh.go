package engine

import (
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/records"
)

// refresh is Pulumi's own refresh. It reads the objects in parallel, and makes the result the base of the later steps.
func (e *Engine) refresh() {
	var chosen []*slot
	for _, old := range e.olds {
		if len(e.options.Targets) > 0 && !slices.Contains(e.options.Targets, old.URN) {
			continue
		}
		if _, err := e.provider(old.Provider); err != nil {
			e.stop(err)
			return
		}
		chosen = append(chosen, old)
	}
	var reads sync.WaitGroup
	for _, old := range chosen {
		reads.Go(func() {
			if err := e.refreshOne(old); err != nil {
				e.noteFailure(err)
			}
		})
	}
	reads.Wait()
	e.rebuildBase()
	if err := e.send(&journal.Entry{JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindRebuiltBaseState}}, true); err != nil {
		e.noteFailure(err)
	}
	var failure error
	if e.locked(func() { failure = e.failure }); failure != nil {
		e.stop(failure)
	}
}

// refreshOne brings a state up to date. It clears the ID of one whose object is gone.
func (e *Engine) refreshOne(old *slot) error {
	operation := e.newOperation()
	if err := e.send(&journal.Entry{JournalEntry: apitype.JournalEntry{Kind: apitype.JournalEntryKindBegin, OperationID: operation}}, true); err != nil {
		return err
	}
	result := &journal.Entry{JournalEntry: apitype.JournalEntry{
		Kind: apitype.JournalEntryKindRefreshSuccess, OperationID: operation, IsRefresh: true, RemoveOld: old.index,
	}}
	now, readErr := e.readAgain(e.view(old))
	if readErr != nil {
		result.Kind = apitype.JournalEntryKindFailure
	} else {
		e.locked(func() { old.State = now })
	}
	if !isGone(old.State) {
		result.State = e.encrypted(old)
	}
	if err := e.send(result, true); err != nil {
		return err
	}
	return readErr
}

func isGone(state *records.State) bool { return state.Custom && state.ID == "" }

// readAgain changes a state to what its provider says of the object now.
func (e *Engine) readAgain(state *records.State) (*records.State, error) {
	if !state.Custom || state.IsProvider() || state.PendingReplacement {
		return state, nil
	}
	provider, err := e.provider(state.Provider)
	if err != nil {
		return nil, err
	}
	live, err := provider.Read(&rpc.ReadRequest{Urn: string(state.URN), Id: string(state.ID), Properties: ForProvider(state.Outputs), Inputs: ForProvider(state.Inputs)})
	if err != nil {
		return nil, err
	}
	inputs := state.Inputs
	if state.ID = resource.ID(live.Id); live.Id == "" {
		return state, nil
	}
	state.Inputs, state.InitErrors = fromProvider(live.Inputs, inputs), nil
	state.Outputs = fromProvider(live.Properties, state.Inputs)
	if !state.External {
		// This diff only shows the user what has drifted.
		_, err = e.diff(state, state, inputs)
	}
	return state, err
}

// rebuildBase drops the states whose objects are gone, and the references to them.
func (e *Engine) rebuildBase() {
	e.mu.Lock()
	defer e.mu.Unlock()
	var left []*slot
	present := map[resource.URN]bool{}
	onlyPresent := func(urns []resource.URN) []resource.URN {
		return slices.DeleteFunc(slices.Clone(urns), func(urn resource.URN) bool { return !present[urn] })
	}
	for _, old := range e.olds {
		if !present[old.Parent] {
			old.Parent = ""
		}
		if isGone(old.State) {
			continue
		}
		byProperty := map[resource.PropertyKey][]resource.URN{}
		for name, urns := range old.PropertyDependencies {
			if urns = onlyPresent(urns); len(urns) > 0 {
				byProperty[name] = urns
			}
		}
		old.Dependencies, old.PropertyDependencies, old.index = onlyPresent(old.Dependencies), byProperty, new(int64(len(left)))
		left, present[old.URN] = append(left, old), true
	}
	e.olds = left
}
