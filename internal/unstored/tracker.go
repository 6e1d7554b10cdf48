package unstored

import (
	"bytes"
	"io"
	"maps"
	"slices"

	json "github.com/go-json-experiment/json/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/records"
)

// Result is a step that has taken effect. That is known from the engine's journal entry, from the provider's reply, or from
// both.
type Result struct {
	Stack records.Stack
	begun records.Operation
	// succeeded is the batch that has the engine's entry for the step's success, and state is the resource's state in
	// that entry. Both are nil until such an entry is seen.
	succeeded *batch
	state     *records.State
	reply     *reply
}

type stepID struct {
	update    string
	operation int64
}

// tracker matches the steps that the engine has begun with their results.
type tracker struct {
	steps []*Result
	byID  map[stepID]*Result
}

// addBatch notes the steps that a batch of the journal begins, and those that it reports as successful.
func (t *tracker) addBatch(b *batch) {
	if t.byID == nil {
		t.byID = map[stepID]*Result{}
	}
	for _, entry := range b.takeEntries() {
		if journal.Check(entry) != nil {
			continue
		}
		id := stepID{b.update, entry.OperationID}
		switch step := t.byID[id]; {
		case step == nil && entry.Begins() && isChange(*entry.Operation):
			step = &Result{Stack: b.stack, begun: *entry.Operation}
			t.steps, t.byID[id] = append(t.steps, step), step
		case step != nil && entry.Kind == apitype.JournalEntryKindSuccess:
			step.succeeded, step.state = b, entry.State
		}
	}
}

// takeEntries decodes the batch, and frees its body. It returns none if the batch as a whole cannot be read, which fails the
// update. An entry that plunge does not understand is returned with the others, whose results still count.
func (b *batch) takeEntries() []*journal.Entry {
	var body io.Reader = bytes.NewReader(b.body)
	var err error
	if b.gzipped {
		body, err = limits.ReadGzip(body, int64(len(b.body)))
	}
	b.body = nil
	var request struct {
		Entries []*journal.Entry `json:"entries"`
	}
	if err != nil || json.NewDecoder(body).Decode(&request) != nil {
		return nil
	}
	return request.Entries
}

// isChange is false for a step that the next run can make again at no cost: a read, an import, or one with no object.
func isChange(operation records.Operation) bool {
	return operation.Resource.Manages() && (operation.Type == apitype.OperationTypeCreating ||
		operation.Type == apitype.OperationTypeUpdating || operation.Type == apitype.OperationTypeDeleting)
}

// addReply gives a reply to the last step that can have made the call. A create step also matches the reply to an
// Update call: the host makes one when it takes over an existing object in place of creating another, or tries a create
// again.
func (t *tracker) addReply(r *reply) {
	for _, step := range slices.Backward(t.steps) {
		state, deletes := step.begun.Resource, step.begun.Type == apitype.OperationTypeDeleting
		if state.URN == r.urn && deletes == r.deleted && (!deletes || state.ID == r.id) {
			step.reply = r
			return
		}
	}
}

// results forgets the steps that are stored, and returns those of the others that have taken effect.
func (t *tracker) results(hostHasReported bool) (results []Result) {
	isStored := func(step *Result) bool { return step.succeeded != nil && step.succeeded.stored.Load() }
	t.steps = slices.DeleteFunc(t.steps, isStored)
	maps.DeleteFunc(t.byID, func(_ stepID, step *Result) bool { return isStored(step) })
	for _, step := range t.steps {
		// A reply counts even if the engine has called the step a failure: it may not have lived to see the reply.
		if step.succeeded == nil && step.reply != nil || step.succeeded != nil && (!hostHasReported || !step.succeeded.answered.Load()) {
			results = append(results, *step)
		}
	}
	return results
}
