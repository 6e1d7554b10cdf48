package commands

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/origin"
	"github.com/plunge-iac/plunge/internal/storechoice"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

func newLoginCommand(a *process.App) *cobra.Command {
	return &cobra.Command{
		Use:   "login [url]",
		Short: "Choose the store that keeps your stacks",
		Long: `Check a store, and remember it for later commands. Its URL is "plunge+" and the URL of a Pulumi DIY backend; see
"plunge help stores". With no URL, show the store that is in use. Your own Pulumi login is left as it is.

--backend, PLUNGE_BACKEND_URL, and a plunge+ URL in PULUMI_BACKEND_URL or Pulumi.yaml all come before this login.`,
		Example: `  plunge login plunge+file:///srv/state
  plunge login 'plunge+file://~/state?create_dir=true'
  plunge login 'plunge+s3://acme-state/prod?region=eu-west-1'
  plunge login plunge+gs://acme-state
  plunge login 'plunge+azblob://state?storage_account=acme'
  plunge login 'plunge+k8s://records?metadata=s3://acme-state/meta'
  plunge login 'plunge+postgres://deployer@db.example.com/infra?create_table=true'`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := agent.Parse(a.Settings.Env, nil).FindProject()
			if err != nil {
				return err
			}
			host, err := a.FindHost(cmd.Context())
			if err != nil {
				return err
			}
			chooser := a.NewChooser(project, host)
			var url storeurl.URL
			if text := cmp.Or(append(args, cmd.Flag("backend").Value.String())...); text == "" {
				var choice storechoice.Choice
				choice, err = a.StoreInUse("login", project, host)
				url = choice.URL
			} else if chooser.Served == "" {
				url, err = logIn(cmd.Context(), a, text, chooser)
			} else if text, err = chooser.ServedAs(storechoice.Backend{URL: text, Source: "`plunge login`"}); err == nil {
				// There is nothing to remember, and the job has no credentials to try.
				url, err = storeurl.Parse(text, project.WorkDir)
			}
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Logged in to %s as %s\n", url, origin.UserName())
			}
			return err
		},
	}
}

// logIn checks that a store can be opened, and remembers it.
func logIn(ctx context.Context, a *process.App, text string, chooser storechoice.Chooser) (storeurl.URL, error) {
	url, err := storeurl.Parse(text, chooser.Project.WorkDir)
	if err != nil {
		return url, err
	}
	_, warnings, err := a.NewOpener().Open(ctx, chooser.WithStockPassword(url), storeurl.Request{Waivers: a.Settings.Waivers})
	if err != nil {
		return url, err
	}
	if url.HasPassword() {
		warnings = append(warnings, "the password is not saved; for later commands set PGPASSWORD, or put it in ~/.pgpass")
	}
	for _, warning := range warnings {
		a.Say("warning: %s", warning)
	}
	home, err := a.Settings.Home.Get()
	if err != nil {
		return url, err
	}
	if err := os.MkdirAll(string(home), 0o700); err != nil {
		return url, err
	}
	if named, ok := chooser.Named(); ok && !url.Matches(named.URL, chooser.Project.WorkDir) {
		a.Say("warning: %s names %s, which comes before the login. For commands to use the store that you have logged in to, remove that setting.",
			named.Source, storeurl.Redact(named.URL))
	}
	// Without create_dir: if the directory goes missing later, that is an error and not an empty store.
	return url, atomic.WriteFile(home.LoginFile(), strings.NewReader(url.String()+"\n"))
}

func newLogoutCommand(a *process.App) *cobra.Command {
	return &cobra.Command{
		Use:     "logout",
		Short:   "Forget the store that you logged in to",
		Long:    `Forget the store that "plunge login" has remembered. The store and your own Pulumi login are left as they are.`,
		Example: `  plunge logout`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, err := a.Settings.Home.Get()
			if err == nil {
				err = os.RemoveAll(home.LoginFile())
			}
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), "Logged out")
			}
			return err
		},
	}
}
