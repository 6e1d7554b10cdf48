package simulation

import (
	"fmt"
	"slices"

	"github.com/plunge-iac/plunge/e2e/simulation/engine"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// This file compares the cloud, the state, the program and the log, while no process is running.

// checkNoObjectIsLost wants each object to be in a record, or to have been let go of on purpose. Otherwise its create has to be pending in
// a record, or its run has to have shown the user its ID.
func (w *world) checkNoObjectIsLost() {
	for _, o := range w.cloud.live() {
		if o.isLetGo || slices.ContainsFunc(w.mirrors, func(m *mirror) bool { return len(m.holders(o.id)) > 0 }) {
			continue
		}
		if !o.recordedAt.IsZero() {
			o.creator.breaks("P4", "%s has lost its record", o.id)
			continue
		}
		isPending := slices.ContainsFunc(w.mirrors, func(m *mirror) bool {
			return m.store == o.creator.at.store && m.hasOpenCreate(o.createdAs, func(string) bool { return true })
		})
		// An object that someone has taken the markers off cannot be found.
		if !isPending && !o.creator.hasTold(o.id) && o.ownTags == nil && !o.hasDouble {
			o.creator.breaks("P5", "%s exists, and nothing says so", o.id)
		}
	}
}

// current returns the state of a resource that does not await deletion, or nil.
func (m *mirror) current(letter byte) *records.State {
	for _, state := range m.states {
		if letterOf(state.URN) == letter && !state.Delete {
			return state
		}
	}
	return nil
}

func (m *mirror) idOf(letter byte) string {
	if state := m.current(letter); state != nil {
		return string(state.ID)
	}
	return ""
}

// disagreement says how a stack's state or its objects differ from the last program. It returns "" if they do not.
func (w *world) disagreement(at place) string {
	m := w.mirrorOf(at)
	// The state also has the root and the provider.
	if len(m.states) != len(w.last.resources)+2 {
		return fmt.Sprintf("the state has %d resources, and the program %d", len(m.states)-2, len(w.last.resources))
	}
	for _, d := range w.last.resources {
		state, urn := m.current(d.letter), w.last.urnOf(at.stack, d.letter)
		if state == nil || state.URN != urn || state.PendingReplacement {
			return fmt.Sprintf("the state lacks %s", urn)
		}
		if !state.Manages() {
			continue
		}
		o := w.cloud.objects[string(state.ID)]
		if o == nil {
			return fmt.Sprintf("the object of %s is gone", urn)
		}
		wanted := engine.ForProvider(d.inputs(m.idOf))
		for _, name := range []string{"value", "zone", "source", "anchor", "password"} {
			if !sameValue(wanted.Fields[name], o.properties.Fields[name]) {
				return fmt.Sprintf("the object of %s has the %s %q", urn, name, o.text(name))
			}
		}
		if o.kind != policyType && (!isOwn(o, m, urn) || o.markers().Store() != w.stores[at.store].id) {
			return fmt.Sprintf("the object of %s has the markers %s", urn, o.markers())
		}
	}
	return ""
}

// checkLog exports the state as of each run. For a run that was on its own, that has to be the state which it left. For any other it has
// to be a whole one, unless the log refuses.
func (w *world) checkLog(at place) {
	p := w.newProcess(&command{name: "export", at: at}, false)
	for entry, err := range p.newSession(protocol.Settings{}, nil).Store.RunLog(at.stack).Newest(p.ctx, 8) {
		if err != nil {
			p.breaks("P3", "the log cannot be read: %v", err)
			return
		}
		then, err := p.newSession(protocol.Settings{At: protocol.Point{Run: entry.Number}}, nil).Stacks.ExportEarlier(p.ctx, at.stack)
		left, ranAlone := w.mirrorOf(at).leftBy[entry.Runner.User]
		switch {
		case refusal.Is(err, refusal.NoEarlierState):
			w.reach(branchGroup, "the log refuses to go back to a run")
		case err != nil:
			p.breaks("P3", "the state of run %d cannot be exported: %v", entry.Number, err)
		case ranAlone && !records.Same(&records.Record{States: left}, &records.Record{States: then.Resources}, decryptWithAnyKey):
			p.breaks("P3", "the log gives another state for %s than it left", entry.Runner.User)
		case entry.Overlapped:
			w.reach(branchGroup, "the log goes back to a run that overlapped another")
		default:
			w.reach(branchGroup, "the log goes back to a run")
		}
	}
}
