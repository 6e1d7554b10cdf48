package help

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plunge-iac/plunge/internal/agent"
)

// PulumiCommand is what plunge has to add to the help of one of Pulumi's commands.
type PulumiCommand struct {
	// Name is Pulumi's own name for the command, and not an alias.
	Name string
	// Short is set for a command that `plunge --help` lists.
	Short string
	// Note says how the command differs under plunge.
	Note    string
	Example string
	// defaults are the things that plunge does without being asked, with the way to turn each off.
	defaults []row
}

var updateDefaults = []row{
	{"No lock", "Each resource is reserved only while it changes, so two updates can run at once. If both would change one resource, " +
		"the later one stops with exit code 41. See --wait."},
	{"Refresh", "Each object is read first. The update puts back values that were changed outside Pulumi and creates missing objects " +
		"again, but keeps what was added. PLUNGE_REFRESH=false turns that off, and --refresh gives you Pulumi's own refresh instead."},
	{"Markers", "Objects get tags or labels that name their stack, so your cloud role needs the right to tag. An object whose type takes " +
		"tags is deleted only if they name this stack. PLUNGE_MARKERS=false turns this off, and the next two with it."},
	{"Stable names", "Where plunge can, a generated name has the same suffix in every run. Such an object is deleted before its " +
		"replacement is created, unless another resource depends on it. PLUNGE_REPLACE=create-first changes that."},
	{"Binding", "If a killed run has left an object with a resource's markers, and plunge can find it, the resource takes that object " +
		"and no second one is created."},
}

const needsStack = "It needs the stack to itself, so it stops with exit code 41 while another run is changing the stack."

// PulumiCommands lists the commands of Pulumi's to which plunge adds a flag, a default or a limit.
var PulumiCommands = []PulumiCommand{
	{
		Name: "up", Short: "Create or update a stack's resources", defaults: updateDefaults,
		Note:    "If the preview shows that plunge would refuse a step, the update does not start.",
		Example: "  plunge up\n  plunge up --yes --wait 10m\n  plunge up --yes --no-replace --max-deletes 3",
	},
	{
		Name: "preview", Short: "Show what an update would do, and whether plunge would refuse it", defaults: updateDefaults,
		Note: "A preview changes nothing, and fails if plunge would refuse the update. A plan that is saved with --save-plan applies only " +
			"while the records that it has read are unchanged; otherwise \"plunge up --plan\" stops with exit code 40.",
		Example: "  plunge preview --diff\n  plunge preview --save-plan plan.json --report report.md",
	},
	{
		Name: "destroy", Short: "Delete a stack's objects, once their markers show them to be its own",
		Note: "plunge first reads each object that should have markers. If any lacks them or has another owner's, the destroy is refused. " +
			"After \"plunge stack adopt\", write the markers with \"plunge claim --all\".",
		Example: "  plunge destroy\n  plunge destroy --yes --no-break",
	},
	{
		Name: "refresh", Short: "Make a stack's records agree with the cloud",
		Note:    "This is Pulumi's own refresh, and takes no lock. To see how the cloud differs without changing the records, use \"plunge audit\".",
		Example: "  plunge refresh --yes --wait 10m",
	},
	{
		Name: "import", Short: "Take an existing object into a stack",
		Note: "An object that another stack has marked is refused; \"plunge move\" or \"plunge release\" hands it over. " +
			"An imported object gets its markers from the next \"plunge up\" or from \"plunge claim\".",
		Example: "  plunge import aws:ec2/vpc:Vpc main vpc-0a1b2c3d",
	},
	{
		Name: "cancel",
		Note: "There is no lock to remove, so this changes nothing and exits 0. It warns of any live run, which goes on. To stop a run, " +
			"press Ctrl-C in its terminal or cancel its CI job.",
		Example: "  plunge cancel --stack dev",
	},
	{
		Name: "stack", Short: "Create, select, list, export and remove stacks",
		Note: "The stacks are in plunge's store, which works as a Pulumi DIY backend does: a stack's full name is " +
			"organization/<project>/<stack>, and the commands that need Pulumi Cloud fail.",
		Example: "  plunge stack init dev\n  plunge stack adopt --stack prod\n  plunge stack eject --stack prod",
	},
	{
		Name:    "stack export",
		Note:    "--version is refused, since the store keeps no numbered copies of a stack. Use --at.",
		Example: "  plunge stack export --file state.json\n  plunge stack export --at '2h ago' --file earlier.json",
	},
	{
		Name:    "stack import",
		Note:    needsStack + " To bring in a stack from stock Pulumi, use \"plunge stack adopt --file\".",
		Example: "  plunge stack import --file state.json --wait 10m",
	},
	{
		Name:    "stack history",
		Note:    "This is refused, apart from the last update of the same script. \"plunge log\" lists the runs that have changed a stack.",
		Example: "  plunge log",
	},
	{
		Name:    "stack migrate",
		Note:    "This is refused. Export the stack with stock Pulumi, and adopt that file.",
		Example: "  plunge stack adopt --file state.json",
	},
	{
		Name:    "stack remove",
		Note:    needsStack + " The stack's log stays, so \"plunge restore\" can bring it back. --remove-backups is refused; use \"plunge log prune\".",
		Example: "  plunge stack rm dev",
	},
	{
		Name:    "stack rename",
		Note:    needsStack + " The objects keep the markers of the old name, which plunge accepts, until the next \"plunge up\".",
		Example: "  plunge stack rename staging --stack dev",
	},
	{
		Name:    "stack change-secrets-provider",
		Note:    needsStack + " If it is cut short, run it again. With no terminal, it reads a new passphrase from standard input.",
		Example: "  plunge stack change-secrets-provider passphrase",
	},
	{
		Name: "state", Short: "Edit a stack's records",
		Note: "These commands edit the records. \"state delete\" leaves the object with this stack's markers; to let another stack have it, " +
			"use \"plunge release\" or \"plunge move\".",
		Example: "  plunge state unprotect 'urn:pulumi:dev::shop::aws:sqs/queue:Queue::orders'",
	},
	{
		Name:    "state move",
		Note:    "This does what \"plunge move\" does: it also rewrites the objects' markers, and needs both stacks to itself. If it is cut short, run it again.",
		Example: "  plunge state move --source old --dest new 'urn:pulumi:old::shop::aws:sqs/queue:Queue::orders'",
	},
}

// FindPulumiCommand returns the entry of [PulumiCommands] with that name.
func FindPulumiCommand(name string) (_ PulumiCommand, found bool) {
	if i := slices.IndexFunc(PulumiCommands, func(c PulumiCommand) bool { return c.Name == name }); i >= 0 {
		return PulumiCommands[i], true
	}
	return PulumiCommand{}, false
}

// Flags returns the flags that plunge adds to the command. root is plunge's root command.
func (c PulumiCommand) Flags(root *cobra.Command) *pflag.FlagSet {
	flags := pflag.NewFlagSet(c.Name, pflag.ContinueOnError)
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if affects(flag.Name, c.Name) {
			flags.AddFlag(flag)
		}
	})
	if c.Name == "stack export" {
		flags.String(agent.AtFlag, "", agent.AtUsage)
	}
	return flags
}

// Page returns the text that follows Pulumi's own help of the command. width is as for [Page].
func (c PulumiCommand) Page(root *cobra.Command, width int) string {
	p := newPage(width)
	p.prose(`Under plunge, as "plunge ` + c.Name + `":`)
	p.prose(c.Note)
	p.table("What plunge does by default", c.defaults)
	if shared, rest, _ := root.Find(strings.Fields(c.Name)); shared != root && len(rest) == 0 {
		p.table("Commands that plunge adds", subcommandsOf(shared))
	}
	p.table("Flags that plunge adds", flagRows(c.Flags(root), func(string) bool { return true }))
	p.section("Examples", c.Example)
	return p.String()
}
