package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// This file has plunge's global flags. Each one sets its variable, which is how it reaches the stubs of a script.

func topLevelName(cmd *cobra.Command) string {
	return append(strings.Fields(cmd.CommandPath()), "")[1]
}

type globalFlag struct {
	name, variable, usage string
	isSwitch              bool
}

// plunge's own commands that change a stack never delete or replace an object, so the guards hold for them.
var globalFlags = []globalFlag{
	{name: "backend", variable: backendVariable,
		usage: "the store's `URL`, such as plunge+s3://bucket or plunge+file:///srv/state"},
	{name: "private-network", variable: privateNetworkVariable, isSwitch: true,
		usage: "let a job reach a plunged beyond loopback in plain text"},
	{name: "take-from-store", variable: takeFromStoreVariable,
		usage: "take over objects that a stack of the same name has marked from the store with this `ID`"},
	{name: "wait", variable: waitVariable,
		usage: "after a conflict, wait up to this `duration` and run the command again"},
	{name: "no-replace", variable: noReplaceVariable, isSwitch: true,
		usage: "refuse a run that would replace an object"},
	{name: "max-deletes", variable: maxDeletesVariable,
		usage: "refuse a run that would delete more than `N` objects, replaced ones included"},
	{name: "no-overwrite-drift", variable: noDriftVariable, isSwitch: true,
		usage: "refuse a run that would undo a change made from outside the program"},
	{name: "allow-older-program", variable: allowOlderVariable, isSwitch: true,
		usage: "let an older commit delete what a newer one created"},
}

func addGlobalFlags(root *cobra.Command) {
	for _, flag := range globalFlags {
		if usage := flag.usage + " (or " + flag.variable + ")"; flag.isSwitch {
			root.PersistentFlags().Bool(flag.name, false, usage)
		} else {
			root.PersistentFlags().String(flag.name, "", usage)
		}
	}
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return applyGlobalFlags(cmd) }
}

// applyGlobalFlags sets the variable of each flag that is given. A command accepts those that it has no use for,
// since a wrapper script may add the same flags to every command.
func applyGlobalFlags(cmd *cobra.Command) error {
	// These only describe plunge, and must work through an alias that adds flags to every command.
	if slices.Contains([]string{"help", "version", "completion", cobra.ShellCompRequestCmd}, topLevelName(cmd)) {
		return nil
	}
	var errs []error
	for _, flag := range globalFlags {
		switch given := cmd.Root().PersistentFlags().Lookup(flag.name); {
		case !given.Changed:
		case strings.TrimSpace(given.Value.String()) == "":
			// An unset variable in a script must not turn a guard off, or pick another store.
			errs = append(errs, fmt.Errorf("--%s is empty; give it a value, or leave it out", flag.name))
		default:
			errs = append(errs, os.Setenv(flag.variable, given.Value.String()), noteGivenFlag(flag.name))
		}
	}
	return errors.Join(errs...)
}
