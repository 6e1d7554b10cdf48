package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Flag is a flag that every command of plunge's accepts. It does the same as its variable, and wins if both are set.
type Flag struct {
	Name, Variable, Usage string
	// IsSwitch is set for a flag that needs no value.
	IsSwitch bool
}

// Flags lists the global flags.
var Flags = []Flag{
	{Name: "backend", Variable: BackendVariable,
		Usage: "the store's `URL`, such as plunge+s3://bucket or plunge+file:///srv/state"},
	{Name: "private-network", Variable: PrivateNetworkVariable, IsSwitch: true,
		Usage: "allow plain text to a plunged on another machine"},
	{Name: "take-from-store", Variable: takeFromStoreVariable,
		Usage: "take over objects that a stack of the same name has marked from the store with this `ID`"},
	{Name: "wait", Variable: waitVariable,
		Usage: "after a conflict with another run, wait up to this `duration` and run the command again"},
	{Name: "no-replace", Variable: NoReplaceVariable, IsSwitch: true,
		Usage: "refuse a run that would replace an object"},
	{Name: "max-deletes", Variable: MaxDeletesVariable,
		Usage: "refuse a run that would delete more than `N` objects, replaced ones included"},
	{Name: "no-overwrite-drift", Variable: NoOverwriteDriftVariable, IsSwitch: true,
		Usage: "refuse a run that would undo a change made from outside the program"},
	{Name: "no-break", Variable: NoBreakVariable, IsSwitch: true,
		Usage: "refuse a run that would take away or change what another stack uses"},
	{Name: "report", Variable: reportVariable,
		Usage: "write what plunge has refused, bound or found changed to this `file`, as JSON (.json) or Markdown (.md)"},
	{Name: "import-existing", Variable: importExistingVariable, IsSwitch: true,
		Usage: "import an object that already has the name which the program gives a new resource, unless another owner has marked it"},
	{Name: "show-unfindable", Variable: showUnfindableVariable, IsSwitch: true,
		Usage: "name each resource that could not be found again if its record were lost, and say why"},
	{Name: "allow-older-program", Variable: allowOlderVariable, IsSwitch: true,
		Usage: "let an older commit delete what a newer one created"},
}

// WithFlags returns the settings with the command line's global flags applied. given maps a flag's name to its value. Each
// value is stored in the flag's variable, so that child processes get it too. An empty value is an error.
func (s Settings) WithFlags(given map[string]string) (Settings, error) {
	env, names := s.Env, slices.Clone(s.Inherited.GivenFlags)
	var errs []error
	for _, flag := range Flags {
		switch value, isGiven := given[flag.Name]; {
		case !isGiven:
		case strings.TrimSpace(value) == "":
			// An unset variable in a script must not turn a guard off, or pick another store.
			errs = append(errs, fmt.Errorf("--%s is empty; give it a value, or leave it out", flag.Name))
		default:
			if !slices.Contains(names, flag.Name) {
				names = append(names, flag.Name)
			}
			env = env.With(flag.Variable, value).With(givenFlagsVariable, strings.Join(names, " "))
		}
	}
	return s.withEnv(env), errors.Join(errs...)
}
