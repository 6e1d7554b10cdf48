package daemon

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/grants"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

// Options are plunged's flags and environment variables, as the user has given them. [Options.Config] checks them.
type Options struct {
	Listen, Backend string
	// OtherBackends holds lists of the URLs of more stores, separated by white space. Grants is the path of the file of grants.
	OtherBackends []string
	Grants        string
	// Token is the secret that gives a job every right. If it is empty, it is read from TokenFile, which is created if it does not exist.
	Token, TokenFile string
	TLSCert, TLSKey  string
	// AllowStack holds lists of globs, in the form that [access.ParseStacks] reads.
	AllowStack []string
	// PrivateNetwork allows listening without TLS on an address other than loopback.
	PrivateNetwork bool
	// Drain is how long the runs under way may go on at shutdown before they are interrupted.
	Drain time.Duration

	// These go into the [Config] as they are.
	StoreOptions     storeurl.Options
	Waivers, Version string
	Log              *slog.Logger
}

// Config checks the options, and loads the files that they name.
func (o Options) Config() (config Config, err error) {
	config = Config{Listen: o.Listen, StoreOptions: o.StoreOptions, Waivers: o.Waivers, Version: o.Version, Log: o.Log}
	if o.Backend == "" {
		return config, errors.New("there is no store to serve; name one with --backend or PLUNGE_BACKEND_URL")
	}
	if o.Drain < 0 {
		return config, fmt.Errorf("--drain is %s; give a duration, such as 90s or 10m", o.Drain)
	}
	workDir, err := os.Getwd()
	if err != nil {
		return config, err
	}
	for _, text := range append([]string{o.Backend}, strings.Fields(strings.Join(o.OtherBackends, " "))...) {
		url, err := storeurl.Parse(text, workDir)
		if err != nil {
			return config, err
		}
		config.Stores = append(config.Stores, url)
	}
	if config.Allowed, err = access.ParseStacks(o.AllowStack); err != nil {
		return config, fmt.Errorf("--allow-stack: %w", err)
	}
	if config.Certificate, err = o.certificate(); err != nil {
		return config, err
	}
	config.Grants, err = o.grants(config.Stores)
	return config, err
}

// grants returns those in the file, and one with every right for the single token. That token may be left out if there is a file.
func (o Options) grants(served []storeurl.URL) (all []grants.Grant, err error) {
	if o.Grants != "" {
		if all, err = grants.Load(o.Grants, served); err != nil || o.Token == "" && o.TokenFile == "" {
			return all, err
		}
	}
	token, err := o.token()
	if i := slices.IndexFunc(all, func(grant grants.Grant) bool { return grant.Token == token }); err == nil && i >= 0 {
		// Some CI systems give a service all of its job's variables.
		return nil, fmt.Errorf("the token in --token-file or PLUNGE_TOKEN gives every right, and is also that of the grant %s; "+
			"take it out of plunged's own settings", all[i].Rights.Identity)
	}
	return append(all, grants.Grant{Rights: access.Everything, Token: token}), err
}

// certificate loads the TLS certificate. It returns nil if there is none and plain text is allowed.
func (o Options) certificate() (*tls.Certificate, error) {
	if _, _, err := net.SplitHostPort(o.Listen); err != nil {
		return nil, fmt.Errorf("--listen is %q; give a host:port, such as 127.0.0.1:7420", o.Listen)
	}
	switch {
	case o.TLSCert != "" && o.TLSKey != "":
		certificate, err := tls.LoadX509KeyPair(o.TLSCert, o.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("load --tls-cert %s and --tls-key %s: %w", o.TLSCert, o.TLSKey, err)
		}
		return &certificate, nil
	case o.TLSCert != "" || o.TLSKey != "":
		return nil, errors.New("TLS takes both --tls-cert and --tls-key")
	case link.IsLoopback(o.Listen) || o.PrivateNetwork:
		return nil, nil
	}
	return nil, fmt.Errorf("%s is beyond loopback, where the token and the stacks' secrets would travel in the clear; "+
		"give --tls-cert and --tls-key, or --private-network if nobody else can read that network", o.Listen)
}

func (o Options) token() (string, error) {
	if o.Token != "" {
		return link.ReadToken(o.Token, "")
	}
	if o.TokenFile == "" {
		return "", errors.New("jobs need a token; give --token-file, which is created if there is none, or set PLUNGE_TOKEN, or give --grants")
	}
	if err := createTokenFile(o.TokenFile); err != nil {
		return "", fmt.Errorf("create the token file: %w", err)
	}
	return link.ReadToken("", o.TokenFile)
}

// createTokenFile writes a random token to a new file at path, which only this user can read. It leaves an existing file alone.
func createTokenFile(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".token-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintln(draft, rand.Text())
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	// A hard link makes the file appear complete, so a job that waits for it never reads half a token. Unlike a rename, it does not
	// replace a token that another daemon has just written.
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// NewLog returns plunged's log, which is JSON on stderr. debug lowers its level from info.
func NewLog(debug bool) *slog.Logger {
	level := slog.LevelInfo
	if debug {
		level = slog.LevelDebug
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}
