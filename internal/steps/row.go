package steps

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/internal/marking"
	"github.com/plunge-iac/plunge/internal/provider"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/renames"
	"github.com/plunge-iac/plunge/records"
)

// Row is all that an update knows of one resource's step. Its fields are grouped by the stage that first fills them in.
type Row struct {
	// Check fills in these.

	// Marking says which markers and name the resource's object is to have. It has nothing to do with Pulumi's saved plans. HasMarking
	// is unset until the resource is checked or imported, and stays so if plunge does not mark its provider's objects.
	Marking    marking.Plan
	HasMarking bool
	// IsChecked is set once the program has registered the resource, and the engine has had its provider check it.
	IsChecked bool
	// AwaitsResult is set from the resource's Check until the journal has the result of its step. So it shows that the program has
	// registered the resource, and that the engine is not done with it.
	AwaitsResult bool
	// HasUnknownInput is set if a preview does not know one of the resource's inputs. The update or the replacement that the
	// preview shows may then turn out not to be needed.
	HasUnknownInput bool
	// New is set only in a preview, for a resource that has no state yet. It shows whether a create looks like a rename.
	New *renames.Created

	// Diff fills in these.

	// ReplacesID is the ID of the old object if the Diff calls for a replacement. It is cleared when the journal has the result.
	ReplacesID resource.ID
	// DeletesFirst is set if the object has a stable name, and a replacement would delete it before creating the new one, which
	// can then take that name. DeletesFirstForName is set if plunge chose that order for the sake of the name, and the provider
	// did not ask for it.
	DeletesFirst, DeletesFirstForName bool
	Drift                             Drift

	// The journal entry that begins the step fills in these.

	// Begun is set once a create, an update or an import has begun. It stays nil in a preview, which has no journal. A delete is
	// noted in [Object.Approved] instead.
	Begun *Begun
	// IsStepped is set once a create, an update, an import or a read has begun under this URN, or with it as an alias. The
	// resource is then known to be in the program, even if that step fails, and so is not expected to be deleted.
	IsStepped bool
	// IsStopped is set if plunge has refused the step, but has acknowledged its journal entry, because an error there would make
	// the CLI panic under --continue-on-error. The engine goes on to call the provider, and that call must be failed.
	IsStopped bool

	// The engine's Create, Update or Read call fills in these.

	// Finding is the result of looking in the cloud ahead of a create, or of reading the object for an import.
	Finding Finding
	// IsUnsearched is set if the resource may have an object that no record holds, as after an interrupted create, and plunge had
	// no sure way to look for it. The user is told of these resources' types at the end.
	IsUnsearched bool
	// PreviewRead is what a preview has read of an object that it would update, to see whose markers that has. The read is made
	// only if no refresh has read the object. PreviewReadError is set if it failed.
	PreviewRead      provider.Observation
	PreviewReadError error
	// MayHaveCreated is set when the provider is asked to create the object, and is cleared only if the provider answers that it
	// made nothing. A create that fails while it is set stays pending in the record, so that the next run looks for the object.
	MayHaveCreated bool

	// The journal entry that has the step's result fills in these.

	// CreatedID is the ID that a successful create has returned. It is kept so that the user can be told it if the record cannot
	// be written.
	CreatedID resource.ID
	// HasFailed is set if the resource's create or update has failed.
	HasFailed bool
	// IsOnlyRefreshed is set if the resource's latest result is from the engine's refresh. If that has changed nothing but the
	// inputs, the write of the record is put off, since the resource's own step usually changes them back.
	IsOnlyRefreshed bool
}

// WhatHasBegun returns a copy of what the row's Begun points to, or the zero value if that is nil.
func (r Row) WhatHasBegun() Begun { return copyOf(r.Begun) }

// Begun is what plunge learns when the journal begins a create, an update or an import, and cannot learn from the engine's call to
// the provider.
type Begun struct {
	IsImport bool
	Parent   resource.URN
	// Olds are the resource's states from before the step, under its URN or an alias, without those that are waiting to be
	// deleted.
	Olds          []*records.State
	IgnoreChanges []string
	// Expected has the stack, the URNs and the stores that an object's markers may name, if it is to count as the resource's own.
	Expected deletevet.Object
	// InterruptedCreates are the resource's creates that earlier runs began, and recorded no result for.
	InterruptedCreates []records.Operation
}

// Drift is what the default refresh has decided to do about changes that were made to a resource's object outside Pulumi.
type Drift struct {
	// Repair is set if the resource's update is to undo a change.
	Repair *Repair
	// Forbidden describes the change that the run would undo, in words for the refusal. It is set only with --no-overwrite-drift.
	Forbidden string
	// ReadError is why the object could not be read or compared with its record. The update then goes by the record alone.
	ReadError error
	// HasAdditions is set if the object has values that its record lacks, which plunge leaves in place and tells the user of.
	HasAdditions bool
	// ShownLive names the outputs for which the provider's Update was given the live values in place of the recorded ones. A live
	// value may contain one of the stack's secrets in plain text, so these outputs are searched for secrets before they are
	// stored.
	ShownLive []string
}

// Repair is an update that undoes a change which was made from outside.
type Repair struct {
	// State is the recorded state that the object has drifted from.
	State *records.State
	// Changed names the outputs for which the provider is given the live values as the old ones, so that it sees a difference.
	// Undone names the properties that its update will then put back.
	Changed, Undone []string
	// IsOnlyReason is set if the repair is the only reason for the update, because the program asks for no change.
	IsOnlyReason bool
}

// Finding is what plunge has found in the cloud ahead of a create or an import. If it finds an object that has the resource's
// markers and no record, it answers the create with that object in place of a new one, which is called binding.
type Finding struct {
	// ID is that of the object to bind or to import, or of the one that the refusal is about.
	ID string
	// Refused is set if the create or the import must not go ahead.
	Refused *refusal.Error
	// Imported is set if the finding is from a preview's read by ID, and not from a create. That read may be for an import or for
	// a resource's `get`, which only the preview's events tell apart.
	Imported bool
	// ImportsExisting is set if the object has no owner, and --import-existing takes it for the resource. Changes then names the inputs in
	// which it differs from the program.
	ImportsExisting bool
	Changes         []string
	// Importable is set if importing the object resolves the refusal. ImportProvider is the provider to name in that command, if any.
	Importable     bool
	ImportProvider resource.URN
	// Unreadable is set if the refusal is for a read that failed.
	Unreadable bool
	// Unmarked is the ID of an object that has no markers, and has the name that the create would use. Unless Refused is set, the
	// create goes ahead, and may fail or take that object over.
	Unmarked string
	// Holder is the other resource of this stack that has the object which the refusal is about.
	Holder resource.URN
	// Thorough is set if the search was sure to find any object that an interrupted create had made. Such a create then need not
	// stay pending in the record.
	Thorough bool
	// Names has the object's real name, by the path of the input, where that may not be the one that Check gave: a bound object
	// keeps its own, and a create moves on to another if its stable name is taken. The record must get these names, or the next
	// run would replace the object.
	Names map[string]string
}
