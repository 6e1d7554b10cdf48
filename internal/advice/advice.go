// Package advice builds the commands and the sentences that tell a user how to resolve a refusal (an error with which plunge
// declines to act) or a warning. Each command names its stack, and can be pasted into a shell. When a message is printed,
// [refusal.Start.Adapt] adds what else the user's shell needs, such as the backend's URL or the project's folder.
//
// The store is plunge's state backend, and a record is its saved state of one resource. An object is the thing in the cloud
// that a resource manages, and its markers are the tags that name its owner: a stack, a resource and a store.
//
// The package only makes text. It must not know the store or any provider, and decides nothing about a run.
package advice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/owners"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// Commands spells the commands for one stack.
type Commands struct{ rules owners.Rules }

// For returns the commands for the stack that the rules are for.
func For(rules owners.Rules) Commands { return Commands{rules} }

// CommandOn returns a plunge command for a stack. The words have to be quoted for a shell already.
func CommandOn(stack records.Stack, words ...string) string {
	return "plunge " + strings.Join(words, " ") + " --stack " + refusal.Command(stack.QualifiedName())
}

// Command is [CommandOn] for this stack.
func (c Commands) Command(words ...string) string { return CommandOn(c.rules.Stack, words...) }

// StockCommand returns a command for the stock pulumi binary, with PULUMI_BACKEND_URL set to the store's location. It acts on the
// checkpoint and the locks that stock Pulumi keeps there for this stack, not on plunge's records. words have to be quoted already.
func (c Commands) StockCommand(words string) string {
	return refusal.StockOnStore + " " + words + " --stack " + refusal.Command(c.rules.Stack.QualifiedName())
}

// DropCommand returns the command that drops a resource's record, and leaves its object as it is.
func (c Commands) DropCommand(urn resource.URN) string {
	return c.Command("state delete", refusal.Quoted(string(urn)))
}

// ImportCommand returns the command that imports an object as a resource. It turns off the protection that an import sets by default.
// flags are further flags for `plunge import`, and are quoted here.
func (c Commands) ImportCommand(urn resource.URN, id string, flags ...string) string {
	start := []string{"plunge", "import", "--stack", c.rules.Stack.QualifiedName(), "--protect=false"}
	return refusal.Command(slices.Concat(start, flags, []string{"--", string(urn.Type()), urn.Name(), id})...)
}

// ClearCreatesCommand returns the command that drops the stack's pending creates. Any object that they made stays in the cloud.
func (c Commands) ClearCreatesCommand() string { return c.Command("refresh --clear-pending-creates") }

// KeepRecords returns the advice for a stack that has two states, because stock Pulumi has written a checkpoint for it although
// plunge keeps it in records. The advice gives the commands for going on from either one.
func (c Commands) KeepRecords() string {
	return fmt.Sprintf("To go on from the records, run the command below. It backs up stock's checkpoint, and lists the objects that are only in that.\n  %s\n"+
		"To go on from stock's state instead, first save it with stock Pulumi:\n  %s\nThen run the command above, and these:\n  %s\n  %s",
		c.Command("stack adopt --keep-records"), c.StockCommand("stack export --file stock.json"),
		c.Command("stack export --file records.json"), c.Command("stack import --file stock.json"))
}

// RecordOwnedSetting returns an assignment to the environment variable PLUNGE_RECORD_OWNED that adds a type to those already listed.
// Objects of a listed type are neither marked nor checked for markers: a record alone is enough for plunge to delete one.
func (c Commands) RecordOwnedSetting(resourceType tokens.Type) string {
	listed := lists.AppendNew(slices.Clone(c.rules.RecordOwned), string(resourceType))
	return "PLUNGE_RECORD_OWNED=" + refusal.Command(strings.Join(listed, ","))
}

// Alias returns the advice for a resource that may have been renamed from another.
func Alias(former resource.URN) string {
	return fmt.Sprintf("If the resource was renamed, give it an alias: %s", refusal.Quoted(string(former)))
}

// CountOfObjects returns "1 object", "2 objects", and so on.
func CountOfObjects(n int) string {
	if n == 1 {
		return "1 object"
	}
	return fmt.Sprintf("%d objects", n)
}

// DescribeMarkers returns an object's markers as a message shows them.
func DescribeMarkers(tags markers.Tags) string {
	if len(tags) == 0 {
		return "none"
	}
	return tags.String()
}
