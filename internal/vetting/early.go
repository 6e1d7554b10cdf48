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

// Early vets an update's deletes before they begin. It reads the update's journal and ledger, so it is only for
// the goroutine that owns those.
type Early struct {
	Update  *steps.Update
	Journal *journal.Journal
}

// Vet judges the objects that deleting the states would delete. It puts each that passes in its row, and refuses all the others in
// one error. In a preview, isDoubtful reports whether an object's replacement may not happen after all. An update passes nil.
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

// candidatesAmong picks the states for which the engine will call a provider's Delete, and that have no verdict yet.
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

func (e Early) newCandidate(state *records.State) *steps.DeleteCandidate {
	stack := e.Update.Stack
	c := &steps.DeleteCandidate{State: state, URN: e.Journal.Current(state.URN), Ownership: records.Ownership{By: records.ByRecord, Unchecked: true}}
	if record := cmp.Or(stack.Record(c.URN), stack.Record(state.URN)); record != nil {
		c.Ownership = *record.Ownership
	}
	c.Object = stack.Owners().Expect(c.Ownership, c.URN, state.URN)
	return c
}

// connect gives each candidate a provider, and a way to reach that. Any process that this leads to lasts until ctx ends.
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
				// By the time that a preview completes, the engine is closing its providers.
				if client := p.Plugin.Client(); client != nil && p.Serves(u.ID) && !u.Command.IsPreview {
					return client, nil
				}
				return p.Another(ctx)()
			})
		}
		c.Connect = connections[c.Provider]
	}
}

// CanReach reports whether there is a provider through which a state's object could be read now.
func (e Early) CanReach(state *records.State) bool {
	return e.Update.Providers.Of(state) != nil || e.standIn(state) != nil
}

// standIn returns a provider with the configuration that a state's own has in the records, for when the engine has not started that
// one. It borrows the plugin of another instance for the same package, and is nil if there is none.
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
		standIn, err := sibling.Reconfigured(stored, e.Update.Stack.Keys)
		if err != nil {
			return nil
		}
		return standIn
	}
	return nil
}

func (e Early) withProvider(state *records.State) steps.Managed {
	urn, _ := state.ProviderURN()
	return withProviderAmong(state, e.Journal.States(e.Journal.Current(urn)))
}

// Approve lets the deletes that are beginning, and that have passed [Early.Vet], go on to their last check. The engine calls no
// provider for any other. staying has the live states that may stay, by canonical ID.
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
			if isItself := !state.Delete && other.URN == e.Journal.Current(state.URN); !isItself {
				approved.Staying = append(approved.Staying, e.withProvider(other))
			}
		}
		u.Table.ChangeObject(recorded.KeyOf(state), func(object *steps.Object) { object.Approved = approved })
	}
}

// CheckProgramAge keeps a pipeline for an old commit, run late, from deleting what a newer one has created.
func (e Early) CheckProgramAge(states []*records.State) error {
	u, program := e.Update, e.Update.Settings.Program
	if program == nil || u.Settings.AllowOlderProgram || u.Command.IsDestroy() {
		return nil
	}
	describe := func(p *records.Program) string { return p.Commit + " of " + p.Time.UTC().Format(time.RFC3339) }
	refused := refusal.New(refusal.OlderProgram, "this program, commit %s, would delete what a newer one created", describe(program))
	named := map[resource.URN]bool{}
	for _, state := range states {
		record := u.Stack.Record(e.Journal.Current(state.URN))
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
