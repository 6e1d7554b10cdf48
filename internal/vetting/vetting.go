// Package vetting checks that a stack owns a cloud object before a provider deletes, updates or imports it.
//
// The proof is the object's markers: the tags or labels in which plunge writes the stack and the resource that own the object, and the
// ID of the store (the state backend) that has the stack. A resource's record is the entry in that store which holds its Pulumi states.
// An object that is not meant to have markers, as when its type has no tags, is "record-owned": its record is proof enough.
//
// A delete is vetted twice. [Early] vets all the deletes that can be foreseen before the first of them begins, so that one refusal stops
// them all. [Final] looks again just before the provider is called, since a run can wait at its prompt, or in a slow step, for an hour.
// A resource's update is vetted by [BeforeUpdate], or in a preview by [ReadForPreview] and [PlannedUpdate]. An import is vetted by [Import].
//
// A "run" is one preview, up, destroy or import, and is described by a [steps.Update]. The checks pass on what they learn through its
// [steps.Table], which has a row in memory for each resource and another for each object.
//
// The package gathers the facts and words the refusals; packages owners and deletevet decide what the facts allow. It must not know how
// the engine's journal entries or provider calls reach plunge, and it changes no record and no object.
package vetting

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/advice"
	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/markers"
)

var errNoProvider = errors.New("its provider has not been configured through plunge")

const droppingAdvice = "Dropping a record, as shown, leaves its object as it is."

// judgeAll decides whether each candidate may be deleted. It notes each that passes as Vetted in its object's row, and refuses the
// others in one error. A candidate that cannot be judged yet is neither passed nor refused, and is left to a later call.
//
// allStates returns the stack's states. isDoubtful is as for [Early.Vet], and may be nil except in a preview.
func judgeAll(ctx context.Context, u *steps.Update, candidates []*steps.DeleteCandidate, allStates func() []journal.Listed, isDoubtful func(recorded.Key) bool) error {
	parallel.Each(provider.ParallelReads, candidates, func(c *steps.DeleteCandidate) { gatherFacts(ctx, u, c) })
	refused := &refusal.Error{Name: refusal.DeleteRefused}
	var fixes []string
	isListed := map[recorded.Key]bool{}
	for _, c := range candidates {
		key, verdict, unreadable := recorded.KeyOf(c.State), deletevet.Judge(c.Object), c.Object.Unreadable
		// The old object of a renamed resource can be a candidate under both its URNs.
		underNewURN := recorded.Key{ProviderID: key.ProviderID, URN: c.URN, ID: key.ID}
		logVerdict(u, "vetted a delete", c, verdict)
		if verdict.Action == deletevet.Refuse && c.Object.Markers.OfStack(c.Object.Stack) {
			c.Sharer = markedSharer(u.Stack.Owners(), c.State, c.Object, allStates())
		}
		switch isPreview := u.Command.IsPreview; {
		case verdict.Action != deletevet.Refuse, c.Sharer != nil:
			// An object that is gone, or that another resource holds, passes too. [Final] then drops the state and calls no provider.
			u.Table.ChangeObject(key, func(object *steps.Object) { object.Vetted = c })
		case isPreview && (errors.Is(unreadable, errNoProvider) || c.IsStandIn && unreadable != nil):
			u.Report.Warn("the preview could not vet the delete of %s, since %v; the update will check the object's markers before it deletes it", c.State.URN, errNoProvider)
		case c.IsStandIn && unreadable != nil:
			// The read may have failed only because a stand-in made it. The engine starts the object's own provider before its delete
			// begins, and the object is vetted again then.
		case isPreview && unreadable == nil && len(c.Object.Markers) == 0 && isDoubtful(key):
			// If the resource turns out not to need replacing, the update marks its object and does not delete it.
			u.Note("warning: %s has no markers yet. If it turns out to need replacing, the update will refuse that. To mark it first, run: %s",
				c.State.URN, u.Advice().ClaimCommand(c.URN, nil))
		case !isListed[underNewURN]:
			isListed[underNewURN] = true
			addToRefusal(u, refused, c, verdict)
			fixes = lists.AppendNew(fixes, adviceFor(u.Advice(), c.State.Type, c.Object)...)
		}
	}
	if len(refused.Items) == 0 {
		return nil
	}
	refused.Cause = fmt.Sprintf("this run would delete %s that stack %s cannot show to be its own", advice.CountOfObjects(len(refused.Items)), u.Stack.Name)
	return refused.WithFix("None of these was deleted. %s", strings.Join(append(fixes, droppingAdvice), "\n"))
}

// gatherFacts fills in c.Object, which is what the verdict on a candidate goes by. It reads the object only if that needs markers and
// no refresh has read it. A refresh's read will do however old it is, since [Final] reads again before the delete.
func gatherFacts(ctx context.Context, u *steps.Update, c *steps.DeleteCandidate) {
	if c.Object.RecordOwned = u.Stack.Owners().IsRecordOwned(c.State, c.Ownership, describerOf(ctx, c)); c.Object.RecordOwned {
		return
	}
	c.NeedsMarkers = true
	if seen := u.Table.ObjectOf(c.State).LastRead; seen != nil {
		c.Object.Gone, c.Object.Markers, c.ReadAt = seen.Gone, seen.Markers, seen.ReadAt
	} else {
		readMarkers(ctx, u, c)
	}
	// An object that plunge could not be expected to have marked counts as record-owned after all.
	c.Object.RecordOwned = owners.IsExcused(c.State, c.Ownership, c.Object, describerOf(ctx, c))
}

// describerOf returns a function that asks a candidate's provider whether its type takes markers. It is nil if there is no provider.
func describerOf(ctx context.Context, c *steps.DeleteCandidate) owners.Describe {
	if c.Provider == nil {
		return nil
	}
	return func() (markers.Type, error) { return c.Provider.DescribeType(ctx, c.State.Type, c.Connect) }
}

// readMarkers reads a candidate's object through its provider, and notes in the candidate whether it exists and which markers it has.
// If that fails, the error goes into c.Object.Unreadable.
func readMarkers(ctx context.Context, u *steps.Update, c *steps.DeleteCandidate) {
	inputs, outputs, err := u.Stack.Keys.PlainState(c.State)
	if len(c.State.Inputs) == 0 {
		inputs = nil
	}
	var live *rpc.ReadResponse
	if err == nil {
		live, err = provider.Read(ctx, c.Connect, c.State.URN, string(c.State.ID), outputs, inputs)
	}
	var seen provider.Observation
	if err == nil {
		seen = provider.Observe(c.State.URN, live)
	} else if !errors.Is(err, errNoProvider) {
		err = errors.New(provider.Message(err))
	}
	c.Object.Gone, c.Object.Markers, c.Object.Unreadable, c.ReadAt = seen.Gone, seen.Markers, err, time.Now()
}

// addToRefusal adds a candidate to a refusal, with the cause and the commands that would resolve it.
func addToRefusal(u *steps.Update, refused *refusal.Error, c *steps.DeleteCandidate, verdict deletevet.Verdict) {
	marker := advice.DescribeMarkers(c.Object.Markers)
	if c.Object.Unreadable != nil {
		marker = "unknown"
	}
	facts := []string{"id", string(c.State.ID), "cause", verdict.Why, "marker", marker, "record", u.Stack.ResourceKey(c.URN)}
	switch {
	case c.Object.Unreadable != nil:
	case deletevet.OtherOwner(c.Object) == "":
		facts = append(facts, "to mark", u.Advice().ClaimCommand(c.URN, nil))
	default:
		facts = append(facts, "to take", u.Advice().ClaimCommand(c.URN, c.Object.Markers))
	}
	refused.About(string(c.URN), append(facts, "to drop", u.Advice().DropCommand(c.URN))...)
}

// adviceFor returns the lines of advice for an object whose delete is refused.
func adviceFor(commands advice.Commands, resourceType tokens.Type, object deletevet.Object) []string {
	switch {
	case object.Unreadable != nil:
		return []string{"Where a read failed, fix the cause and run the command again. If the account or the cluster is gone for good, drop the records."}
	case object.Markers.Stack() == "" || object.Markers.URN() == "":
		return []string{
			"If an unmarked object is this stack's, mark it, as shown; or mark them all with: " + commands.Command("claim --all"),
			"If its cloud does not keep markers, delete it without that check, with: " + commands.RecordOwnedSetting(resourceType),
		}
	case object.InOtherStore() && object.Markers.OfStack(object.Stack):
		return []string{commands.OtherStore()}
	default:
		return []string{"An object with another owner's marker is not this resource's to delete. If the resource was renamed, give it an alias. " +
			"If that owner is done with the object, take it, as shown."}
	}
}
