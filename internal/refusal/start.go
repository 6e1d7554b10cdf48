package refusal

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// The code that refuses may run in plunged, and knows nothing of the user's command line. So it writes its advice for
// the plainest case, `plunge up` in the project's folder. The user's own process adapts the advice as it prints it.
//
// To be adapted, a command or a flag has to end its line, and come after a colon or an indent. A command in backticks
// is only mentioned, and is left alone.

// StockOnStore is how advice begins a command that stock Pulumi has to run on the store's location. [Start.Adapt] fills
// in the URL.
const StockOnStore = "PULUMI_BACKEND_URL=<the store's URL, without plunge+> pulumi"

// Start is how the user started plunge. The zero value changes no advice.
type Start struct {
	// Backend, Dir, Stack and ConfigFile are set if a command that is pasted into the same shell would not find them by itself.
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
	// Variables maps each of plunge's global flags to the environment variable that has the same effect.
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
	// WiredForm is a plain `pulumi up` after `plunge shellenv`. It takes only their variables.
	WiredForm
)

const (
	quotedText = `(?:'[^'\n]*'|\\'|"'")+`
	// commandPath matches the commands that work on a store.
	commandPath = `(?:stack|state|config) [a-z-]+|up|preview|refresh|import|cancel|claim|release|unhold|audit|status|doctor`
)

var (
	quotedPattern = regexp.MustCompile(quotedText)
	// advicePattern matches a command, or a flag to add. Its first alternative passes over the value of a setting, which may be any text.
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
		case variable != "" && s.Form == WiredForm:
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
	isPlunge, inProject := program == "plunge", path != "stack recover"
	add("--backend", s.Backend, isPlunge)
	add("--cwd", s.Dir, inProject)
	add("--stack", s.Stack, inProject && path != "doctor" && path != "state upgrade")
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
		program = "PULUMI_BACKEND_URL=" + Command(s.StockBackend) + " " + stock
	}
	return strings.TrimSpace(program+" "+path+" "+Command(flags...)) + arguments
}

// SplitFix parts the text of a fix, put on one line, from the plunge command that it ends in, so that each can be laid
// out in its own way. command is empty if there is none.
func SplitFix(fix string) (text, command string) {
	text, arguments, _ := strings.Cut(strings.ReplaceAll(fix, "\n", " "), ": plunge ")
	if arguments == "" {
		return text, ""
	}
	return text, "plunge " + arguments
}
