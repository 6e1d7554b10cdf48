package simulation

import (
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// This file checks each call that changes the cloud, as it reaches the provider: P2, P8, P10, and the part of P5 that is about binding.
// All of it needs the world's mutex.

// call is a provider's Create, Update or Delete. A create has an ID only if that follows from the object's name.
type call struct {
	by     *process
	method string
	urn    resource.URN
	id     string
}

// justBefore is how old a look at an object's markers may be. plunge allows itself 3 seconds, and the rest is for the way to the cloud.
const justBefore = 4 * time.Second

// stackOf returns the stack that a process's call is for. A move makes its calls for the destination.
func (w *world) stackOf(p *process, urn resource.URN) *mirror {
	return w.mirrorOf(place{p.at.store, records.Stack{Project: string(urn.Project()), Name: string(urn.Stack())}})
}

func (w *world) checkCall(c *call) {
	p, m, o := c.by, w.stackOf(c.by, c.urn), w.cloud.objects[c.id]
	w.reach(countGroup, "calls that change the cloud")
	p.trace("calls %s %s %s", c.method, c.urn, c.id)
	p.trail.changed[c.id] = true
	w.checkIsAlone(c, m)
	if c.method == "Create" {
		w.checkCreateIsNeeded(c, m)
	}
	if o == nil || c.method == "Create" && o.kind == roleType {
		return
	}
	w.checkOwner(p, m, o, c.urn, c.method)
	if c.method == "Delete" {
		w.checkNobodyHolds(c, m)
	}
}

// checkIsAlone checks P2.
func (w *world) checkIsAlone(c *call, m *mirror) {
	p := c.by
	if !w.isLive(p) {
		p.breaks("P2", "a run with no lease called %s for %s", c.method, c.urn)
	}
	for other := range w.calls {
		// Creates under two URNs are of two resources, even if their programs give them one name.
		isOfOneResource := other.urn == c.urn || other.id == c.id && c.id != "" && (other.method != "Create" || c.method != "Create")
		if other.by != p && w.isLive(other.by) && w.stackOf(other.by, other.urn) == m && isOfOneResource {
			p.breaks("P2", "two live runs are in calls for %s", c.urn)
		}
	}
	isReserved := false
	for _, record := range m.records {
		isAbout := record.URN == c.urn || slices.ContainsFunc(record.States, func(state *records.State) bool { return string(state.ID) == c.id })
		isReserved = isReserved || isAbout && w.reserver(record) == p
	}
	if !isReserved {
		p.breaks("P2", "%s was called for %s, whose record the run has not reserved", c.method, c.urn)
	}
	if last := m.changes[c.id]; c.method != "Create" && last.by != nil && last.by != p && !p.trail.readAt.IsZero() && last.at.After(p.trail.readAt) {
		p.breaks("P2", "%s was called for %s, which %s has changed since the run read it", c.method, c.urn, last.by.name)
	}
}

// checkCreateIsNeeded fails a create of a resource that another run has created since this one read the state, or whose interrupted create
// has left an object that could have been bound.
func (w *world) checkCreateIsNeeded(c *call, m *mirror) {
	p := c.by
	for _, o := range w.cloud.live() {
		if o.createdAs != c.urn || o.creator == p || o.creator.at.store != p.at.store {
			continue
		}
		if o.recordedBy != p && o.recordedAt.After(p.trail.readAt) && slices.ContainsFunc(m.holders(o.id), func(state *records.State) bool { return state.URN == c.urn && !state.Delete }) {
			p.breaks("P2", "%s was created again, after %s had created it", c.urn, o.creator.name)
		}
		isInterrupted := m.hasOpenCreate(c.urn, func(run string) bool { return w.leases[run] != p })
		// After a read that has failed, plunge may try a create that can only fail if the object exists.
		isSureToFail := p.faults.flakyCloud && o.kind == roleType && o.id == c.id
		// An object that was gone and has been created again under its old ID is still in the record, and is replaced like any other.
		// It is also let go of with that record.
		isLost := o.recordedAt.IsZero() && !o.isLetGo && (len(m.holders(o.id)) == 0 || o.id == c.id)
		if isLost && isInterrupted && o.markedBy == o.creator && o.kind != policyType && !isSureToFail {
			p.breaks("P5", "%s was created again, though an interrupted create had made %s", c.urn, o.id)
		}
	}
}

// isOwn reports whether an object's markers name a resource of a stack, under a name that it has or has had. It does not look at the store.
func isOwn(o *object, m *mirror, urn resource.URN) bool {
	tags := o.markers()
	isOfStack := tags.Stack() == m.stack.String() || tags.Stack() == mainStack.stack.String() && slices.Contains(o.givenTo, m.place)
	return isOfStack && tags.Resource() != "" && letterOf(tags.Resource()) == letterOf(urn)
}

// checkOwner checks P8 and P10 for a process that does something to an object.
func (w *world) checkOwner(p *process, m *mirror, o *object, urn resource.URN, does string) {
	// No cloud has a call that is conditional on a tag. So plunge cannot know of a change that someone outside the stack has made since
	// its last look, however the process has spent that time.
	isFromOutside := o.markedBy == nil || o.markedBy.at != p.at
	if isFromOutside && time.Since(o.markedAt) < justBefore+p.pausedSince(o.markedAt)+p.slowness() {
		return
	}
	switch tags := o.markers(); {
	case tags.Store() != "" && tags.Store() != w.stores[p.at.store].id:
		p.breaks("P10", "%s of %s, which the other store has marked", does, o.id)
	case o.kind == policyType || len(tags) == 0 && does != "Delete":
	case !isOwn(o, m, urn):
		p.breaks("P8", "%s of %s for %s, though its markers are: %s", does, o.id, urn, tags)
	}
}

// slowness is how much longer a slow store can make the way from a look at the markers to the call.
func (p *process) slowness() time.Duration {
	if p.faults.slowStore {
		return 4 * time.Second
	}
	return 0
}

// checkNobodyHolds fails the delete of an object that another state of the store has.
func (w *world) checkNobodyHolds(c *call, own *mirror) {
	// Two resources that share an object may be deleted together.
	holders := slices.DeleteFunc(own.holders(c.id), func(state *records.State) bool {
		return (state.URN != c.urn || own.isHalfImported[c.id]) && c.by.isDeleting(state)
	})
	for _, m := range w.mirrors {
		// Where two stacks have raced for one name, the markers decide.
		if m != own && m.store == own.store && slices.Contains(w.cloud.objects[c.id].givenTo, m.place) && len(m.holders(c.id)) > 0 {
			c.by.breaks("P8", "%s was deleted, though it has been given to stack %s", c.id, m.place)
		}
	}
	if len(holders) > 1 && slices.ContainsFunc(holders, func(state *records.State) bool { return !state.Delete }) {
		c.by.breaks("P8", "%s was deleted, though a live state has it too", c.id)
	}
}

// isDeleting reports whether the process has a delete of a live state pending in its record.
func (p *process) isDeleting(state *records.State) bool {
	m := p.world.mirrorOf(p.at)
	record := m.records[m.stack.Key(records.KindResource, string(state.URN))]
	return record != nil && slices.ContainsFunc(record.Pending, func(operation records.Operation) bool {
		return p.world.leases[operation.Run] == p && operation.Type == apitype.OperationTypeDeleting && operation.Resource.ID == state.ID && !operation.Resource.Delete
	})
}

// checkBind is called when plunge has answered a create with an object that exists.
func (p *process) checkBind(urn resource.URN, id string) {
	w := p.world
	p.trace("binds %s to %s", urn, id)
	if urn.Type() == vpcType {
		w.reach(branchGroup, "an object is bound through the index")
	} else {
		w.reach(branchGroup, "an object is bound by its name")
	}
	// If the bind has updated the object, that call has been checked, and may have been long ago.
	if o := w.cloud.objects[id]; o != nil && !p.trail.changed[id] {
		w.checkOwner(p, w.stackOf(p, urn), o, urn, "Bind")
	}
}
