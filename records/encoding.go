package records

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"

	json "github.com/go-json-experiment/json/v1"

	"github.com/plunge-iac/plunge/internal/refusal"
)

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
		refused := refusal.New(refusal.DamagedRecord, "a record of stack %s cannot be read", stack).
			About(key, "cause", err.Error()).
			WithFix("Set it aside, which keeps its content. You can then get the record back with `stack export --at` and\n"+
				"`stack import`, or with `state repair` and `up`. Begin with this, which prints the rest: %s",
				refusal.Command("plunge", "stack", "set-aside", "--stack", stack.QualifiedName()))
		return nil, &DamagedError{Cause: err, refused: refused}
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
			return errors.New("it has no snippet")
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
		return errors.New("it has an invalid URN")
	}
	if len(r.States)+len(r.Pending) == 0 && r.Claim == nil {
		return errors.New("it has no state, no pending operation and no reservation")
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
