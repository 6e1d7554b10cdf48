package claims

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// omittedOutput begins the error that is put in a state's InitErrors when one of its outputs is left out. Pulumi
// updates a resource that has such an error, so no later run takes the state for complete.
const omittedOutput = "plunge: the store has no room for the output "

// TooLarge starts the refusal for records that are too large for a stack's store. The caller adds the records.
func TooLarge(stack records.Stack) *refusal.Error {
	return refusal.New(refusal.RecordTooLarge, "a record of stack %s is too large for its store", stack).
		WithFix("Make the resource or the output smaller, or move the stack to a store in a bucket.")
}

// encodeToFit encodes a write. If the record is too large for the store, its pending operations go without their inputs
// and outputs. They repeat the state's, so a large resource could otherwise never be updated or deleted.
func (l *Ledger) encodeToFit(w write, raw *records.Record) (attempt, error) {
	fits := func(record *records.Record) bool {
		sent, err := encode(record)
		return err == nil && l.options.Fits(sent.body)
	}
	if l.options.Fits == nil || raw == nil || fits(raw) {
		return encode(raw)
	}
	lean := *raw
	lean.Pending = slices.Clone(raw.Pending)
	for i, operation := range lean.Pending {
		state := *operation.Resource
		state.Outputs = nil
		// The result would have these inputs, so refuse now, before the provider is called.
		if operation.Type != apitype.OperationTypeDeleting && !fits(&records.Record{States: []*records.State{&state}}) {
			return attempt{}, fmt.Errorf("%w: its inputs alone do not fit", stores.ErrTooLarge)
		}
		state.Inputs = nil
		lean.Pending[i].Resource = &state
	}
	if w.final && l.isResult(w.key) && !fits(&lean) {
		return attempt{}, fmt.Errorf("%w: its inputs and outputs do not fit together", stores.ErrTooLarge)
	}
	return encode(&lean)
}

// tooLarge deals with a write that is too large for the store. A provider's result is staged again without its largest
// output, as often as it takes, so that at least the object's ID is stored. Any other write is refused. If that is a
// claim, the provider is never called.
//
// A command that has the stack to itself goes without its announcement instead, so that it can still remove a record that has no room for one.
func (c *commit) tooLarge(w write, cause error) {
	if w.announced != nil && c.lease.Exclusive() {
		c.skipAnnouncement(w.key)
		return
	}
	refused := TooLarge(c.stack)
	live := liveState(c.staged[w.key])
	if !w.final || !c.isResult(w.key) || live == nil || len(live.Outputs) == 0 {
		c.giveUp(w.key, refused.About(c.Subject(w.key), "cause", cause.Error()))
		return
	}
	if !slices.ContainsFunc(live.InitErrors, func(text string) bool { return strings.HasPrefix(text, omittedOutput) }) {
		c.problems = append(c.problems, refused.About(c.Subject(w.key), "id", string(live.ID), "cause", cause.Error(),
			"kept", "the object's ID and inputs, without its largest outputs; `plunge destroy` can delete it"))
	}
	smaller := *c.staged[w.key]
	smaller.States = slices.Clone(smaller.States)
	smaller.States[slices.Index(smaller.States, live)] = withoutLargestOutput(*live)
	c.staged[w.key] = &smaller
}

// withoutLargestOutput returns the state with its largest output replaced by an error that says so.
func withoutLargestOutput(state records.State) *records.State {
	largest, size := "", -1
	for _, name := range sorted(state.Outputs) {
		// The outputs were decoded from JSON, so encoding them cannot fail.
		if encoded, _ := json.Marshal(state.Outputs[name]); len(encoded) > size {
			largest, size = name, len(encoded)
		}
	}
	state.Outputs = maps.Clone(state.Outputs)
	delete(state.Outputs, largest)
	state.InitErrors = append(slices.Clone(state.InitErrors), omittedOutput+largest)
	return &state
}
