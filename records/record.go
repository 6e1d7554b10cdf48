package records

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/refusal"
)

// Format is the version of the format that this plunge writes, and the newest that it reads.
const Format = 1

// Kind says what a record holds.
type Kind string

// The kinds of record.
const (
	KindResource  Kind = "resource"
	KindOutput    Kind = "output"
	KindSecrets   Kind = "secrets"
	KindSnippet   Kind = "snippet"
	KindExtension Kind = "extension"
	// KindConfig is the configuration of the last update.
	KindConfig Kind = "config"
	// KindSnapshot is what a snapshot says of itself and no other record holds. Most stacks have none.
	KindSnapshot Kind = "snapshot"
	// KindHandover is there while a stack is being adopted, ejected or renamed, and keeps runs off it.
	KindHandover Kind = "handover"
	// KindRun is a live run's lease. It is not among its stack's records, but under [Stack.RunsPrefix].
	KindRun Kind = "run"
	// KindReleased names an object that has a stack's markers and is no longer its own. It outlives the stack.
	KindReleased Kind = "released"
)

// Record is the content of one key. Which fields are set depends on its kind.
type Record struct {
	Format int `json:"format"`
	// WriteID is new with each write, so a writer that lost the reply can tell whether its write landed.
	WriteID string `json:"writeId"`
	Kind    Kind   `json:"kind"`

	URN       resource.URN `json:"urn,omitempty"`
	Ownership *Ownership   `json:"ownership,omitempty"`
	// Program is the one that created the resource's object, if it had a stamp.
	Program *Program `json:"program,omitempty"`
	// Revision is new whenever the states change other than by a refresh.
	Revision string `json:"revision,omitempty"`
	Claim    *Claim `json:"claim,omitempty"`
	// MovedTo is set during a rename. Once that URN's record holds a state, this one's states are void.
	MovedTo resource.URN `json:"movedTo,omitempty"`
	// States are the live state, if there is one, and those that await deletion.
	States  []*State    `json:"states,omitempty"`
	Pending []Operation `json:"pendingOperations,omitempty"`

	// Name is an output's name, an extension's reference, a run's ID, a released object's type and ID, or the
	// command that finishes a handover.
	// Value is an output's or an extension's content.
	Name  string `json:"name,omitempty"`
	Value any    `json:"value,omitempty"`

	Secrets *apitype.SecretsProvidersV1 `json:"secrets,omitempty"`

	Snippet *Snippet `json:"snippet,omitempty"`
	// Position keeps the order of a stack's snippets, and of the resources that it was adopted with.
	Position int `json:"position,omitempty"`

	Runner *Runner `json:"runner,omitempty"`

	Config map[string]apitype.ConfigValue `json:"config,omitempty"`

	Features []string                   `json:"features,omitempty"`
	Fields   map[string]json.RawMessage `json:"fields,omitempty"`
}

// Owner says whose word permits a delete.
type Owner string

// The owners.
const (
	ByMarker Owner = "marker"
	ByRecord Owner = "record"
)

// Ownership says how plunge knows that a resource's object is the stack's to delete.
type Ownership struct {
	By  Owner  `json:"by"`
	Why string `json:"why"`
	// Unchecked is set where the type may take markers after all. A delete asks the provider again.
	Unchecked bool `json:"unchecked,omitempty"`
	// AwaitsUpdate is set for an object that gets its markers with the next update that the program asks for.
	AwaitsUpdate bool `json:"awaitsUpdate,omitempty"`
	// DropsMarkers is set for an object that came back without the markers that it was sent. It is sent none again.
	DropsMarkers bool `json:"dropsMarkers,omitempty"`
	// EmptyTags is set if the program gives the resource empty tags. It is then shown those, and not none, once the markers are hidden.
	EmptyTags bool `json:"emptyTags,omitempty"`
	// Formerly lists earlier URNs of the resource, which its live marker may still name.
	Formerly []resource.URN `json:"formerly,omitempty"`
	// FormerStores lists the IDs of other stores that the live marker may still name, as it does after a stack has moved.
	FormerStores []string `json:"formerStores,omitempty"`
	// ImportedAs is the URN marker, of this stack's, that the object had when it was imported, and may still have.
	ImportedAs string    `json:"importedAs,omitempty"`
	Autoname   *Autoname `json:"autoname,omitempty"`
}

// Namer says where an object's name came from.
type Namer string

// The namers.
const (
	NamedByPlunge   Namer = "plunge"
	NamedByProgram  Namer = "program"
	NamedByPattern  Namer = "pattern"
	NamedByProvider Namer = "provider"
	// NamedByNone is for a resource with no input that plunge knows to be its name.
	NamedByNone Namer = "none"
)

// Autoname tells of an object's name.
type Autoname struct {
	By Namer `json:"by"`
	// Name is left out if it is a secret.
	Name string `json:"name,omitempty"`
	// C1 is set where the name keeps a second create from making a second object. If not, Uncovered says why.
	C1        bool   `json:"c1"`
	Uncovered string `json:"uncovered,omitempty"`
}

// Program identifies a version of a program.
type Program struct {
	Commit string    `json:"commit"`
	Time   time.Time `json:"time"`
}

// Claim keeps other runs from writing a record, for as long as the run's lease lasts.
type Claim struct {
	Run string `json:"run"`
	// Runner outlasts the lease, so a run that finds the record changed can say by whom.
	Runner Runner `json:"runner"`
	// Needs are references that the run is about to add to the record.
	Needs []Reference `json:"needs,omitempty"`
	// Withdraws is set when the run is about to delete, replace or rename the resource.
	Withdraws bool `json:"withdraws,omitempty"`
}

// Runner says who is behind a run.
type Runner struct {
	User    string    `json:"user"`
	Host    string    `json:"host"`
	CIJob   string    `json:"ciJob,omitempty"`
	Started time.Time `json:"started"`
}

func (r Runner) String() string { return r.who() + ", started " + r.Started.UTC().Format(time.RFC3339) }

// who names the user, the machine, and the CI job if there is one.
func (r Runner) who() string {
	if r.CIJob != "" {
		return r.User + "@" + r.Host + ", CI job " + r.CIJob
	}
	return r.User + "@" + r.Host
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

// Encode returns the bytes of one write of the record, with a new write ID.
func (r *Record) Encode() ([]byte, error) {
	stamped := *r
	stamped.Format, stamped.WriteID = Format, rand.Text()
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(stamped)
	return body.Bytes(), err
}

// Decode reads the record stored at one of a stack's keys. It refuses, by that key, a record that
// is damaged, belongs at another key, or has a newer format.
func Decode(stack Stack, key string, body []byte) (*Record, error) {
	var record Record
	// A newer format may fail to decode, but its version is still read.
	err := json.Unmarshal(body, &record)
	if record.Format > Format {
		return nil, refusal.New(refusal.NewerRecordFormat, "a newer plunge wrote a record of stack %s", stack).
			About(key, "format", fmt.Sprintf("%d; this plunge reads up to %d", record.Format, Format)).
			WithFix("Upgrade plunge.")
	}
	if err == nil {
		err = record.check(stack, key)
	}
	if err != nil {
		return nil, refusal.New(refusal.DamagedRecord, "a record of stack %s cannot be read", stack).
			About(key, "cause", err.Error()).
			WithFix("Move it out of the stack, with its bytes kept. A lost record then comes back with `stack export --at` and\n"+
				"`stack import`, or with `state repair` and `up`. Begin with this, which prints the rest: %s",
				refusal.Command("plunge", "stack", "set-aside", "--stack", stack.QualifiedName()))
	}
	return &record, nil
}

func (r *Record) check(stack Stack, key string) error {
	if r.Format < 1 || r.WriteID == "" {
		return errors.New("it has no format or no writeId")
	}
	switch r.Kind {
	case KindResource:
		if err := r.checkResource(); err != nil {
			return err
		}
	case KindSecrets:
		if r.Secrets == nil || r.Secrets.Type == "" {
			return errors.New("it names no secrets provider")
		}
	case KindSnippet:
		if r.Snippet == nil {
			return errors.New("it holds no snippet")
		}
	case KindRun:
		if r.Runner == nil {
			return errors.New("it names no runner")
		}
	case KindOutput, KindExtension, KindConfig, KindSnapshot, KindHandover, KindReleased:
	default:
		return fmt.Errorf("its kind %q is unknown", r.Kind)
	}
	if own := r.KeyIn(stack); own != key {
		return fmt.Errorf("its content belongs at %s", own)
	}
	return nil
}

func (r *Record) checkResource() error {
	if !r.URN.IsValid() || r.MovedTo != "" && !r.MovedTo.IsValid() {
		return errors.New("it holds an invalid URN")
	}
	if len(r.States)+len(r.Pending) == 0 && r.Claim == nil {
		return errors.New("it holds no state, no pending operation and no claim")
	}
	for _, state := range r.States {
		if state == nil || state.URN != r.URN || state.Type == "" {
			return errors.New("one of its states is empty, or is another resource's")
		}
	}
	for _, operation := range r.Pending {
		if operation.Resource == nil || operation.Resource.URN != r.URN {
			return errors.New("one of its pending operations is empty, or is another resource's")
		}
	}
	if r.Ownership == nil || r.Ownership.By != ByMarker && r.Ownership.By != ByRecord {
		return errors.New(`its ownership is neither "marker" nor "record"`)
	}
	for _, former := range r.Ownership.Formerly {
		if !former.IsValid() {
			return errors.New("one of its former URNs is invalid")
		}
	}
	return nil
}
