package refusal

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// The code that refuses may run in plunged, and knows nothing of the user's command line. So it writes its advice
// for the plainest case, `plunge up` in the project's folder, and the user's own process adapts that as it prints it.
//
// Advice that is to be pasted ends its line, and comes after a colon or an indent. A command in backticks only names one.

// StockOnStore begins a command that stock Pulumi has to run on the store's own location.
const StockOnStore = "PULUMI_BACKEND_URL=<the store's URL, without plunge+> pulumi"

// Start is how the user started plunge. The zero value changes no advice.
type Start struct {
	// Backend, Dir, Stack and ConfigFile are set if a command that is pasted into the same shell would not find them by itself.
	Backend, Dir, Stack, ConfigFile string
	// PrivateNetwork is set if plunged was reached by means of that flag.
	PrivateNetwork bool
	// StoreForStock is the URL by which stock Pulumi opens the store's location.
	StoreForStock string
	// StockPath is set in a shell where `pulumi` is plunge. StockBackend is then the PULUMI_BACKEND_URL that shellenv has replaced.
	StockPath, StockBackend string
	// Form is the form of the user's command, which decides how one of plunge's flags can be added to it.
	Form Form
	// Variables has the name of the variable for each of plunge's global flags.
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

// Adapt returns a message in which each piece of advice works for this start.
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

// command adds the flags that lead a command to the same store, project and stack, unless it has them or does not take them.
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
