package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/daemon"
	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

type daemonFlags struct {
	listen, backend, tokenFile, tlsCert, tlsKey string
	allowStack                                  []string
	privateNetwork                              bool
	drain                                       time.Duration
}

// Daemon runs plunged, and returns its exit code. env is the process's environment.
func Daemon(ctx context.Context, args []string, env environ.Env) int {
	// The only error is about a Pulumi CLI's overlay, which changes none of plunged's settings.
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
		return exitFailure
	}
	return 0
}

func newDaemonRoot(s settings.Settings) *cobra.Command {
	var f daemonFlags
	root := &cobra.Command{
		Use:   "plunged",
		Short: "Hold a store's credentials, and host the plunge runs of jobs that have none",
		Long: `plunged is plunge's sidecar. It keeps the records and vets the deletes of any number of jobs,
which share with it one port and a token. A job sets PULUMI_PROVIDER_PROXY to that host:port, and
PLUNGE_TOKEN_FILE or PLUNGE_TOKEN; then it runs "plunge up".

It logs JSON to stderr. On SIGTERM it takes no new run, and exits when the running ones have ended.`,
		Example: `  plunged --backend 'plunge+s3://acme-state?region=eu-west-1' --token-file /run/plunge/token
  PLUNGE_TOKEN=... plunged --backend plunge+gs://acme-state --allow-stack 'shop/*' \
    --listen :7420 --tls-cert tls.crt --tls-key tls.key`,
		Version: buildVersion(), Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.FillDaemonFlags(cmd.Flags()); err != nil {
				return err
			}
			config, err := f.config(s, cmd.Flags().Changed("token-file"))
			if err != nil {
				return err
			}
			return serveUntilSignalled(cmd.Context(), config, f.drain)
		},
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	shared, flags := root.PersistentFlags(), root.Flags()
	shared.StringVar(&f.listen, "listen", "127.0.0.1:7420", "the `host:port` to listen on")
	shared.StringVar(&f.tlsCert, "tls-cert", "", "serve TLS with the certificate chain in this PEM `file`")
	flags.StringVar(&f.tlsKey, "tls-key", "", "the PEM `file` with the certificate's key")
	flags.StringVar(&f.backend, "backend", "", "the `URL` of the store to serve")
	flags.StringVar(&f.tokenFile, "token-file", "", "the `file` with the jobs' token, created if there is none; "+settings.TokenVariable+" can hold the token instead")
	flags.StringArrayVar(&f.allowStack, "allow-stack", nil, "serve only the stacks whose <project>/<stack> matches this `glob`; may be repeated")
	flags.BoolVar(&f.privateNetwork, "private-network", false, "allow plain text beyond loopback")
	flags.DurationVar(&f.drain, "drain", 5*time.Minute, "how long running jobs may go on after SIGTERM")
	for name, variable := range settings.DaemonVariables {
		root.Flag(name).Usage += " (or " + variable + ")"
	}
	root.AddCommand(&cobra.Command{
		Use:   "healthcheck",
		Short: "Exit 0 if the plunged with these settings is ready",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := s.FillDaemonFlags(cmd.Flags()); err != nil {
				return err
			}
			return f.checkHealth(cmd.Context())
		},
	})
	return root
}

func (f daemonFlags) config(s settings.Settings, tokenFileIsFlag bool) (config daemon.Config, err error) {
	config = daemon.Config{
		Listen: f.listen, Waivers: s.Waivers, StoreOptions: s.Store, Version: buildVersion(),
		Log: slog.New(slog.NewJSONHandler(os.Stderr, nil)),
	}
	// This is no error, since some CI systems give a service all of its job's variables.
	for _, variable := range s.GuardVariables() {
		config.Log.Warn("a guard has no effect in plunged's environment; set it in each job's", "variable", variable)
	}
	if f.backend == "" {
		return config, fmt.Errorf("there is no store to serve; name one with --backend or %s", settings.BackendVariable)
	}
	if f.drain < 0 {
		return config, fmt.Errorf("--drain is %s; give a duration, such as 90s or 10m", f.drain)
	}
	workDir, err := os.Getwd()
	if err != nil {
		return config, err
	}
	if config.Store, err = storeurl.Parse(f.backend, workDir); err != nil {
		return config, err
	}
	if config.Allowed, err = daemon.ParseStacks(f.allowStack); err != nil {
		return config, fmt.Errorf("--allow-stack: %w", err)
	}
	if config.Certificate, err = f.certificate(); err != nil {
		return config, err
	}
	config.Token, err = f.token(s.Host.Token, tokenFileIsFlag)
	return config, err
}

// certificate is nil where plain text will do.
func (f daemonFlags) certificate() (*tls.Certificate, error) {
	if _, _, err := net.SplitHostPort(f.listen); err != nil {
		return nil, fmt.Errorf("--listen is %q; give a host:port, such as 127.0.0.1:7420", f.listen)
	}
	switch {
	case f.tlsCert != "" && f.tlsKey != "":
		certificate, err := tls.LoadX509KeyPair(f.tlsCert, f.tlsKey)
		if err != nil {
			return nil, fmt.Errorf("load --tls-cert %s and --tls-key %s: %w", f.tlsCert, f.tlsKey, err)
		}
		return &certificate, nil
	case f.tlsCert != "" || f.tlsKey != "":
		return nil, errors.New("TLS takes both --tls-cert and --tls-key")
	case link.IsLoopback(f.listen) || f.privateNetwork:
		return nil, nil
	}
	return nil, fmt.Errorf("%s is beyond loopback, where the token and the stacks' secrets would travel in the clear; "+
		"give --tls-cert and --tls-key, or --private-network if nobody else can read that network", f.listen)
}

func (f daemonFlags) token(inVariable string, fileIsFlag bool) (string, error) {
	if inVariable != "" && !fileIsFlag {
		return readToken(inVariable, "")
	}
	if f.tokenFile == "" {
		return "", fmt.Errorf("jobs need a token; give --token-file, which is created if there is none, or set %s", settings.TokenVariable)
	}
	if err := createTokenFile(f.tokenFile); err != nil {
		return "", fmt.Errorf("create the token file: %w", err)
	}
	return readToken("", f.tokenFile)
}

// serveUntilSignalled drains on the first signal, and stops waiting on the second.
func serveUntilSignalled(ctx context.Context, config daemon.Config, drain time.Duration) error {
	// What libraries log is then JSON too.
	slog.SetDefault(config.Log)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	// A log collector that goes away must not end the runs.
	signal.Ignore(syscall.SIGPIPE)
	first, onFirst := context.WithCancel(ctx)
	second, onSecond := context.WithCancel(ctx)
	go func() {
		<-signals
		onFirst()
		<-signals
		onSecond()
	}()
	d, err := daemon.Start(first, config)
	if err != nil {
		if first.Err() != nil {
			return nil //nolint:nilerr // it was asked to stop
		}
		return err
	}
	<-first.Done()
	d.Stop(second, drain)
	return nil
}

func (f daemonFlags) checkHealth(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	host, port, err := net.SplitHostPort(f.listen)
	if err != nil {
		return err
	}
	url := "://" + net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port) + daemon.ReadyPath
	if f.tlsCert != "" {
		url = "s" + url
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http"+url, nil)
	if err != nil {
		return err
	}
	// The certificate names the daemon as jobs know it, not this address. Nothing secret is sent.
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s: %w", request.URL, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL, response.Status)
	}
	return nil
}
