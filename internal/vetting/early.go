package vetting

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/plunge-iac/plunge/internal/journal"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/steps"
	"github.com/plunge-iac/plunge/records"
)

// Early vets a run's deletes before they begin. It reads the run's journal and the stack's records, which are not safe for concurrent
// use, so only the goroutine that owns those may use it.
type Early struct {
	Update *steps.Update
	// Journal has the stack's states as the run's steps have left them so far, and knows which URNs an alias has changed.
	Journal *journal.Journal
}

// Vet checks that the stack may delete the objects of the given states. It notes each that passes in the run's table, and refuses the
// others in one error. An object that has passed is not judged again, so an update can call Vet each time that steps begin. A preview
// calls it once, at its end. With PLUNGE_MARKERS=false, Vet makes only the check of [Early.CheckProgramAge].
//
// A preview may show a replacement only because an input is unknown. isDoubtful reports whether that is so for an object, which then
// gets a warning and no refusal if it merely has no markers. An update passes nil.
func (e Early) Vet(ctx context.Context, states []*records.State, isDoubtful func(recorded.Key) bool) error {
	if err := e.CheckProgramAge(states); err != nil || e.Update.Settings.NoMarkers {
		return err
	}
	// This ends any provider process that is started for the reads.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	candidates := e.candidatesAmong(states)
	e.connect(ctx, candidates)
	return judgeAll(ctx, e.Update, candidates, sync.OnceValue(e.Journal.All), isDoubtful)
}

// callsDelete reports whether the engine calls a provider when it deletes a state, leaving aside its deletedWith option.
func callsDelete(state *records.State) bool {
	return recorded.HasObject(state) && !state.RetainOnDelete
}

// candidatesAmong picks the states for which the engine will call a provider's Delete, and that have not passed yet, in order of URN.
// It leaves out a state whose deletedWith resource is deleted too, and notes that in the object's row for [Early.Approve].
func (e Early) candidatesAmong(states []*records.State) (candidates []*steps.DeleteCandidate) {
	table, going := &e.Update.Table, map[resource.URN]bool{}
	for _, state := range states {
		going[state.URN] = true
	}
	picked := map[recorded.Key]bool{}
	for _, state := range states {
		key := recorded.KeyOf(state)
		if going[state.DeletedWith] {
			table.ChangeObject(key, func(object *steps.Object) { object.GoesWithAnother = true })
		}
		if object := table.Object(key); object.Vetted == nil && !object.GoesWithAnother && !picked[key] && callsDelete(state) {
			picked[key], candidates = true, append(candidates, e.newCandidate(state))
		}
	}
	slices.SortStableFunc(candidates, func(a, b *steps.DeleteCandidate) int { return cmp.Compare(a.State.URN, b.State.URN) })
	return candidates
}

// newCandidate works out, from a state's record, which markers its object may have. After a rename by an alias, the record may be under
// either URN, and the markers may name either. If there is no record, the provider will be asked whether the type takes markers.
func (e Early) newCandidate(state *records.State) *steps.DeleteCandidate {
	stack := e.Update.Stack
	c := &steps.DeleteCandidate{State: state, URN: e.Journal.CurrentURN(state.URN), Ownership: records.Ownership{By: records.ByRecord, Unchecked: true}}
	if record := cmp.Or(stack.Record(c.URN), stack.Record(state.URN)); record != nil {
		c.Ownership = *record.Ownership
	}
	c.Object = stack.Owners().Expect(c.Ownership, c.URN, state.URN)
	return c
}

// connect gives each candidate the provider through which its object is to be read: its own if the engine has configured that, or else
// a stand-in, or else none. If the engine's process cannot be used, another is started at the first call, and lasts until ctx ends.
func (e Early) connect(ctx context.Context, candidates []*steps.DeleteCandidate) {
	u := e.Update
	standIns := map[string]*provider.Instance{}
	connections := map[*provider.Instance]provider.Connect{
		nil: func() (rpc.ResourceProviderClient, error) { return nil, errNoProvider },
	}
	for _, c := range candidates {
		if c.Provider = u.Providers.Of(c.State); c.Provider == nil {
			if standIns[c.State.Provider] == nil {
				standIns[c.State.Provider] = e.standIn(c.State)
			}
			c.Provider = standIns[c.State.Provider]
			c.IsStandIn = c.Provider != nil
		}
		if p := c.Provider; connections[p] == nil {
			connections[p] = sync.OnceValues(func() (rpc.ResourceProviderClient, error) {
				// The engine's process is used only if it was configured for this update. A preview is vetted at its end, when the
				// engine is already closing its providers.
				if client := p.Plugin.Client(); client != nil && p.Serves(u.ID) && !u.Command.IsPreview {
					return client, nil
				}
				return p.SecondProcess(ctx)()
			})
		}
		c.Connect = connections[c.Provider]
	}
}

// CanReach reports whether there is a provider through which a state's object could be read now.
func (e Early) CanReach(state *records.State) bool {
	return e.Update.Providers.Of(state) != nil || e.standIn(state) != nil
}

// standIn returns a substitute for a state's provider, for when the engine has not started that one. The substitute has the provider's
// stored configuration, and the plugin of another provider of the same package that the engine has started. It is nil if there is none.
//
// A provider with envVarMappings may get other credentials from its environment, and so see another account. Such a provider is
// therefore neither stood in for nor borrowed from.
func (e Early) standIn(state *records.State) *provider.Instance {
	stored := e.withProvider(state).Provider
	if stored == nil || provider.MapsEnvironment(stored) {
		return nil
	}
	for _, sibling := range slices.Backward(e.Update.Providers.All()) {
		urn := sibling.URN()
		if !urn.IsValid() || urn.Type() != stored.Type || slices.ContainsFunc(e.Journal.States(urn), provider.MapsEnvironment) {
			continue
		}
		standIn, err := sibling.StandInFor(stored, e.Update.Stack.Keys)
		if err != nil {
			return nil
		}
		return standIn
	}
	return nil
}

// withProvider pairs a state with its provider's state, as the journal has that now.
func (e Early) withProvider(state *records.State) steps.Managed {
	urn, _ := state.ProviderURN()
	return withProviderAmong(state, e.Journal.States(e.Journal.CurrentURN(urn)))
}

// Approve notes in the run's table that the engine is beginning these deletes, without which [Final.MayDelete] refuses them. It also
// copies there what that check needs from the journal, which it cannot read itself. staying has the live states that the run may keep,
// by [records.State.CanonicalID].
//
// A delete is approved if it has passed [Early.Vet], or if PLUNGE_MARKERS is false. So is one that Vet left out because its deletedWith
// resource is deleted too: if the engine calls its provider after all, MayDelete vets it then.
func (e Early) Approve(beginning []*records.State, staying map[string][]*records.State) {
	u := e.Update
	for _, state := range beginning {
		object := u.Table.ObjectOf(state)
		approved := &steps.ApprovedDelete{Going: e.withProvider(state), Vetted: object.Vetted}
		if object.Vetted == nil && !u.Settings.NoMarkers {
			if !object.GoesWithAnother {
				continue
			}
			if callsDelete(state) {
				approved.Unvetted = e.newCandidate(state)
			}
		}
		for _, other := range staying[state.CanonicalID()] {
			// The list may have the very state that is being deleted. But where that is the old state of a replacement, the live
			// state with its URN is the new one, which may have the same object.
			if isItself := !state.Delete && other.URN == e.Journal.CurrentURN(state.URN); !isItself {
				approved.Staying = append(approved.Staying, e.withProvider(other))
			}
		}
		u.Table.ChangeObject(recorded.KeyOf(state), func(object *steps.Object) { object.Approved = approved })
	}
}

// CheckProgramAge refuses to delete the states whose objects were created by a later commit than the one that is running. That keeps a
// pipeline for an old commit, run late, from undoing a newer one. Nothing is lost with an object that has been replaced already, or
// that is gone and is being created again, so those are exempt.
func (e Early) CheckProgramAge(states []*records.State) error {
	u, program := e.Update, e.Update.Settings.Program
	if program == nil || u.Settings.AllowOlderProgram || u.Command.IsDestroy() {
		return nil
	}
	describe := func(p *records.Program) string { return p.Commit + " of " + p.Time.UTC().Format(time.RFC3339) }
	refused := refusal.New(refusal.OlderProgram, "this program, commit %s, would delete what a newer one created", describe(program))
	named := map[resource.URN]bool{}
	for _, state := range states {
		record := u.Stack.Record(e.Journal.CurrentURN(state.URN))
		isNewer := record != nil && record.Program != nil && record.Program.Time.After(program.Time)
		if isNewer && state.Manages() && !state.Delete && !u.Table.IsRecreated(state) && !named[state.URN] {
			named[state.URN] = true
			refused.About(string(state.URN), "id", string(state.ID), "made by", describe(record.Program))
		}
	}
	if len(refused.Items) == 0 {
		return nil
	}
	return refused.WithFix("Update the checkout. For a deliberate rollback, pass: --allow-older-program")
}
