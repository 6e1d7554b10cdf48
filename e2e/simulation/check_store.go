package simulation

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/resource/stack/snapshot"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// This file checks each write as it lands: P1, P3, P6 and P7. All of it needs the world's mutex.

// mirror is a stack's records as the store has them.
type mirror struct {
	place
	records map[string]*records.Record
	// states are those that the records make.
	states []*records.State
	// changes has, for each object's ID, the last write that stored the result of a call for it.
	changes map[string]storedChange
	// leftBy has the states after each command that ran on its own, by its name.
	leftBy map[string][]*records.State
	// isHalfImported has the IDs of the objects that an import or a restore has put in a second record: see [isSplitOff].
	isHalfImported map[string]bool
}

type storedChange struct {
	by *process
	at time.Time
}

func (w *world) mirrorOf(at place) *mirror {
	for _, m := range w.mirrors {
		if m.place == at {
			return m
		}
	}
	m := &mirror{
		place: at, records: map[string]*records.Record{}, changes: map[string]storedChange{}, leftBy: map[string][]*records.State{},
		isHalfImported: map[string]bool{},
	}
	w.mirrors = append(w.mirrors, m)
	return m
}

// single returns the record of a kind that a stack has only one of, or nil.
func (m *mirror) single(kind records.Kind) *records.Record { return m.records[m.stack.Key(kind, "")] }

func (m *mirror) exists() bool { return m.single(records.KindSecrets) != nil }

// holders returns the states that have an object.
func (m *mirror) holders(id string) []*records.State {
	return slices.DeleteFunc(slices.Clone(m.states), func(state *records.State) bool {
		return string(state.ID) != id || !state.Manages() || state.PendingReplacement
	})
}

// hasOpenCreate reports whether a record shows that a create of a resource of that name has begun, and has no result.
func (m *mirror) hasOpenCreate(urn resource.URN, by func(run string) bool) bool {
	for _, record := range m.records {
		for _, operation := range record.Pending {
			if operation.Type == apitype.OperationTypeCreating && record.URN.Name() == urn.Name() && by(operation.Run) {
				return true
			}
		}
	}
	return false
}

// checkWrite is called just after a write has landed. body is nil for a delete, and seen is empty for a create.
func (w *world) checkWrite(p *process, key string, body []byte, seen stores.Version) {
	w.reach(countGroup, "writes to the store")
	if p.trail.writes++; p.verb == preview {
		p.breaks("P6", "a preview wrote %s", key)
	}
	if bytes.Contains(body, []byte(secretPrefix)) {
		p.breaks("P7", "%s has a secret in the clear", key)
	}
	parts := strings.SplitN(strings.TrimPrefix(key, diy.RecordsPrefix), "/", 4)
	switch parts[0] {
	case "runs":
		p.trail.leaseWrites++
		w.noteLease(p, parts[3], body != nil)
	case "stacks":
		if seen != "" && !p.trail.versions[seen] {
			p.breaks("P1", "%s was replaced at a version that the run had not read", key)
		}
		m := w.mirrorOf(place{p.at.store, records.Stack{Project: parts[1], Name: parts[2]}})
		w.checkRecord(p, m, strings.TrimPrefix(key, diy.RecordsPrefix), body)
	}
}

func (w *world) noteLease(p *process, id string, exists bool) {
	switch owner, isKnown := w.leases[id]; {
	case isKnown && owner == nil:
		// A late write has brought back the lease of a run that is over.
	case exists:
		if w.leases[id] = p; !isKnown {
			p.trace("takes a lease")
		}
	default:
		if owner != p {
			w.reach(branchGroup, "a silent run is taken over")
			if !owner.isKilled && !owner.trail.hasEnded {
				w.reach(branchGroup, "a run that is still alive is taken over")
			}
		}
		p.trace("removes the lease of %s", owner.name)
		w.leases[id] = nil
	}
}

func (w *world) isLive(p *process) bool {
	for _, owner := range w.leases {
		if owner == p {
			return true
		}
	}
	return false
}

// reserver returns the live process that has reserved a record, or nil.
func (w *world) reserver(record *records.Record) *process {
	if record == nil || record.Claim == nil {
		return nil
	}
	return w.leases[record.Claim.Run]
}

func (w *world) checkRecord(p *process, m *mirror, key string, body []byte) {
	old, next := m.records[key], &records.Record{}
	if other := w.reserver(old); other != nil && other != p {
		p.breaks("P1", "%s was written, though the live run %s had reserved it", old.URN, other.name)
	}
	if delete(m.records, key); body != nil {
		var err error
		if next, err = records.Decode(m.stack, key, body); err != nil {
			p.breaks("P3", "a record cannot be read: %v", err)
			return
		}
		m.records[key] = next
	}
	if old == nil {
		old = &records.Record{}
	}
	if w.tracer != nil {
		p.trace("%s", describeWrite(key, old, next))
	}
	// A write that only reserves a record leaves the state as it is.
	if old.Kind != records.KindOutput && next.Kind != records.KindOutput && old.MovedTo == next.MovedTo && old.Position == next.Position &&
		reflect.DeepEqual(old.States, next.States) {
		return
	}
	assembled, err := records.Assemble(m.stack, slices.Collect(maps.Values(m.records)))
	deployment := &apitype.DeploymentV3{Resources: make([]apitype.ResourceV3, len(assembled.Resources))}
	for i, state := range assembled.Resources {
		deployment.Resources[i] = state.ResourceV3
	}
	if err := errors.Join(err, snapshot.VerifyIntegrity(deployment)); err != nil {
		p.breaks("P3", "the state is broken: %v", err)
	}
	before := m.states
	m.states = assembled.Resources
	w.noteChange(p, m, before, next)
}

// noteChange keeps what the other checks need of a write that has changed a stack's states. before are the earlier ones.
func (w *world) noteChange(p *process, m *mirror, before []*records.State, written *records.Record) {
	for _, state := range written.States {
		p.trail.stored[factOf(state)] = true
		if (p.verb == stackImport || p.verb == restore) && isSplitOff(state, m.holders(string(state.ID)), before) {
			m.isHalfImported[string(state.ID)] = true
		}
		o := w.cloud.objects[string(state.ID)]
		if o == nil || !state.Manages() || state.PendingReplacement {
			continue
		}
		// A state that is only written again may be that of an earlier object with this ID.
		if o.recordedAt.IsZero() && !slices.ContainsFunc(before, func(old *records.State) bool { return factOf(old) == factOf(state) }) {
			o.recordedAt, o.recordedBy = time.Now(), p
		}
		if (p.verb == move || p.verb == stackRename) && m.place != p.at {
			o.givenTo = append(o.givenTo, m.place)
		}
	}
	for _, state := range before {
		id := string(state.ID)
		isSame := func(other *records.State) bool { return factOf(other) == factOf(state) && sameMarkers(other, state) }
		if !state.Manages() || state.PendingReplacement || slices.ContainsFunc(m.holders(id), isSame) {
			continue
		}
		if p.trail.changed[id] {
			m.changes[id] = storedChange{by: p, at: time.Now()}
		}
		if slices.ContainsFunc(m.holders(id), func(other *records.State) bool { return removalOf(other) == removalOf(state) }) {
			continue
		}
		p.trail.stored[removalOf(state)] = true
		dropsOnPurpose := p.verb == stackImport || p.verb == stateDelete || p.verb == release || p.verb == restore
		if o := w.cloud.objects[id]; o != nil && (dropsOnPurpose || state.RetainOnDelete) {
			o.isLetGo = true
		}
	}
}

// isSplitOff reports whether a state's object is in two records, one of which had another object before. No rename can move it between those.
func isSplitOff(state *records.State, holders, before []*records.State) bool {
	return len(holders) > 1 && slices.ContainsFunc(before, func(other *records.State) bool {
		return removalOf(other) != removalOf(state) && slices.ContainsFunc(holders, func(holder *records.State) bool { return holder.URN == other.URN })
	})
}

func sameMarkers(a, b *records.State) bool {
	return reflect.DeepEqual(a.Outputs["tags"], b.Outputs["tags"])
}

func describeWrite(key string, old, record *records.Record) string {
	switch {
	case record.Kind == "" && old.Kind == records.KindResource:
		return "removes " + string(old.URN)
	case record.Kind == "":
		return "removes " + key
	case record.Kind != records.KindResource:
		return "writes " + key
	}
	text := "writes " + string(record.URN)
	for _, state := range record.States {
		text += fmt.Sprintf(" [%s %v", state.ID, state.Inputs["value"])
		if state.Delete {
			text += " to delete"
		}
		if state.PendingReplacement {
			text += " deleted first"
		}
		text += fmt.Sprintf(" needs %v]", slices.DeleteFunc(state.Needs(), func(need records.Reference) bool { return strings.Contains(string(need), ":Stack::") }))
	}
	for _, operation := range record.Pending {
		text += " " + string(operation.Type)
	}
	if claim := record.Claim; claim != nil {
		text += fmt.Sprintf(" reserved(by=%s withdraws=%v needs=%v)", claim.Runner.User, claim.Withdraws, claim.Needs)
	}
	if record.MovedTo != "" {
		text += " moved to " + string(record.MovedTo)
	}
	if len(record.Ownership.Formerly) > 0 {
		text += fmt.Sprint(" formerly ", record.Ownership.Formerly)
	}
	return text
}
