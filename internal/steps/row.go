package steps

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Row is all that an update knows of one resource's step. Its fields are in the order in which they are filled in.
type Row struct {
	// Check fills in these.

	// Plan has the resource's markers and name. HasPlan is unset for a resource of a provider that plunge does not mark.
	Plan    marking.Plan
	HasPlan bool
	// AwaitsResult is set from the resource's Check until the journal has its result.
	AwaitsResult bool
	// HasUnknownInput is set if a preview does not know one of the resource's inputs.
	HasUnknownInput bool

	// Diff fills in these.

	// ReplacesID is the ID of the object that the Diff would replace, until the journal has the result.
	ReplacesID resource.ID
	// DeletesFirst is set if the object would be deleted before its replacement is created. DeletesFirstForName is set if
	// that is only because the two have one stable name.
	DeletesFirst, DeletesFirstForName bool
	Drift                             Drift

	// The journal's begin entry fills in these.

	// Begun is nil in a preview, which has no journal, and for a delete, which is in the object's row.
	Begun *Begun
	// IsStepped is set once a create, an update, an import or a read has begun under this URN, or with it as an alias.
	IsStepped bool
	// IsStopped is set if the step was refused without the engine being told. Its call must not reach the provider.
	IsStopped bool

	// The call to the provider fills in these.

	// Finding is what a create or an import has found in the cloud.
	Finding Finding
	// IsUnsearched is set if the resource's object may have lost its record, and could not be looked for.
	IsUnsearched bool
	// PreviewRead is a preview's read of an object that it would update, and that no refresh has read.
	PreviewRead      provider.Observation
	PreviewReadError error
	// MayHaveCreated is set while the provider has been asked to create the object, and has not answered that it made nothing.
	MayHaveCreated bool

	// The journal's result fills in these.

	// CreatedID is the ID in a create's result, whether or not that could be stored.
	CreatedID resource.ID
	// HasFailed is set if the resource's create or update has failed.
	HasFailed bool
	// IsOnlyRefreshed is set if the resource's last result is that of Pulumi's own refresh.
	IsOnlyRefreshed bool
}

// Operation returns the operation that has begun, or the zero value.
func (r Row) Operation() Begun { return copyOf(r.Begun) }

// Begun is what the journal says of a create, an update or an import. A provider's call says none of it.
type Begun struct {
	IsImport bool
	Parent   resource.URN
	// Olds are the states that the step starts from, under the resource's URN or an alias.
	Olds          []*records.State
	IgnoreChanges []string
	// Expected says which markers count as the resource's own.
	Expected deletevet.Object
	// InterruptedCreates are the resource's creates that earlier runs began, and recorded no result for.
	InterruptedCreates []records.Operation
}

// Drift is what the default refresh has made of a change to a resource's object from outside.
type Drift struct {
	// Repair is set if the resource's update is to undo a change.
	Repair *Repair
	// Forbidden says what the run would undo, if --no-overwrite-drift forbids that.
	Forbidden string
	// ReadError is why the object could not be compared with its record.
	ReadError error
	// HasAdditions is set if something has been added to the object, and is left there.
	HasAdditions bool
	// ShownLive lists the outputs whose live values the provider's Update has been shown. Those may have one of the stack's secrets.
	ShownLive []string
}

// Repair is an update that undoes a change which was made from outside.
type Repair struct {
	State *records.State
	// Changed names the outputs whose live values the provider is to see, and Undone the properties that it will put back.
	Changed, Undone []string
	// IsWholeUpdate is set if the program itself asks for no change.
	IsWholeUpdate bool
}

// Finding is what a create or an import has found in the cloud.
type Finding struct {
	// ID is that of the object to bind, or of the one that the refusal is about.
	ID       string
	Refused  *refusal.Error
	Imported bool
	// Importable is set if importing the object resolves the refusal. ImportProvider is the provider to name in that command, if any.
	Importable     bool
	ImportProvider resource.URN
	// Unreadable is set if the refusal is for a read that failed.
	Unreadable bool
	// Unmarked is the ID of an object that has the resource's name and no markers, if the create goes ahead all the same.
	Unmarked string
	// Holder is the other resource of this stack that has the object which the refusal is about.
	Holder resource.URN
	// Thorough is set if an object that an interrupted create had made would have been found.
	Thorough bool
	// Names gives, by input, the names that the object really has, in place of those that Check made up.
	Names map[string]string
}
