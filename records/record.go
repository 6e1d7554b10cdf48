package records

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// Format is the version of the format that this plunge writes, and the newest that it reads.
const Format = 1

// Kind says what a record holds.
type Kind string

// The kinds of record.
const (
	// KindResource holds all the states and pending operations of one URN.
	KindResource Kind = "resource"
	// KindOutput is one stack output. The root resource's own record is stored without them.
	KindOutput Kind = "output"
	// KindSecrets holds the stack's secrets provider, not its secret values.
	KindSecrets Kind = "secrets"
	// KindSnippet is one of [Snapshot.Snippets].
	KindSnippet Kind = "snippet"
	// KindExtension is one of [Snapshot.Extensions].
	KindExtension Kind = "extension"
	// KindConfig is the configuration of the last update.
	KindConfig Kind = "config"
	// KindSnapshot holds the features and the unknown fields of the snapshot as a whole. Most stacks have no such
	// record.
	KindSnapshot Kind = "snapshot"
	// KindHandover keeps runs off a stack while it is being adopted (taken over from stock Pulumi), ejected (handed back),
	// renamed or restored, or while resources move between it and another.
	KindHandover Kind = "handover"
	// KindRun is a live run's lease. It is not among its stack's records, but under [Stack.RunsPrefix].
	KindRun Kind = "run"
	// KindReleased notes that an object is no longer the stack's, although it may still have the stack's markers,
	// so that a later create does not take the object for its own. It is kept after the stack is removed.
	KindReleased Kind = "released"
)

// Record is the content of one key. Which fields are set depends on its kind.
type Record struct {
	Format int `json:"format"`
	// WriteID is new with each write, so a writer that lost the reply can tell whether its write landed.
	WriteID string `json:"writeId"`
	Kind    Kind   `json:"kind"`
	// Edition is new whenever the record's [Record.Content] changes. It names the entry, in the stack's log, of the run that changed it.
	Edition string `json:"edition,omitempty"`

	URN       resource.URN `json:"urn,omitempty"`
	Ownership *Ownership   `json:"ownership,omitempty"`
	// Program is the version of the program that created the resource's object, if that is known.
	Program *Program `json:"program,omitempty"`
	// Revision is new whenever the states change other than by a refresh. By it a run tells another run's change to the
	// resource from a write that only claimed or refreshed the record.
	Revision string `json:"revision,omitempty"`
	Claim    *Claim `json:"claim,omitempty"`
	// MovedTo is the new URN during a rename. Readers ignore this record's states once it [Record.HasMovedTo] the record of that URN.
	MovedTo resource.URN `json:"movedTo,omitempty"`
	// MoveID is set with MovedTo, and tells this rename from any other between the same URNs. The first release wrote none.
	MoveID string `json:"moveId,omitempty"`
	// MovesIn has the MoveID of each rename that has brought states to this record. It stays for as long as the record has a state.
	MovesIn []string `json:"movesIn,omitempty"`
	// States are the live state, if there is one, and those that await deletion.
	States  []*State    `json:"states,omitempty"`
	Pending []Operation `json:"pendingOperations,omitempty"`

	// Name is an output's name, an extension's reference, a run's ID, a released object's type and ID, or the
	// command that finishes a handover.
	// Value is an output's or an extension's content.
	Name  string `json:"name,omitempty"`
	Value any    `json:"value,omitempty"`

	// Moving is in the handover record of a stack that resources are being moved out of. It lists those whose parents stay.
	// In a rename it lists the root, once the copy is complete.
	Moving []resource.URN `json:"moving,omitempty"`
	// IsAnnouncement is set in a handover record that does not close the stack yet. Readers ignore such a record.
	IsAnnouncement bool `json:"announcement,omitempty"`

	Secrets *apitype.SecretsProvidersV1 `json:"secrets,omitempty"`
	// KeyChangeAnnounced is set in the secrets record just before the write that gives it a new key. It does not affect how anything is read.
	KeyChangeAnnounced bool `json:"keyChangeAnnounced,omitempty"`
	// KeyChange is set in the secrets record until every record has been rewritten with a new key.
	KeyChange *KeyChange `json:"keyChange,omitempty"`

	Snippet *Snippet `json:"snippet,omitempty"`
	// Position keeps the order of a stack's snippets, and of the resources that it had when it was adopted from stock
	// Pulumi. For a resource, zero means that it has no position.
	Position int `json:"position,omitempty"`

	Runner *Runner `json:"runner,omitempty"`

	Config map[string]apitype.ConfigValue `json:"config,omitempty"`

	// Features and Fields belong to a [KindSnapshot] record. Fields are the members of the deployment's JSON that this
	// plunge does not know.
	Features []string                  `json:"features,omitempty"`
	Fields   map[string]jsontext.Value `json:"fields,omitempty"`
}

// Program identifies a version of a Pulumi program by its commit and that commit's time. It is recorded so that a run of
// an older commit can be kept from deleting what a newer one created.
type Program struct {
	Commit string    `json:"commit"`
	Time   time.Time `json:"time"`
}

// Claim keeps other runs from writing a record, for as long as the run's lease lasts.
type Claim struct {
	Run string `json:"run"`
	// Runner is who started the run. It is here as well as in the lease, so that another run can still name them after
	// the lease has gone.
	Runner Runner `json:"runner"`
	// Needs are references that the run is about to add to the record, or is relying on. They tell other runs not to take
	// away the resources that they refer to.
	Needs []Reference `json:"needs,omitempty"`
	// Withdraws is set when the run is about to delete, replace or rename the resource. It tells other runs not to add a
	// reference to the resource.
	Withdraws bool `json:"withdraws,omitempty"`
}

// Runner says who is behind a run.
type Runner struct {
	User    string    `json:"user"`
	Host    string    `json:"host"`
	CIJob   string    `json:"ciJob,omitempty"`
	Started time.Time `json:"started"`
	// Identity is the grant by which a plunged has let the run in. Unlike the rest, it has been checked.
	Identity string `json:"identity,omitempty"`
}

func (r Runner) String() string { return r.Who() + ", started " + r.Started.UTC().Format(time.RFC3339) }

// Who names the user and the machine, and the CI job and the grant if there are any.
func (r Runner) Who() string {
	who := r.User + "@" + r.Host
	if r.CIJob != "" {
		who += ", CI job " + r.CIJob
	}
	if r.Identity != "" {
		who += ", signed in as " + r.Identity
	}
	return who
}

// KeyIn is the record's key in a stack.
func (r *Record) KeyIn(stack Stack) string {
	switch {
	case r.Kind == KindResource:
		return stack.Key(r.Kind, string(r.URN))
	case r.Kind == KindSnippet && r.Snippet != nil:
		return stack.Key(r.Kind, r.Snippet.UUID)
	default:
		return stack.Key(r.Kind, r.Name)
	}
}
