package protocol

import (
	"time"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/records"
)

// Settings are a job's choices for one CLI process.
type Settings struct {
	// NoMarkers turns off marking, naming, binding and vetting.
	NoMarkers  bool `json:"noMarkers,omitempty"`
	RawMarkers bool `json:"rawMarkers,omitempty"`
	// RecordOwned lists types that the user does not want marked.
	RecordOwned []string `json:"recordOwned,omitempty"`
	// TakeFromStore is the ID of another store, whose objects the user has told this command to take over.
	TakeFromStore string `json:"takeFromStore,omitempty"`
	// AllowRandomAutonames lets a naming pattern have a random part.
	AllowRandomAutonames bool `json:"allowRandomAutonames,omitempty"`
	// ReplaceOrder says how objects with stable names are replaced.
	ReplaceOrder autoname.Order `json:"replaceOrder,omitempty"`
	// NoListers keeps plunge from calling any cloud itself. IndexWait is how long a cloud's index is given
	// to show the object of a create that was cut short.
	NoListers bool          `json:"noListers,omitempty"`
	IndexWait time.Duration `json:"indexWait,omitempty"`
	// Refresh is the default refresh's mode. It is empty for a command that gets none, or whose user has asked for Pulumi's own.
	Refresh RefreshMode `json:"refresh,omitempty"`
	// Repairing is set for a command that must be able to read a state with missing references.
	Repairing bool `json:"repairing,omitempty"`
	// HidesLostParents is set for one of those that the CLI panics in if a resource's parent is missing.
	HidesLostParents bool `json:"hidesLostParents,omitempty"`
	// ReplacesState is set for `stack import`, which needs the stack to itself.
	ReplacesState bool `json:"replacesState,omitempty"`
	// Program is the version of the program that runs, if it has a stamp.
	Program           *records.Program `json:"program,omitempty"`
	AllowOlderProgram bool             `json:"allowOlderProgram,omitempty"`
	// Guards limit what each update may destroy.
	Guards Guards `json:"guards,omitzero"`
	// DuringHold is the reason of a hold that the command is a repair for, and that does not stop its updates.
	DuringHold string `json:"duringHold,omitempty"`
	// Applies is set for a command that goes on from its preview to make changes.
	Applies bool `json:"applies,omitempty"`
	// Plan is the stamp of the saved plan that an update applies. SavesPlan asks for a preview's.
	Plan      *PlanStamp `json:"plan,omitempty"`
	SavesPlan bool       `json:"savesPlan,omitempty"`
	// PlanFile is the file of that plan, as the user named it.
	PlanFile string `json:"planFile,omitempty"`
	// At is the time as of which `stack export` reads the stack, if it is not now.
	At time.Time `json:"at,omitzero"`
	// Debug asks the host to send the job its debug log.
	Debug bool `json:"debug,omitempty"`
	// Runner is who other runs are told of.
	Runner records.Runner `json:"runner"`
	// CLIVersion goes into the manifest of a stack that the process changes.
	CLIVersion string `json:"cliVersion,omitempty"`
}

// RefreshMode says which objects the default refresh reads. The zero value reads none.
type RefreshMode string

// The modes.
const (
	RefreshAll RefreshMode = "all"
	// RefreshChanged reads only the objects that the run would change anyway.
	RefreshChanged RefreshMode = "changed"
)

// Guards limit what one update may destroy. The zero value allows everything.
type Guards struct {
	NoReplace  bool `json:"noReplace,omitempty"`
	MaxDeletes *int `json:"maxDeletes,omitempty"`
	// NoOverwriteDrift keeps the default refresh from undoing a change that was made from outside.
	NoOverwriteDrift bool `json:"noOverwriteDrift,omitempty"`
}

// IsZero reports whether no guard is on.
func (g Guards) IsZero() bool { return g == Guards{} }
