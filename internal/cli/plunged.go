package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/daemon"
	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
)

// Daemon runs plunged, and returns its exit code. env is the process's environment.
func Daemon(ctx context.Context, args []string, env environ.Env) int {
	// Parse fails only if it cannot undo the variables that a plunge above this process set for its Pulumi CLI. None of
	// those is a setting of plunged's.
	s, _ := settings.Parse(env)
	return runDaemon(ctx, args, s)
}

func runDaemon(ctx context.Context, args []string, s settings.Settings) int {
	root := newDaemonRoot(s)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		fmt.Fprintln(os.Stderr, "plunged:", refused)
		return refused.ExitCode()
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "plunged: error:", err)
		return process.ExitFailure
	}
	return 0
}

func newDaemonRoot(s settings.Settings) *cobra.Command {
	o := daemon.Options{
		Token: s.Host.Token, StoreOptions: s.Store, Waivers: s.Waivers, Version: buildVersion(),
	}
	root := &cobra.Command{
		Use:   "plunged",
		Short: "Serve a store to CI jobs that have no credentials for it",
		Long: `plunged is an optional server that runs beside your CI jobs. It has the store's credentials, so that the jobs
need none. It keeps their records and checks their deletes, while Pulumi, the program and the providers still run in each job.

In a job, set PULUMI_PROVIDER_PROXY to plunged's host:port, and PLUNGE_TOKEN or PLUNGE_TOKEN_FILE to its token. Then run
"plunge up" as usual. If plunged has a certificate from an authority of your own, also set PLUNGE_TLS_CA. Run the same version on both sides.

It logs JSON to stderr. On SIGTERM it takes no new run, and exits when the running ones have ended.`,
		Example: `  plunged --backend 'plunge+s3://acme-state?region=eu-west-1' --token-file /run/plunge/token
  plunged --backend plunge+gs://acme-state --grants grants.yaml \
    --listen :7420 --tls-cert tls.crt --tls-key tls.key`,
		Version: buildVersion(), Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.FillDaemonFlags(cmd.Flags()); err != nil {
				return err
			}
			debug, err := s.Debug.Get()
			if err != nil {
				return err
			}
			o.Log = daemon.NewLog(debug)
			if cmd.Flags().Changed("token-file") {
				// The flag comes before the variable that holds the token itself.
				o.Token = ""
			}
			// This is no error, since some CI systems give a service all of its job's variables.
			for _, variable := range s.GuardVariables() {
				o.Log.Warn("a guard has no effect in plunged's environment; set it in each job's", "variable", variable)
			}
			config, err := o.Config()
			if err != nil {
				return err
			}
			return daemon.ServeUntilSignalled(cmd.Context(), config, o.Drain)
		},
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	shared, flags := root.PersistentFlags(), root.Flags()
	shared.StringVar(&o.Listen, "listen", "127.0.0.1:7420", "the `host:port` to listen on")
	shared.StringVar(&o.TLSCert, "tls-cert", "", "serve TLS with the certificate chain in this PEM `file`")
	flags.StringVar(&o.TLSKey, "tls-key", "", "the PEM `file` with the certificate's key")
	flags.StringVar(&o.Backend, "backend", "", "the `URL` of the store to serve")
	flags.StringArrayVar(&o.OtherBackends, "other-backend", nil, "the `URL` of another store, which is served to a job that names it; may be repeated")
	flags.StringVar(&o.Grants, "grants", "", "the YAML `file` that gives each token, or each OIDC identity, its stacks and its level")
	flags.StringVar(&o.TokenFile, "token-file", "", "the `file` with a token that gives every right, created if there is none; "+settings.TokenVariable+" can give the token instead")
	flags.StringArrayVar(&o.AllowStack, "allow-stack", nil, "serve only the stacks whose <project>/<stack> matches this `glob`; may be repeated")
	flags.BoolVar(&o.PrivateNetwork, "private-network", false, "allow plain text to other machines, on a network that nobody else can read")
	flags.DurationVar(&o.Drain, "drain", 5*time.Minute, "how long running jobs may go on after SIGTERM")
	for name, variable := range settings.DaemonVariables {
		root.Flag(name).Usage += " (or " + variable + ")"
	}
	root.AddCommand(&cobra.Command{
		Use:     "healthcheck",
		Short:   "Exit 0 if the plunged with these settings is ready",
		Example: "  plunged healthcheck --listen 127.0.0.1:7420",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.FillDaemonFlags(cmd.Flags()); err != nil {
				return err
			}
			return o.CheckHealth(cmd.Context())
		},
	})
	root.SetHelpFunc(printHelp)
	addCompletionCommand(root)
	return root
}
