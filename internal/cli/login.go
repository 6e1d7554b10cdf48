package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/natefinch/atomic"
	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

func newLoginCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "login [url]",
		Short: "Remember a store for later commands",
		Long: `Remember a store for later commands. --backend, PLUNGE_BACKEND_URL, and a plunge+ URL in
PULUMI_BACKEND_URL or Pulumi.yaml all come before it. Your own Pulumi login is left as it is.

With no URL, show the store that is in use.`,
		Example: `  plunge login plunge+file:///srv/state
  plunge login plunge+file://~/state?create_dir=true
  plunge login 'plunge+s3://acme-state/prod?region=eu-west-1'
  plunge login plunge+gs://acme-state
  plunge login 'plunge+azblob://state?storage_account=acme'
  plunge login 'plunge+k8s://records?metadata=s3://acme-state/meta'`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := projects.Find("")
			if err != nil {
				return err
			}
			host, err := findHost(cmd.Context())
			if err != nil {
				return err
			}
			var url storeurl.URL
			if text := cmp.Or(append(args, cmd.Flag("backend").Value.String())...); text == "" {
				var choice storeChoice
				choice, err = chooseStore(project, host)
				url = choice.url
			} else if host.servedStore() == "" {
				url, err = logIn(cmd.Context(), text, project)
			} else if url, err = storeurl.Parse(host.Store, project.WorkDir); err == nil {
				// There is nothing to remember, and the job has no credentials to try.
				err = checkServed(namedBackend{text, "`plunge login`"}, url, project)
			}
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Logged in to %s as %s\n", url, userName())
			}
			return err
		},
	}
}

func logIn(ctx context.Context, text string, project projects.Project) (storeurl.URL, error) {
	url, err := storeurl.Parse(text, project.WorkDir)
	if err != nil {
		return url, err
	}
	_, warnings, err := opener.Open(ctx, url, storeurl.Request{Waivers: os.Getenv(storeurl.WaiversVariable)})
	if err != nil {
		return url, err
	}
	for _, warning := range warnings {
		say("warning: %s", warning)
	}
	path, err := loginFile()
	if err != nil {
		return url, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return url, err
	}
	if named, ok := namedStore(project); ok && !url.Matches(named.url, project.WorkDir) {
		say("warning: %s names %s, which comes before the login", named.source, storeurl.Redact(named.url))
	}
	// Without create_dir: if the directory goes missing later, that is an error and not an empty store.
	return url, atomic.WriteFile(path, strings.NewReader(url.String()+"\n"))
}

func newLogoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logout",
		Short: "Forget the store of `plunge login`",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			path, err := loginFile()
			if err == nil {
				err = os.RemoveAll(path)
			}
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), "Logged out")
			}
			return err
		},
	}
}
