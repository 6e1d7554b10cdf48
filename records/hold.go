package records

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/plunge-iac/plunge/internal/refusal"
)

// Hold is what `plunge hold` stores. It keeps runs from changing a stack while someone repairs it.
type Hold struct {
	Reason string    `json:"reason"`
	Runner Runner    `json:"runner"`
	Since  time.Time `json:"since"`
}

// HoldKey returns the key of the stack's hold. It lies outside [Stack.Prefix], so it is not read as one of the stack's
// records.
func (s Stack) HoldKey() string { return "holds/" + s.String() + "/hold" }

func (h Hold) String() string {
	return fmt.Sprintf("by %s since %s: %s", h.Holder(), h.Since.UTC().Format(time.RFC3339), h.Reason)
}

// Holder says who placed the hold.
func (h Hold) Holder() string { return h.Runner.Who() }

// Check rejects a reason that says nothing, or that is not fit to print on others' terminals.
func (h Hold) Check() error {
	const maxReason = 500
	steersTerminal := func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) }
	switch {
	case strings.TrimSpace(h.Reason) == "":
		return errors.New("the reason is empty")
	case !utf8.ValidString(h.Reason) || strings.ContainsFunc(h.Reason, steersTerminal):
		return errors.New("the reason has a line break, a control character or invalid UTF-8")
	case utf8.RuneCountInString(h.Reason) > maxReason:
		return fmt.Errorf("the reason has over %d characters", maxReason)
	}
	return nil
}

const kindHold Kind = "hold"

// storedHold is a hold as it is stored, with the same first fields as every record.
type storedHold struct {
	Format  int    `json:"format"`
	WriteID string `json:"writeId"`
	Kind    Kind   `json:"kind"`
	Hold
}

// Encode returns the bytes of one write of the hold.
func (h Hold) Encode() ([]byte, error) {
	body, err := json.MarshalIndent(storedHold{Format: Format, WriteID: rand.Text(), Kind: kindHold, Hold: h}, "", "  ")
	return append(body, '\n'), err
}

// DecodeHold reads what is stored at [Stack.HoldKey]. A hold that cannot be read gives a refusal, so it still keeps
// runs off the stack.
func DecodeHold(stack Stack, body []byte) (*Hold, error) {
	var stored storedHold
	err := json.Unmarshal(body, &stored)
	if stored.Format > Format {
		return nil, refusal.New(refusal.NewerRecordFormat, "a newer plunge has put a hold on stack %s", stack).
			About(stack.HoldKey()).WithFix("Upgrade plunge.")
	}
	if err == nil {
		err = stored.Check()
	}
	if err != nil {
		return nil, refusal.New(refusal.DamagedRecord, "stack %s has a hold that cannot be read", stack).
			About(stack.HoldKey(), "cause", err.Error()).
			WithFix("If nobody is repairing the stack, run: %s", stack.UnholdCommand())
	}
	return &stored.Hold, nil
}

// IsFor reports whether a run that gives this reason is part of the repair that the hold is for, and so may go ahead.
// An empty reason never matches.
func (h Hold) IsFor(reason string) bool { return reason != "" && reason == h.Reason }

// UnholdCommand is the command line that lifts the stack's hold.
func (s Stack) UnholdCommand() string {
	return refusal.Command("plunge", "unhold", "--stack", s.QualifiedName())
}
