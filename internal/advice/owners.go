package advice

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/plunge-iac/plunge/internal/recorded"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
)

// This file spells the commands that change which owner an object's markers name.

// Take returns the command that claims a recorded object, from whichever owner its live markers name.
func (c Commands) Take(urn resource.URN, live markers.Tags) string {
	words := []string{"claim", refusal.Quoted(string(urn))}
	switch from := c.otherOwner(live); {
	case from != "":
		words = append(words, "--from", refusal.Command(from))
	case live.Stack() != "" && !live.Name(urn):
		words = append(words, "--from", refusal.Command(c.rules.Stack.String()))
	}
	return c.Command(append(words, c.storeFlagFor(live)...)...)
}

// Free returns the command that takes the markers off an object that no record holds. live are those markers, if they
// may name another owner. provider may be empty.
func (c Commands) Free(urn resource.URN, id string, live markers.Tags, provider resource.URN) string {
	words := []string{"release", refusal.Quoted(string(urn)), "--id", refusal.Quoted(id)}
	if from := c.otherOwner(live); from != "" {
		words = append(words, "--from", refusal.Command(from))
	}
	words = append(words, c.storeFlagFor(live)...)
	if provider != "" {
		words = append(words, "--provider", refusal.Quoted(string(provider)))
	}
	return c.Command(words...)
}

// ReleaseByOwner returns the command with which a resource's own stack lets go of its object.
func ReleaseByOwner(urn resource.URN) string {
	return CommandOn(recorded.StackOf(urn), "release", refusal.Quoted(string(urn)))
}

// storeFlagFor is needed where the markers name a stack of this name in another store, which --from cannot tell from this one.
func (c Commands) storeFlagFor(live markers.Tags) []string {
	if !live.OfStack(c.rules.Stack.String()) || !c.rules.InOtherStore(live) {
		return nil
	}
	return []string{TakeFromStoreFlag(live)}
}

// otherOwner returns the value of --from for markers, or "" if they name no other stack.
func (c Commands) otherOwner(live markers.Tags) string {
	switch {
	case live.OfStack(c.rules.Stack.String()):
		return ""
	case strings.ContainsFunc(live.Stack(), unicode.IsControl):
		// Anyone who can tag an object chooses this text, and it goes to a terminal.
		return "<project>/<stack>"
	}
	return live.Stack()
}

// TakeFromStoreFlag is how a command is told to take over the objects that have those markers.
func TakeFromStoreFlag(live markers.Tags) string {
	if strings.ContainsFunc(live.Store(), unicode.IsControl) {
		// Anyone who can tag an object chooses this text, and it goes to a terminal.
		return "--take-from-store <ID>"
	}
	return "--take-from-store " + refusal.Command(live.Store())
}

// OtherStore names the two ways on from an object that a stack of this name has marked from another store.
func (c Commands) OtherStore() string {
	return fmt.Sprintf("This store's ID is %s. If the stack is kept in another store, log in to that one, with `plunge login <URL>`; "+
		"`plunge status` shows each store's ID.\nIf that store is gone for good, take the objects over, as shown. Its stack can then neither update nor delete them.",
		c.rules.StoreID)
}

// UnreadableOwner refuses a write to an object whose markers could not be read. cause is the provider's error.
func (c Commands) UnreadableOwner(urn resource.URN, id, cause string) *refusal.Error {
	return refusal.New(refusal.OverwriteRefused, "an object's marker cannot be read, so a write might take it from its owner").
		About(string(urn), "id", id, "cause", cause).
		WithFix("Fix the cause, and run the command again. For a type that its provider cannot read, set: %s", c.RecordOwned(urn.Type()))
}
