// Package refusal defines the named errors with which plunge declines to go on: their names, their text and their exit
// codes. It also adapts the commands that they suggest to the way that plunge was started.
//
// It must not know when anything is refused, and imports no other package of plunge's.
package refusal

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// Name identifies a kind of refusal. Scripts match on these, so they never change.
type Name string

// The refusals. docs/errors.md explains each.
const (
	AdoptionRequired      Name = "AdoptionRequiredError"
	BackendMismatch       Name = "BackendMismatchError"
	BindRefused           Name = "BindRefusedError"
	ClaimRefused          Name = "ClaimRefusedError"
	Collision             Name = "CollisionError"
	ContractRefused       Name = "ContractRefusedError"
	DamagedRecord         Name = "DamagedRecordError"
	DeleteRefused         Name = "DeleteRefusedError"
	EmptyRefresh          Name = "EmptyRefreshError"
	EmulatorCredentials   Name = "EmulatorCredentialsError"
	GuardRefused          Name = "GuardRefusedError"
	HandoverRefused       Name = "HandoverRefusedError"
	ImportRefused         Name = "ImportRefusedError"
	InFlightDependency    Name = "InFlightDependencyError"
	LegacyLayout          Name = "LegacyLayoutError"
	MarkerRefused         Name = "MarkerRefusedError"
	MissingMetadataURL    Name = "MissingMetadataURLError"
	MissingRecords        Name = "MissingRecordsError"
	MissingReference      Name = "MissingReferenceError"
	MoveRefused           Name = "MoveRefusedError"
	NameInUse             Name = "NameInUseError"
	NewerRecordFormat     Name = "NewerRecordFormatError"
	NoEarlierState        Name = "NoEarlierStateError"
	NotGranted            Name = "NotGrantedError"
	OlderProgram          Name = "OlderProgramError"
	OtherStore            Name = "OtherStoreError"
	OverwriteRefused      Name = "OverwriteRefusedError"
	PendingCreate         Name = "PendingCreateError"
	PlanMoved             Name = "PlanMovedError"
	RandomAutonamePattern Name = "RandomAutonamePatternError"
	RecordConflict        Name = "RecordConflictError"
	RecordTooLarge        Name = "RecordTooLargeError"
	RecoveryRefused       Name = "RecoveryRefusedError"
	ReleaseRefused        Name = "ReleaseRefusedError"
	SecretsMismatch       Name = "SecretsMismatchError"
	StackHeld             Name = "StackHeldError"
	StackNotAllowed       Name = "StackNotAllowedError"
	StackProtected        Name = "StackProtectedError"
	StockCheckpoint       Name = "StockCheckpointError"
	UnknownQueryKey       Name = "UnknownQueryKeyError"
	UnstampedPlan         Name = "UnstampedPlanError"
	UnstoredResults       Name = "UnstoredResultsError"
	UnsupportedCLI        Name = "UnsupportedCLIError"
	UnsupportedOnRecords  Name = "UnsupportedOnRecordsError"
	UnwrappedProvider     Name = "UnwrappedProviderError"
	VersionMismatch       Name = "VersionMismatchError"
)

// The exit codes of refusals.
const (
	// ExitPlan is for a saved plan that cannot be applied.
	ExitPlan = 40
	// ExitConflict is for a conflict with another run, which a rerun may clear.
	ExitConflict = 41
	// ExitRefused is for every other refusal.
	ExitRefused = 42
)

// Error is a refusal: its name, the cause, what it concerns and what resolves it.
type Error struct {
	Name  Name   `json:"name"`
	Cause string `json:"cause"`
	Items []Item `json:"items,omitempty"`
	Fix   string `json:"fix,omitempty"`
	// Blockers are the runs whose end would clear a conflict.
	Blockers []Blocker `json:"blockers,omitempty"`
}

// Blocker identifies another run, which has reserved what the refused run needs. Run is that run's ID. Runner is text for the
// user that says who started it, on which machine and when.
type Blocker struct {
	Project string `json:"project"`
	Stack   string `json:"stack"`
	Run     string `json:"run"`
	Runner  string `json:"runner"`
}

// String names the run for the user, with its ID as `plunge status` shows it.
func (b Blocker) String() string { return b.Runner + " (run " + ShortRunID(b.Run) + ")" }

// ShortRunID returns the start of a run's ID, which is enough to tell a stack's runs apart.
func ShortRunID(run string) string { return fmt.Sprintf("%.8s", strings.TrimPrefix(run, "exclusive-")) }

// Item is one thing that a refusal concerns. Subject names it, for example by a resource's URN or a key in the store.
type Item struct {
	Subject string `json:"subject"`
	Facts   []Fact `json:"facts,omitempty"`
}

// Fact is one labelled line under an [Item].
type Fact struct {
	Label string `json:"label"`
	Value string `json:"value"`
}

// New returns a refusal whose cause is the formatted text. Add to it with [Error.About] and [Error.WithFix].
func New(name Name, format string, args ...any) *Error {
	return &Error{Name: name, Cause: fmt.Sprintf(format, args...)}
}

// About adds an item. Facts alternate between label and value.
func (e *Error) About(subject string, facts ...string) *Error {
	item := Item{Subject: subject}
	for i := 0; i+1 < len(facts); i += 2 {
		item.Facts = append(item.Facts, Fact{Label: facts[i], Value: facts[i+1]})
	}
	e.Items = append(e.Items, item)
	return e
}

// WithFix says what resolves the refusal. It need not say whether anything was changed; see [Error.InFull].
func (e *Error) WithFix(format string, args ...any) *Error {
	e.Fix = fmt.Sprintf(format, args...)
	return e
}

// Rewritten returns a copy in which the cause, the fix, and the items' subjects and values have been through rewrite.
// Callers use it to mask secrets. The name, the facts' labels and the blockers are unchanged. A nil refusal stays nil.
func (e *Error) Rewritten(rewrite func(string) string) *Error {
	if e == nil {
		return nil
	}
	copied := &Error{Name: e.Name, Cause: rewrite(e.Cause), Fix: rewrite(e.Fix), Blockers: e.Blockers}
	for _, item := range e.Items {
		var facts []string
		for _, fact := range item.Facts {
			facts = append(facts, fact.Label, rewrite(fact.Value))
		}
		copied.About(rewrite(item.Subject), facts...)
	}
	return copied
}

// Headline is the refusal in one line.
func (e *Error) Headline() string { return string(e.Name) + ": " + e.Cause }

func (e *Error) Error() string {
	var text strings.Builder
	text.WriteString(e.Headline())
	for _, item := range e.Items {
		fmt.Fprintf(&text, "\n\n  %s", item.Subject)
		for _, fact := range item.Facts {
			fmt.Fprintf(&text, "\n    %-10s %s", fact.Label+":", fact.Value)
		}
	}
	if e.Fix != "" {
		text.WriteString("\n\n" + e.Fix)
	}
	return text.String()
}

// The sentences with which [Error.InFull] ends.
const (
	nothingChanged = "Nothing was changed."
	partlyChanged  = "The command had begun to make changes when it stopped. `plunge log` shows any resources that it changed."
)

// InFull is the text that ends a refused command: the refusal, and then whether the command had changed anything. The code that
// refuses cannot know that, since it sees only one step. So if a fix says that nothing was changed, that is left out.
func (e *Error) InFull(mayHaveChanged bool) string {
	shown, ending := *e, nothingChanged
	if shown.Fix = strings.TrimSpace(strings.TrimPrefix(e.Fix, nothingChanged)); mayHaveChanged {
		ending = partlyChanged
	}
	return shown.Error() + "\n\n" + ending
}

// ExitCode is the code with which a refused command exits.
func (e *Error) ExitCode() int {
	switch e.Name {
	case PlanMoved, UnstampedPlan:
		return ExitPlan
	case RecordConflict, InFlightDependency:
		return ExitConflict
	default:
		return ExitRefused
	}
}

// Is reports whether err is a refusal of that name.
func Is(err error, name Name) bool {
	refused, ok := errors.AsType[*Error](err)
	return ok && refused.Name == name
}

// Command spells a command line so that a POSIX shell reads back the same words.
func Command(words ...string) string { return shellescape.QuoteCommand(words) }

// Quoted spells one word for a shell, always in single quotes, as Pulumi prints URNs.
func Quoted(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// Printable quotes a name that has control characters, so that printing it cannot steer the terminal.
func Printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.Quote(name)
	}
	return name
}
