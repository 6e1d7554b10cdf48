package help

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// groups sorts the commands by job. A name is that of a command of plunge's own, or of one in [PulumiCommands].
var groups = []struct {
	title    string
	commands []string
}{
	{"Set up", []string{"login", "logout", "doctor", "completion", "version"}},
	{"Deploy, with Pulumi's own commands", []string{"preview", "up", "destroy", "refresh", "import", "stack", "state"}},
	{"Run scripts and CI jobs", []string{"run", "shellenv"}},
	{"Move a stack in and out", []string{"stack adopt", "claim", "stack eject"}},
	{"See what your stacks own", []string{"status", "audit", "find", "graph"}},
	{"See what happened, and go back", []string{"log", "diff", "restore"}},
	{"Hand resources to another stack", []string{"move", "release"}},
	{"Protect a stack", []string{"protect", "unprotect", "hold", "unhold", "cloud-policy"}},
	{"Repair a store", []string{"stack recover", "stack set-aside", "reindex"}},
}

func (p *page) groups(root *cobra.Command) {
	for _, group := range groups {
		var rows []row
		for _, name := range group.commands {
			// With one width, the groups' descriptions line up.
			rows = append(rows, row{name + strings.Repeat(" ", max(0, len("stack set-aside")-len(name))), summaryOf(root, name)})
		}
		p.table(group.title, rows)
	}
}

func summaryOf(root *cobra.Command, name string) string {
	if pulumis, found := FindPulumiCommand(name); found {
		return pulumis.Short
	}
	own, _, _ := root.Find(strings.Fields(name))
	return own.Short
}

// affects reports whether one of the global flags has an effect on a command. Every command accepts them all, but its help lists
// only these.
func affects(flag, command string) bool {
	if slices.Contains([]string{"version", "logout", "help"}, command) || strings.HasPrefix(command, "completion") {
		return false
	}
	alsoFor := map[string][]string{
		"wait": {
			"destroy", "refresh", "import", "stack import", "stack remove", "stack rename", "state", "state move", "claim", "release",
			"move", "hold", "restore", "stack adopt", "stack eject", "stack recover", "stack set-aside",
		},
		"take-from-store": {"destroy", "import", "claim", "release", "stack recover"},
		"report":          {"destroy", "refresh", "import"},
		"max-deletes":     {"destroy"},
		"no-break":        {"destroy"},
	}
	// The first two lead a command to its store, and the others are plunged's.
	return slices.Contains([]string{"backend", "private-network", "listen", "tls-cert"}, flag) ||
		slices.Contains([]string{"up", "preview", "run", "shellenv"}, command) || slices.Contains(alsoFor[flag], command)
}
