package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plunge-iac/plunge/internal/settings"
)

// addGlobalFlags gives every command all of [settings.Flags]. A command accepts those that it has no use for, since a
// wrapper script may add the same flags to every command.
func (a *app) addGlobalFlags(root *cobra.Command) {
	for _, flag := range settings.Flags {
		if usage := flag.Usage + " (or " + flag.Variable + ")"; flag.IsSwitch {
			root.PersistentFlags().Bool(flag.Name, false, usage)
		} else {
			root.PersistentFlags().String(flag.Name, "", usage)
		}
	}
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return a.applyGlobalFlags(cmd) }
}

// applyGlobalFlags adds the flags that were given to the settings.
func (a *app) applyGlobalFlags(cmd *cobra.Command) (err error) {
	// These commands only describe plunge, and must work through an alias that adds flags to every command.
	topLevel := append(strings.Fields(cmd.CommandPath()), "")[1]
	if slices.Contains([]string{"help", "version", "completion", cobra.ShellCompRequestCmd}, topLevel) {
		return nil
	}
	given := map[string]string{}
	cmd.Root().PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			given[flag.Name] = flag.Value.String()
		}
	})
	a.Settings, err = a.Settings.WithFlags(given)
	return err
}
