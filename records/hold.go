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

// Hold keeps changing runs off a stack while someone repairs it.
type Hold struct {
	Reason string    `json:"reason"`
	Runner Runner    `json:"runner"`
	Since  time.Time `json:"since"`
}

// HoldKey is where a stack's hold is. It lies outside [Stack.Prefix], so that a release which knows
// no holds still opens the stack.
func (s Stack) HoldKey() string { return "holds/" + s.String() + "/hold" }

func (h Hold) String() string {
	return fmt.Sprintf("by %s since %s: %s", h.Holder(), h.Since.UTC().Format(time.RFC3339), h.Reason)
}

// Holder says who placed the hold.
func (h Hold) Holder() string { return h.Runner.who() }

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

// storedHold begins as every record does.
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

// DecodeHold reads what is stored at [Stack.HoldKey]. One that cannot be read is refused, and so still holds.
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

// IsFor reports whether this is the hold of the repair that a run says it is part of. A run that names none gives "".
func (h Hold) IsFor(reason string) bool { return reason != "" && reason == h.Reason }

// UnholdCommand is the command line that lifts the stack's hold.
func (s Stack) UnholdCommand() string {
	return refusal.Command("plunge", "unhold", "--stack", s.QualifiedName())
}
