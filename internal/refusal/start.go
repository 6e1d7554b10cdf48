package refusal

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Advice is a command that a message tells the user to run, or a flag that it tells them to add. The code that refuses
// may run in the plunged server, and knows nothing of the user's command line. So it writes its advice for the plainest
// case, `plunge up` in the project's folder. The user's own process adapts the advice as it prints it.
//
// To be adapted, advice has to end its line. A command has to begin the line, with or without an indent, or follow a
// colon and a space. A flag has to follow a colon and a space. A command in backticks is only mentioned, and is left alone.

// StockOnStore is how advice begins a command that stock Pulumi has to run directly on the store, which is
// where plunge keeps the state. [Start.Adapt] fills in the URL if it is known.
const StockOnStore = "PULUMI_BACKEND_URL=<the store's URL, without plunge+> pulumi"

// Start is how the user started plunge. The zero value changes no advice.
type Start struct {
	// Backend, Dir, Stack and ConfigFile are the values to give a suggested command for --backend, --cwd, --stack and
	// --config-file. An empty one is left out, and the command then finds the value by itself.
	Backend, Dir, Stack, ConfigFile string
	// PrivateNetwork is set if the user reached plunged with --private-network.
	PrivateNetwork bool
	// StoreForStock is the URL by which stock Pulumi opens the store's location.
	StoreForStock string
	// StockPath is the path of stock Pulumi. It is set only in a shell where `plunge shellenv` has made `pulumi` run
	// plunge. StockBackend is then the PULUMI_BACKEND_URL that the shell had before.
	StockPath, StockBackend string
	// Form is the form of the user's command, which decides how one of plunge's flags can be added to it.
	Form Form
	// Variables maps each of plunge's global flags to the environment variable that has the same effect. The keys
	// have no leading dashes.
	Variables map[string]string
}

// Form is a way to start plunge.
type Form int

// The forms.
const (
	// ShortForm is `plunge up`, or a command of plunge's own. It takes plunge's flags anywhere.
	ShortForm Form = iota
	// RunForm is `plunge run -- <command>`. It takes them before the two dashes.
	RunForm
	// ShellenvForm is a plain `pulumi up` after `plunge shellenv`. It takes none of plunge's flags, so the user has to
	// set their environment variables instead.
	ShellenvForm
)

const (
	// quotedText matches text in a shell's single quotes, with the escaped quotes that [Quoted] and [Command] write.
	quotedText = `(?:'[^'\n]*'|\\'|"'")+`
	// commandPath matches the commands that work on a store.
	commandPath = `(?:stack|state|config) [a-z-]+|up|preview|refresh|import|cancel|claim|release|move|(?:un)?protect|unhold|audit|status|doctor|log(?: show| prune)?|restore|reindex`
)

var (
	quotedPattern = regexp.MustCompile(quotedText)
	// commandStart captures the beginning of a command, whether or not it has been adapted.
	commandStart = regexp.MustCompile(`(?:^ +|: +)((?:plunge|pulumi) |PULUMI_[A-Z_]+=)`)
	// advicePattern has three alternatives, one on each line. The first consumes the quoted value in NAME='...', so that
	// nothing inside it is taken for advice. The second matches a command, and captures what leads up to it, the program,
	// the subcommand and the arguments. The third matches a flag to add, and captures its name and its value.
	advicePattern = regexp.MustCompile(`(?m)=` + quotedText +
		`|((?:^ *|: +)(?:[A-Z_]+=\w+ )?)(plunge|pulumi|` + regexp.QuoteMeta(StockOnStore) + `) (` + commandPath + `)( .*)?$` +
		`|: --([a-z-]+)(?:[ =]((?:` + quotedText + `|[^\s'])+))?$`)
)

// Adapt rewrites the commands and flags that a message suggests, so that they work when pasted into the user's shell.
func (s Start) Adapt(message string) string {
	return advicePattern.ReplaceAllStringFunc(message, func(advice string) string {
		parts := advicePattern.FindStringSubmatch(advice)
		lead, program, path, arguments, flag, value := parts[1], parts[2], parts[3], parts[4], parts[5], parts[6]
		switch variable := s.Variables[flag]; {
		case program != "":
			return lead + s.command(program, path, arguments)
		case variable != "" && s.Form == RunForm:
			return " (before the `--` of `plunge run`)" + advice
		case variable != "" && s.Form == ShellenvForm:
			return " (before the command): " + variable + "=" + cmp.Or(value, "true")
		}
		return advice
	})
}

// command returns a suggested command with the flags that lead it to the same store, project and stack as the user's.
// It leaves out a flag that the command has already, or does not take.
func (s Start) command(program, path, arguments string) string {
	given := strings.Fields(quotedPattern.ReplaceAllString(arguments, ""))
	var flags []string
	add := func(flag, value string, takesIt bool) {
		if value != "" && takesIt && !slices.Contains(given, flag) {
			flags = append(flags, flag, value)
		}
	}
	// `stack recover` learns its stack from the file that it is given, and needs no project.
	isPlunge, inProject := program == "plunge", path != "stack recover"
	add("--backend", s.Backend, isPlunge)
	add("--cwd", s.Dir, inProject)
	add("--stack", s.Stack, inProject && !slices.Contains([]string{"doctor", "reindex", "state upgrade", "state move"}, path))
	add("--config-file", s.ConfigFile, slices.Contains([]string{"up", "preview", "refresh", "import", "config set"}, path))
	if s.PrivateNetwork && isPlunge && !slices.Contains(given, "--private-network") {
		flags = append(flags, "--private-network")
	}
	stock := Command(cmp.Or(s.StockPath, "pulumi"))
	if path == "state upgrade" {
		// This needs an older Pulumi, which the user puts first on PATH.
		stock = "pulumi"
	}
	switch {
	case program == StockOnStore && s.StoreForStock != "":
		program = "PULUMI_BACKEND_URL=" + Command(s.StoreForStock) + " " + stock
	case program == "pulumi" && s.StockPath != "":
		// The advice means stock Pulumi on the user's own backend, but in this shell a plain `pulumi` would run plunge.
		program = "PULUMI_BACKEND_URL=" + Command(s.StockBackend) + " " + stock
	}
	return strings.TrimSpace(program+" "+path+" "+Command(flags...)) + arguments
}

// SplitAdvice splits one line of an [Error.Fix] into its explanation and the command that ends it, so that a report can wrap the
// one and keep the other whole. Either may be empty.
func SplitAdvice(line string) (text, command string) {
	if start := commandStart.FindStringSubmatchIndex(line); start != nil {
		return strings.TrimSpace(line[:start[2]]), line[start[2]:]
	}
	return line, ""
}
