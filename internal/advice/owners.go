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

// ClaimCommand returns the `plunge claim` command that writes a resource's markers on the object that its record holds. live are the
// markers that the object has now, or nil if it has none. If they name another owner, the command has the flag that permits
// writing over them.
func (c Commands) ClaimCommand(urn resource.URN, live markers.Tags) string {
	words := []string{"claim", refusal.Quoted(string(urn))}
	switch from := c.otherOwner(live); {
	case from != "":
		words = append(words, "--from", refusal.Command(from))
	case live.Stack() != "" && !live.NamesResource(urn):
		// The markers name this stack but not this resource. That counts as another owner too, so --from has to name this stack.
		words = append(words, "--from", refusal.Command(c.rules.Stack.String()))
	}
	return c.Command(append(words, c.storeFlagFor(live)...)...)
}

// ReleaseCommand returns the `plunge release --id` command, which takes the markers off an object that no record holds. urn gives the
// object's type. live are the object's markers, and may be nil if they are known to name this stack and store. provider is the
// provider to reach the object through, and may be empty unless the stack has several for that package.
func (c Commands) ReleaseCommand(urn resource.URN, id string, live markers.Tags, provider resource.URN) string {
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

// OwnersReleaseCommand returns the `plunge release` command for the stack that urn names, which may not be the current one. The command
// takes the markers off the resource's object and drops its record, so that another resource can import the object.
func OwnersReleaseCommand(urn resource.URN) string {
	return CommandOn(recorded.StackOf(urn), "release", refusal.Quoted(string(urn)))
}

// storeFlagFor returns the --take-from-store flag if the markers name a stack of this name in another store, and otherwise nil.
// --from cannot tell that stack from this one, since it takes only a project and a stack.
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

// TakeFromStoreFlag returns the --take-from-store flag, quoted for a shell, with the ID of the store that live names. The flag
// lets a command take over the objects that a stack of the same name has marked from that store.
func TakeFromStoreFlag(live markers.Tags) string {
	if strings.ContainsFunc(live.Store(), unicode.IsControl) {
		// Anyone who can tag an object chooses this text, and it goes to a terminal.
		return "--take-from-store <ID>"
	}
	return "--take-from-store " + refusal.Command(live.Store())
}

// OtherStore returns the advice for an object that a stack of this name has marked from another store: log in to that store, or
// take the object over. The text says "as shown", so the caller has to print the command that takes it over as well.
func (c Commands) OtherStore() string {
	return fmt.Sprintf("This store's ID is %s. If the stack is kept in another store, log in to that one, with `plunge login <URL>`; "+
		"`plunge status` shows each store's ID.\nIf that store is gone for good, take the objects over, as shown. Its stack can then neither update nor delete them.",
		c.rules.StoreID)
}

// UnreadableOwner refuses a write to an object whose markers could not be read. cause is the provider's error.
func (c Commands) UnreadableOwner(urn resource.URN, id, cause string) *refusal.Error {
	return refusal.New(refusal.OverwriteRefused, "an object's marker cannot be read, so a write might take it from its owner").
		About(string(urn), "id", id, "cause", cause).
		WithFix("Fix the cause, and run the command again. For a type that its provider cannot read, set: %s", c.RecordOwnedSetting(urn.Type()))
}
