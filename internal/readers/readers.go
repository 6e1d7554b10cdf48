// Package readers works out what one stack uses of another, and which of those uses a run would break.
//
// A reader is a stack that has a StackReference to another. [Of] turns a reader's state into one [Entry] for each stack that it
// reads. The store keeps those entries as an index, so that a run of the stack that is read can call [AtRisk] without opening any
// reader.
//
// The package works on values alone. It must not know the store or any provider.
package readers

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/records"
)

// format is the version of an entry's JSON that this plunge writes, and the newest that it reads.
const format = 1

// Entry says what one reader uses of one stack. It has no value of either stack's, secret or not.
type Entry struct {
	Format int           `json:"format"`
	Stack  records.Stack `json:"stack"`
	Reader records.Stack `json:"reader"`
	// Uses are in the order of their URNs.
	Uses []Use `json:"uses"`
}

// Use says what one of a reader's resources takes from the stack.
type Use struct {
	Resource resource.URN `json:"resource"`
	// Outputs names the outputs whose values are in the resource's inputs.
	Outputs []string `json:"outputs,omitempty"`
	// Digests stand for the values that the resource has taken, so that an ID is still recognized once no output has it. A secret
	// gets none, since a digest would let someone test guesses.
	Digests []string `json:"digests,omitempty"`
	// MayUseAny is set if the resource takes something that could not be traced to one output.
	MayUseAny bool `json:"mayUseAny,omitempty"`
}

// Prefix begins the key of each entry about a stack's readers.
func Prefix(stack records.Stack) string { return "readers/" + stack.String() + "/" }

// Key is where the store keeps the entry of what reader uses of stack.
func Key(stack, reader records.Stack) string { return Prefix(stack) + reader.String() }

// ReaderAt returns the reader whose entry has that key. It returns false for a stray file.
func ReaderAt(stack records.Stack, key string) (records.Stack, bool) {
	project, name, _ := strings.Cut(strings.TrimPrefix(key, Prefix(stack)), "/")
	reader := records.Stack{Project: project, Name: name}
	return reader, reader.Check() == nil
}

// Encode returns the entry as it is stored. Equal entries have equal bytes.
func (e Entry) Encode() []byte {
	body, _ := json.Marshal(e) // It has only strings, numbers and booleans.
	return append(body, '\n')
}

// Decode reads the entry that is stored for a stack and its reader.
func Decode(stack, reader records.Stack, body []byte) (entry Entry, err error) {
	switch err := json.Unmarshal(body, &entry); {
	case entry.Format > format:
		return entry, fmt.Errorf("%s was written by a newer plunge", Key(stack, reader))
	case err != nil || entry.Stack != stack || entry.Reader != reader:
		return entry, fmt.Errorf("%s is damaged", Key(stack, reader))
	}
	return entry, nil
}
