package settings

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
)

// DaemonVariables has, for each flag of plunged's, the variable that stands in for it.
var DaemonVariables = map[string]string{
	"listen": "PLUNGE_LISTEN", "backend": BackendVariable, "token-file": TokenFileVariable, "drain": "PLUNGE_DRAIN",
	"other-backend": "PLUNGE_OTHER_BACKENDS", "grants": "PLUNGE_GRANTS",
	"allow-stack": "PLUNGE_ALLOW_STACK", "tls-cert": "PLUNGE_TLS_CERT", "tls-key": "PLUNGE_TLS_KEY", "private-network": PrivateNetworkVariable,
}

// FillDaemonFlags gives each flag of plunged's that the command line has left out its variable's value.
// A flag's Changed still says whether it was on the command line.
func (s Settings) FillDaemonFlags(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable, hasVariable := DaemonVariables[flag.Name]
		text := variables{s.Env}.text(variable)
		if !hasVariable || flag.Changed || text == "" || flag.Value.Set(text) == nil {
			return
		}
		wanted := map[string]string{"bool": "true or false", "duration": "a duration, such as 90s or 10m"}[flag.Value.Type()]
		err = errors.Join(err, fmt.Errorf("%s is %q; set it to %s", variable, text, wanted))
	})
	return err
}

// GuardVariables lists the guards' variables that are set, whatever their values. plunged warns of them, because a guard
// has an effect only in a job's environment.
func (s Settings) GuardVariables() []string {
	return slices.DeleteFunc([]string{NoReplaceVariable, MaxDeletesVariable, NoOverwriteDriftVariable, NoBreakVariable}, func(name string) bool { return s.Env.Get(name) == "" })
}
