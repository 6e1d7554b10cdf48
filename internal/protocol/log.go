package protocol

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/records"
)

// Point is a point in a stack's past: the end of a run in its log, the start of one, or a time. The zero value is the present.
type Point struct {
	Run    int       `json:"run,omitempty"`
	Before bool      `json:"before,omitempty"`
	Time   time.Time `json:"time,omitzero"`
}

// IsZero reports whether the point is the present.
func (p Point) IsZero() bool { return p.Run == 0 && p.Time.IsZero() }

// String returns the point as [ParsePoint] reads it. The present is "now".
func (p Point) String() string {
	switch {
	case p.Before:
		return fmt.Sprint("before-", p.Run)
	case p.Run > 0:
		return strconv.Itoa(p.Run)
	case p.IsZero():
		return "now"
	}
	return past.Format(p.Time)
}

// InWords returns the point as a message puts it, as in "after run 12".
func (p Point) InWords() string {
	switch {
	case p.Before:
		return fmt.Sprint("before run ", p.Run)
	case p.Run > 0:
		return fmt.Sprint("after run ", p.Run)
	case p.IsZero():
		return "now"
	}
	return "at " + p.String()
}

var runPattern = regexp.MustCompile(`^(before-)?#?0*([1-9]\d{0,7})$`)

// ParsePoint reads a run's number, such as "12" or "before-12", or a time that [past.ParseTime] takes.
func ParsePoint(text string, now time.Time) (Point, error) {
	if match := runPattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text))); match != nil {
		number, err := strconv.Atoi(match[2])
		return Point{Run: number, Before: match[1] != ""}, err
	}
	at, err := past.ParseTime(text, now)
	if err != nil {
		return Point{}, fmt.Errorf("%w; or give a run's number from `plunge log`, as in 12 or before-12", err)
	}
	return Point{Time: at}, nil
}

// LogRequest is `plunge log`.
type LogRequest struct {
	Stack records.Stack `json:"stack"`
	// Limit is the most runs to return, or 0 for all.
	Limit int `json:"limit,omitempty"`
	// Since and Resource, if set, leave out the runs that had ended by then, and those that did not change that resource.
	Since    time.Time    `json:"since,omitzero"`
	Resource resource.URN `json:"resource,omitempty"`
	// WithChanges asks for each resource that each run has changed, and not only for their counts.
	WithChanges bool `json:"withChanges,omitempty"`
}

// ShowRequest is `plunge log show`.
type ShowRequest struct {
	Stack records.Stack `json:"stack"`
	Run   int           `json:"run"`
}

// DiffRequest is `plunge diff`.
type DiffRequest struct {
	Stack records.Stack `json:"stack"`
	From  Point         `json:"from"`
	To    Point         `json:"to"`
}

// RestoreRequest is `plunge restore`. With no Confirmed it only asks what would be done.
type RestoreRequest struct {
	Stack records.Stack `json:"stack"`
	To    Point         `json:"to"`
	// Confirmed is the digest in the plan that the user has agreed to.
	Confirmed string `json:"confirmed,omitempty"`
	// DryRun is set if the user wants only to see the plan.
	DryRun bool `json:"dryRun,omitempty"`
}

// PruneRequest is `plunge log prune`.
type PruneRequest struct {
	// Stack is the zero value for every stack of the store, including those that have been removed.
	Stack records.Stack `json:"stack"`
	// Before, if set, also prunes the entries of runs that ended before then, though they have not expired.
	Before time.Time `json:"before,omitzero"`
	DryRun bool      `json:"dryRun,omitempty"`
}

// Pruned says how many entries have been removed from a stack's log, or would be.
type Pruned struct {
	Stack   records.Stack `json:"stack"`
	Entries int           `json:"entries"`
}

// StackKey is a stack's secrets provider, which is nil if it has none yet. Previous is set if a change of key was cut short.
type StackKey struct {
	Secrets  *apitype.SecretsProvidersV1 `json:"secrets,omitempty"`
	Previous *apitype.SecretsProvidersV1 `json:"previous,omitempty"`
}

// KeyChangeRequest is `stack change-secrets-provider`. From is nil for a stack that has no key yet.
type KeyChangeRequest struct {
	Stack records.Stack               `json:"stack"`
	From  *apitype.SecretsProvidersV1 `json:"from,omitempty"`
	To    apitype.SecretsProvidersV1  `json:"to"`
}

// KeyChangeResult says what a change of key has done, and what it has left in the store that an old key can open.
type KeyChangeResult struct {
	// Secrets counts the encrypted values in the stack's records.
	Secrets int `json:"secrets"`
	// KeepsVersions is set for a bucket, whose earlier versions of the records have the old ciphertext.
	KeepsVersions bool `json:"keepsVersions,omitempty"`
	// Folders are those in the store that hold earlier copies of the stack's state.
	Folders []string `json:"folders,omitempty"`
	// EntriesLeft is set if some entries of the log are still under another key than the new one.
	EntriesLeft bool `json:"entriesLeft,omitempty"`
}
