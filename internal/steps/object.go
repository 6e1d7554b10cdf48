package steps

import (
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/records"
)

// Object is all that an update knows of one object. A resource that is being replaced has two, so each has a row of its own.
type Object struct {
	// LastRead is what the engine or the default refresh last read of it, or nil.
	LastRead *provider.Observation
	// Recreated is set if it is gone, and the default refresh has it created again.
	Recreated bool
	// GoesWithAnother is set if the engine is expected to leave it to the delete of the resource in its deletedWith option.
	GoesWithAnother bool
	// Vetted is set once its delete has passed the early vetting.
	Vetted *DeleteCandidate
	// NotedRetained is set if this update has noted in the store that its delete leaves it in the cloud.
	NotedRetained bool
	// Approved is set once the engine has begun on its delete. No delete reaches a provider without it.
	Approved *ApprovedDelete
}

// IsGone reports whether the object's last read did not find it.
func (o Object) IsGone() bool { return o.LastRead != nil && o.LastRead.Gone }

// FreesItsName reports whether the update acts on the object's being gone. The default refresh's other reads may or may not have
// ended by now, and under a saved plan there are none, so those must not decide a name or the order of a replacement.
func (o Object) FreesItsName() bool { return o.IsGone() && o.LastRead.ByEngine || o.Recreated }

// DeleteCandidate is an object that the update is going to delete, and what is known of whose it is.
type DeleteCandidate struct {
	State *records.State
	// URN is the one under which its record is now, and Ownership is what that record says.
	URN       resource.URN
	Ownership records.Ownership
	// Provider is nil if there is none to ask. IsStandIn is set if the engine has not yet started the object's own.
	Provider  *provider.Instance
	IsStandIn bool
	Connect   provider.Connect
	// Object is what package deletevet judges, and ReadAt is when its markers were read.
	Object deletevet.Object
	ReadAt time.Time
	// NeedsMarkers is unset if the record is proof enough of ownership, and the object is not read.
	NeedsMarkers bool
	// Sharer is set if the markers name another resource of the stack, whose live state has the same object.
	Sharer *records.State
}

// ApprovedDelete is a delete that the engine has begun, with all that its last check needs from the journal.
type ApprovedDelete struct {
	Going Managed
	// Staying are the other live states that have its ID.
	Staying []Managed
	// Vetted is nil with PLUNGE_MARKERS=false, and for an object that was expected to go with another.
	Vetted *DeleteCandidate
	// Unvetted is set for such an object, in case the engine calls its provider after all.
	Unvetted *DeleteCandidate
}

// Managed is a resource's state together with that of its provider, which is nil if that is not at hand.
type Managed struct{ State, Provider *records.State }
