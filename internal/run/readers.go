package run

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/internal/deletes"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/readers"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// This file warns of each other stack that the run may break, or with --no-break refuses the run.

// readerIndex is what the index says of the stack's readers. It is read once, when the run first has a change that could break one.
type readerIndex struct {
	entries []readers.Entry
	err     error
}

// checkReadersInPreview judges all that a preview would do.
func (r *Run) checkReadersInPreview(ctx context.Context, doubtful map[recorded.Key]bool) error {
	var changes readers.Changes
	changes.AddLosses(r.withoutRecreated(slices.Collect(maps.Values(r.plan.Replaced))), protocol.ObjectReplaced, doubtful)
	changes.AddLosses(r.withoutRecreated(r.plan.Deletes), protocol.ObjectDeleted, doubtful)
	if r.deletesRoot(r.plan.Deletes) {
		changes.Outputs = readers.ChangedOutputs(r.oldOutputs(), nil, nil)
	} else if r.plan.Outputs != nil {
		changes.Outputs = readers.ChangedOutputs(r.oldOutputs(), r.plan.Outputs, nil)
		maps.DeleteFunc(changes.Outputs, func(name string, change readers.Change) bool {
			return change.IsUnsure && r.staysAddress(r.oldOutputs()[name])
		})
	}
	return r.checkReaders(ctx, changes)
}

// staysAddress reports whether an output's old value is the ID or the ARN of an object that the preview updates in place, with no new
// object that the output could name instead. A provider may call that value unknown, although an update does not change it.
func (r *Run) staysAddress(value any) bool {
	text, _ := value.(string)
	if len(r.plan.Created)+len(r.plan.Replaced)+len(r.plan.Imported) > 0 {
		return false
	}
	for _, state := range r.plan.Updated {
		if slices.Contains(recorded.Addresses(state), text) {
			return true
		}
	}
	return false
}

// checkReadersBeforeSteps judges the deletes and replacements that are about to begin, and the deletes that will follow them.
func (r *Run) checkReadersBeforeSteps(ctx context.Context, batch beginning, forecast deletes.Forecast) error {
	going, kind := slices.Concat(batch.deletes, forecast.Going), protocol.ObjectDeleted
	if forecast.IsReplacement && !r.update.Command.IsDestroy() {
		kind = protocol.ObjectReplaced
	}
	var changes readers.Changes
	changes.AddLosses(r.withoutRecreated(batch.replaced), protocol.ObjectReplaced, nil)
	changes.AddLosses(r.withoutRecreated(going), kind, nil)
	if r.deletesRoot(going) {
		changes.Outputs = readers.ChangedOutputs(r.oldOutputs(), nil, nil)
	}
	return r.checkReaders(ctx, changes)
}

// checkReadersOfOutputs judges the stack's new outputs, if an entry has them. If they are refused, it fails the run and puts the old
// ones in the entry, so that the readers go on getting those.
func (r *Run) checkReadersOfOutputs(ctx context.Context, entry *journal.Entry) {
	if entry == nil || entry.Kind != apitype.JournalEntryKindOutputs || entry.State == nil || entry.State.URN != r.Stack().RootURN() {
		return
	}
	changed := readers.ChangedOutputs(r.oldOutputs(), entry.State.Outputs, r.update.Stack.Keys.Decrypter(ctx))
	if err := r.checkReaders(ctx, readers.Changes{Outputs: changed}); err != nil {
		r.fail(err)
		entry.State.Outputs = r.oldOutputs()
	}
}

func (r *Run) deletesRoot(states []*records.State) bool {
	root := r.Stack().RootURN()
	return slices.ContainsFunc(states, func(state *records.State) bool { return state.URN == root })
}

// oldOutputs returns the stack's outputs from before the run.
func (r *Run) oldOutputs() map[string]any {
	root := r.Stack().RootURN()
	for _, state := range r.update.Base.Resources {
		if state.URN == root && !state.Delete {
			return state.Outputs
		}
	}
	return nil
}

// checkReaders reports the readers that the changes put at risk. It returns an error only under --no-break.
func (r *Run) checkReaders(ctx context.Context, changes readers.Changes) error {
	if changes.IsEmpty() {
		return nil
	}
	u := r.update
	if r.readers == nil {
		r.readers = &readerIndex{}
		r.readers.entries, r.readers.err = u.Stack.Store.Readers(ctx, r.Stack())
	}
	var risks []protocol.ReaderAtRisk
	if len(r.readers.entries) > 0 {
		risks = readers.AtRisk(r.readers.entries, changes, r.oldOutputs(), u.Stack.Keys.Decrypter(ctx))
		u.Report.Change(func(outcome *protocol.Outcome) { outcome.AtRisk = withRisks(outcome.AtRisk, risks) })
	}
	if u.Settings.Guards.NoBreak {
		return r.refuseToBreak(risks)
	}
	if r.readers.err != nil {
		u.Note("warning: the index of readers cannot be read, so this run may break another stack with no warning: %v\n"+
			"If an entry is damaged, make the index again with: plunge reindex", r.readers.err)
	}
	for _, risk := range risks {
		u.Note("warning: this run %s, which stack %s %s in %s", whatChanges(risk), risk.Reader, usesOrMayUse(risk), refusal.Printable(string(risk.Resource)))
	}
	return nil
}

// dropUnsureRisks forgets the changes that the preview could not rule out, and that the update has not made.
func (r *Run) dropUnsureRisks() {
	r.update.Report.Change(func(outcome *protocol.Outcome) {
		outcome.AtRisk = slices.DeleteFunc(slices.Clone(outcome.AtRisk), func(risk protocol.ReaderAtRisk) bool { return risk.IsChangeUnsure })
	})
}

// withRisks returns a sorted list of the known risks and the found ones. What an update finds takes the place of what its preview did.
func withRisks(known, found []protocol.ReaderAtRisk) []protocol.ReaderAtRisk {
	byUse := map[string]protocol.ReaderAtRisk{}
	for _, risk := range slices.Concat(known, found) {
		byUse[fmt.Sprint(risk.Reader, "\x00", risk.Resource, "\x00", risk.Uses)] = risk
	}
	var all []protocol.ReaderAtRisk
	for _, key := range slices.Sorted(maps.Keys(byUse)) {
		all = append(all, byUse[key])
	}
	return all
}

func (r *Run) refuseToBreak(risks []protocol.ReaderAtRisk) error {
	const reindex, allow = "make the index of readers again with: plunge reindex", "run the command again with: --no-break=false"
	if r.readers.err != nil {
		return refusal.New(refusal.GuardRefused, "--no-break is set, and plunge cannot tell which stacks use stack %s: %v", r.Stack(), r.readers.err).
			WithFix("If an entry is damaged, %s\nTo go on without the check, %s", reindex, allow)
	}
	if len(risks) == 0 {
		return nil
	}
	refused := refusal.New(refusal.GuardRefused, "this run would take away or change what another stack uses, and --no-break is set")
	for _, risk := range withRisks(nil, risks) {
		refused.About(refusal.Printable(string(risk.Resource)), "stack", risk.Reader.String(), usesOrMayUse(risk), whatIsUsed(risk), "this run", verbOf(risk)+" it")
	}
	return refused.WithFix("None of these changes was made. Update the stacks above first, so that they no longer use these.\n"+
		"If you have done that, %s\nIf the change is meant, %s", reindex, allow)
}

func whatChanges(risk protocol.ReaderAtRisk) string { return verbOf(risk) + " " + whatIsUsed(risk) }

func verbOf(risk protocol.ReaderAtRisk) string {
	if risk.IsChangeUnsure {
		return "may " + risk.Change
	}
	return risk.Change + "s"
}

func whatIsUsed(risk protocol.ReaderAtRisk) string {
	if risk.IsOutput() {
		return "the output " + strconv.Quote(risk.Uses)
	}
	return refusal.Printable(risk.Uses)
}

func usesOrMayUse(risk protocol.ReaderAtRisk) string {
	if risk.IsUseUnsure {
		return "may use"
	}
	return "uses"
}
