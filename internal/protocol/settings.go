package protocol

import (
	"time"

	"github.com/plunge-iac/plunge/autoname"
	"github.com/plunge-iac/plunge/records"
)

// Settings are what the job tells the host about one CLI process: the user's choices, from plunge's flags and
// environment variables, and what the host needs to know of the command.
type Settings struct {
	// NoMarkers turns off markers, the tags or labels that say which stack and resource own an object. It also turns
	// off what goes with them: stable names in place of random ones, binding a resource to an object that has its
	// markers already, and checking an object's markers before it is deleted.
	NoMarkers bool `json:"noMarkers,omitempty"`
	// RawMarkers writes the markers' values as they are, without escaping the characters that some services reject.
	RawMarkers bool `json:"rawMarkers,omitempty"`
	// RecordOwned lists the resource types whose objects are neither marked nor checked for markers. As in stock
	// Pulumi, the state alone says that the stack owns them.
	RecordOwned []string `json:"recordOwned,omitempty"`
	// TakeFromStore is the ID of another store. This command may take over the objects that a stack of the same name
	// has marked from there, and recover results that were saved for that store.
	TakeFromStore string `json:"takeFromStore,omitempty"`
	// ImportExisting has a create take the object that has its name already, if nobody owns that.
	ImportExisting bool `json:"importExisting,omitempty"`
	// ShowUnfindable has a run name each resource that could not be found again if its record were lost.
	ShowUnfindable bool `json:"showUnfindable,omitempty"`
	// AllowRandomAutonames allows an autonaming pattern that has a random part, which plunge otherwise refuses.
	AllowRandomAutonames bool `json:"allowRandomAutonames,omitempty"`
	// ReplaceOrder says whether an object with a stable name is deleted before or after its replacement is created.
	ReplaceOrder autoname.Order `json:"replaceOrder,omitempty"`
	// NoListers turns off the listers, with which plunge itself calls a cloud's API to look for objects by their
	// markers.
	NoListers bool `json:"noListers,omitempty"`
	// IndexWait is how long to wait for the object of an interrupted create to show in the cloud's search index, which
	// lags behind the cloud.
	IndexWait time.Duration `json:"indexWait,omitempty"`
	// Refresh is the mode of the default refresh. It is empty if the user has turned that off or asked for Pulumi's own
	// refresh, or if the command has none.
	Refresh RefreshMode `json:"refresh,omitempty"`
	// AllowsMissingReferences is set for the commands that must work on a state that refers to missing resources: `pulumi state`, and
	// `stack export`, `stack import` and `stack rm`.
	AllowsMissingReferences bool `json:"repairing,omitempty"`
	// HidesLostParents is set for the `pulumi state` commands that panic on a resource whose parent is missing. The
	// host clears such a parent in the state that it gives the CLI, and puts it back in the one that it is given.
	HidesLostParents bool `json:"hidesLostParents,omitempty"`
	// ReplacesState is set for `stack import`, which replaces the whole state, and so cannot share the stack with
	// another run.
	ReplacesState bool `json:"replacesState,omitempty"`
	// HasTargets and HasExcludes are set if the command is limited to some resources, by a flag or by the flag's
	// PULUMI_OPTION_ variable. The CLI tells the host only that such a variable is set, even if it is empty or false.
	HasTargets  bool `json:"hasTargets,omitempty"`
	HasExcludes bool `json:"hasExcludes,omitempty"`
	// ContinuesOnError is the value of --continue-on-error, if the command line has that flag. If its PULUMI_OPTION_ variable is
	// set too, the CLI obeys the flag, but tells the host only of the variable.
	ContinuesOnError *bool `json:"continuesOnError,omitempty"`
	// Program is the git commit of the Pulumi program, or nil if that is not known. A run is refused if it would delete
	// a resource that a later commit created, unless AllowOlderProgram is set.
	Program           *records.Program `json:"program,omitempty"`
	AllowOlderProgram bool             `json:"allowOlderProgram,omitempty"`
	// Guards limit what each update may destroy.
	Guards Guards `json:"guards,omitzero"`
	// DuringHold is the value of [DuringHoldVariable]. A hold that has this reason does not stop the command.
	DuringHold string `json:"duringHold,omitempty"`
	// Applies is set unless the command only previews. It lets the host tell the preview that begins an `up`, which a
	// hold refuses, from a `pulumi preview`, which gets only a warning.
	Applies bool `json:"applies,omitempty"`
	// Plan is the stamp in the file that `up --plan` applies.
	Plan *PlanStamp `json:"plan,omitempty"`
	// SavesPlan is set for `preview --save-plan`, and asks the host for [Outcome.Plan].
	SavesPlan bool `json:"savesPlan,omitempty"`
	// Reports is set for --report, and asks the host for [Outcome.Decisions].
	Reports bool `json:"reports,omitempty"`
	// PlanFile is the file that Plan was read from, as the user named it, for messages.
	PlanFile string `json:"planFile,omitempty"`
	// Command is the name of the Pulumi command, such as "state delete", for the stack's log.
	Command string `json:"command,omitempty"`
	// Expected, if set, is what the CLI is going to ask for first, so that the host can begin to read it.
	Expected *Expected `json:"expected,omitempty"`
	// LogRetention is how long the command's entry in that log is kept. Zero means the default.
	LogRetention time.Duration `json:"logRetention,omitempty"`
	// IsAutomation is set if the Automation API runs the command, and not a user.
	IsAutomation bool `json:"isAutomation,omitempty"`
	// StackStores is what the project's plunge.yaml says.
	StackStores StackStores `json:"stackStores,omitempty"`
	// At is the point as of which `stack export` reads the stack, if it is not now.
	At Point `json:"at,omitzero"`
	// Debug asks the host to send the job its debug log.
	Debug bool `json:"debug,omitempty"`
	// Runner says who has started the command. Another run that finds this one in its way shows it to its user.
	Runner records.Runner `json:"runner"`
	// CLIVersion is the version of the Pulumi CLI. It goes into the manifest of a stack that the process changes.
	CLIVersion string `json:"cliVersion,omitempty"`
}

// RefreshMode says which objects the default refresh reads. That is plunge's own refresh, which finds drift during a
// preview or an update without --refresh. The zero value reads none.
type RefreshMode string

// The modes of the default refresh.
const (
	// RefreshAll also reads the objects that the program has not changed. It is what a user gets by default.
	RefreshAll RefreshMode = "all"
	// RefreshChanged reads only the objects that the run would change anyway.
	RefreshChanged RefreshMode = "changed"
)

// Guards limit what one update may destroy. The zero value allows everything.
type Guards struct {
	// NoReplace refuses an update that would replace an object.
	NoReplace bool `json:"noReplace,omitempty"`
	// MaxDeletes refuses an update that would delete more objects than this. The old object of a replacement counts,
	// and one with retainOnDelete does not. Nil sets no limit, and 0 allows no delete.
	MaxDeletes *int `json:"maxDeletes,omitempty"`
	// NoOverwriteDrift refuses an update that would undo drift that the default refresh has found.
	NoOverwriteDrift bool `json:"noOverwriteDrift,omitempty"`
	// NoBreak refuses an update that would take away or change an object or an output that another stack uses.
	NoBreak bool `json:"noBreak,omitempty"`
}

// IsZero reports whether no guard is on.
func (g Guards) IsZero() bool { return g == Guards{} }

// Expected is the job's guess at what a command reads. A wrong one costs only the reads.
type Expected struct {
	Stack records.Stack `json:"stack"`
	// OnlyOutputs is set for `stack output`. Any other command runs on the stack, and reads all its records.
	OnlyOutputs bool `json:"onlyOutputs,omitempty"`
}
