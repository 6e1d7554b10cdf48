// Package storechoice decides which store a job uses. A store is where plunge keeps stacks, as a backend is for stock
// Pulumi. A job is a plunge command together with the `pulumi` processes that run under it.
//
// Its main duty is to refuse a choice under which an existing stack would look empty. It opens no store, and does not
// know which command is running.
package storechoice

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/internal/stackstores"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/records"
)

// Choice is the store in use, and what named it.
type Choice struct {
	URL storeurl.URL
	// Source says, for a person, where the URL came from.
	Source string
	// Overridden lists the stock backends that are named here too, and that the store takes the place of.
	Overridden []Backend
	// NoNewStacks is the refusal to create a stack in the store, and Unusable that of any command on a stack. They are
	// set if the user is logged in to another backend, where their stacks may be. Either may be nil.
	NoNewStacks, Unusable error
	// IsOnlyForListed is set if plunge.yaml has chosen the store, and the project's stacks that it does not list are in another.
	IsOnlyForListed bool
}

// IsMade reports whether a store has been chosen. It is false for the zero value.
func (c Choice) IsMade() bool { return c.Source != "" }

// Backend is the URL of a store or of a stock backend, and where it came from.
type Backend struct{ URL, Source string }

// Chooser holds all that the choice of a store depends on, except what is read from disk, such as the logins that
// `plunge login` and `pulumi login` have saved.
type Chooser struct {
	Settings settings.Settings
	Project  projects.Project
	// Served is the URL of the store that is served by plunged, the daemon that opens a store on a job's behalf.
	// It is "" if the job uses no plunged.
	Served string
	// AlsoServed are the stores that plunged serves if they are named.
	AlsoServed []string
	// StackStores is the project's plunge.yaml, and Stack the stack that the command seems to be for, or the zero value. NeedsStack
	// is set if it is sure to use that stack.
	StackStores stackstores.File
	Stack       records.Stack
	NeedsStack  bool
	// AdoptsExport is set for `stack adopt --file`, which brings a stack into the store from the output of
	// `pulumi stack export`. That is allowed even where the default store would otherwise be unusable.
	AdoptsExport bool
}

// Choose picks the store, which is the first of these: the one that plunge.yaml names for the stack, the one that [Chooser.Named]
// finds, the one that plunged serves, that of `plunge login`, the DIY backend of `pulumi login` if the default store has no stacks,
// and the default store. With a plunged, a store that it does not serve is refused.
//
// If PULUMI_BACKEND_URL or Pulumi.yaml names a stock backend elsewhere, only a store that [Chooser.Named] finds may
// override it. Any other is refused: the stack would look empty, and `up` would create everything again.
//
// [Choice.Unusable] is not returned as an error, because a command such as `plunge run` may never touch a stack. The
// caller must check it before it does.
func (c Chooser) Choose() (Choice, error) {
	named, isNamed := c.Named()
	usual, err := c.choose(named, isNamed)
	url, isListed := c.StackStores.StoreOf(c.Stack)
	switch {
	case isListed && isNamed && url.Matches(named.URL, c.Project.WorkDir) && named.Source != c.Project.Path:
		// The user's own URL may have more than the file's, such as a password.
		return usual, err
	case isListed && isNamed && named.Source != c.Project.Path:
		// A store in Pulumi.yaml is only the project's default. One that the user has named is a mistake if it is not the stack's.
		if c.NeedsStack {
			return Choice{}, refusal.New(refusal.BackendMismatch, "%s keeps stack %s in %s, and %s names %s",
				c.StackStores.Path, c.Stack, url, named.Source, storeurl.Redact(named.URL)).
				WithFix("Name no store, since the project does. If the stack has moved, change %s.", stackstores.FileName)
		}
		return usual, err
	case c.Stack == (records.Stack{}) && !isNamed && (err != nil || usual.Unusable != nil):
		// A command that is for no one stack, such as `stack ls`, needs no login if the project names its stores.
		url, isListed = c.StackStores.AnyOwnStore()
	}
	if !isListed {
		return usual, err
	}
	isUsual := err == nil && usual.Unusable == nil && usual.URL.Place() == url.Place()
	choice, err := c.choose(Backend{url.WithOptions(), c.StackStores.Path}, true)
	choice.IsOnlyForListed = !isUsual
	return choice, err
}

func (c Chooser) choose(named Backend, isNamed bool) (choice Choice, err error) {
	chosen, isDefault := named, false
	if c.Served != "" {
		chosen = Backend{c.Served, "plunged at " + c.Settings.Host.Address}
		if isNamed {
			if chosen.URL, err = c.ServedAs(named); err != nil {
				return choice, err
			}
		}
	} else if !isNamed {
		if chosen, isDefault, err = c.loginOrDefault(); err != nil {
			return choice, err
		}
	}
	choice.Source = chosen.Source
	if choice.URL, err = c.parse(chosen); err != nil {
		return choice, err
	}
	if c.Served == "" {
		choice.URL = c.WithStockPassword(choice.URL)
	}
	stock := c.pulumiBackends()
	for _, backend := range stock {
		if choice.URL.Matches(backend.URL, c.Project.WorkDir) {
			// Stock Pulumi ignores Pulumi.yaml's backend when PULUMI_BACKEND_URL is set, so later entries do not matter.
			break
		}
		if isNamed && named.Source == c.StackStores.Path && backend.Source == c.Project.Path {
			// The project means its stack's own store to come before its default.
			break
		}
		if !isNamed {
			return choice, refusal.New(refusal.BackendMismatch, "%s names the backend %s, and plunge would use %s in its place",
				backend.Source, storeurl.Redact(backend.URL), choice.URL).WithFix("%s", HowToMoveFrom(backend.URL))
		}
		choice.Overridden = append(choice.Overridden, backend)
	}
	if isDefault && len(stock) == 0 {
		choice = c.respectStockLogin(choice)
	}
	return choice, nil
}

// ChooseUsable is like [Chooser.Choose], but also returns [Choice.Unusable] as an error. It is for commands that
// report on the store, such as `plunge doctor`.
func (c Chooser) ChooseUsable() (Choice, error) {
	choice, err := c.Choose()
	return choice, cmp.Or(err, choice.Unusable)
}

func (c Chooser) parse(backend Backend) (storeurl.URL, error) {
	url, err := storeurl.Parse(backend.URL, c.Project.WorkDir)
	if err != nil {
		err = fmt.Errorf("%w (from %s)", err, backend.Source)
	}
	return url, err
}

// pulumiBackends lists the URLs in PULUMI_BACKEND_URL and in Pulumi.yaml's backend.url, in stock Pulumi's order of
// precedence. Either may name a plunge store. The backend of `pulumi login` is not included.
func (c Chooser) pulumiBackends() []Backend {
	named := []Backend{
		{c.Settings.StockBackend, settings.PulumiBackendVariable},
		{strings.TrimSpace(c.Project.Backend()), c.Project.Path},
	}
	return slices.DeleteFunc(named, func(backend Backend) bool { return backend.URL == "" })
}

// Named finds the store that is named explicitly: by --backend or PLUNGE_BACKEND_URL, or else by a plunge+ URL in
// PULUMI_BACKEND_URL or Pulumi.yaml. A login does not count.
func (c Chooser) Named() (Backend, bool) {
	if url := c.Settings.Backend; url != "" {
		return Backend{url, "--backend or " + settings.BackendVariable}, true
	}
	for _, backend := range c.pulumiBackends() {
		if storeurl.IsPlunge(backend.URL) {
			return backend, true
		}
	}
	return Backend{}, false
}

// ServedAs returns the URL that a plunged has for a named store, and refuses one that it does not serve.
func (c Chooser) ServedAs(named Backend) (string, error) {
	url, err := c.parse(named)
	if err != nil {
		return "", err
	}
	served := append([]string{c.Served}, c.AlsoServed...)
	if i := slices.IndexFunc(served, func(text string) bool { return url.Matches(text, "/") }); i >= 0 {
		return served[i], nil
	}
	return "", storeurl.OtherStore(named.Source, url.String(), served...)
}

// UnadoptedBackend returns the DIY backend that PULUMI_BACKEND_URL or Pulumi.yaml points stock Pulumi at, unless a
// store is named. It looks only at the URL, and does not check whether any stack there has been adopted by plunge.
func (c Chooser) UnadoptedBackend() (Backend, bool) {
	backends := c.pulumiBackends()
	if _, named := c.Named(); named || len(backends) == 0 || !storeurl.IsDIY(backends[0].URL) {
		return Backend{}, false
	}
	return backends[0], true
}

// ScriptsOwnBackend returns the stock backend that a script under `plunge run` has pointed one of its `pulumi`
// processes at, so that the caller can run that process without plunge. It returns "" if there is none, if the backend
// is at the store's own location, or if it was already in [Choice.Overridden] when the job started.
func (c Chooser) ScriptsOwnBackend() string {
	backends := c.pulumiBackends()
	if len(backends) == 0 || storeurl.IsPlunge(backends[0].URL) || slices.Contains(c.Settings.Inherited.Overridden, backends[0].URL) {
		return ""
	}
	// The project means its stacks' own stores to come before its default.
	if _, namesStores := c.StackStores.AnyOwnStore(); namesStores && backends[0].Source == c.Project.Path {
		return ""
	}
	if choice, _ := c.Choose(); choice.URL.Matches(backends[0].URL, c.Project.WorkDir) {
		return ""
	}
	return backends[0].URL
}

// loginOrDefault returns the store of `plunge login`, or else the default one.
func (c Chooser) loginOrDefault() (_ Backend, isDefault bool, _ error) {
	// A job that has half of a plunged's settings is likely on a CI runner, where the default store would vanish with it.
	if host := c.Settings.Host; host.Address == "" && host.TokenFile != "" {
		return Backend{}, false, fmt.Errorf("%s is set for a plunged, and %s does not say where that is; set it to the host:port, or name a store with --backend",
			settings.TokenFileVariable, settings.HostVariable)
	}
	home, err := c.Settings.Home.Get()
	if err != nil {
		return Backend{}, false, err
	}
	url, err := os.ReadFile(home.LoginFile())
	if errors.Is(err, fs.ErrNotExist) {
		return Backend{storeurl.ForDirectory(home.DefaultStore()).WithOptions(), "the default"}, true, nil
	}
	return Backend{string(url), "plunge login"}, false, err
}

// HowToMoveFrom is the advice for someone whose stack is in a backend other than the store.
func HowToMoveFrom(backend string) string {
	ways := "To keep the stack where it is, run stock Pulumi."
	if inner := strings.TrimPrefix(backend, storeurl.Prefix); storeurl.IsDIY(inner) {
		flag := refusal.Command("--backend", storeurl.Prefix+storeurl.Redact(inner))
		ways += "\nTo use that place as plunge's store, pass: " + flag + "\nA stack that is there already first needs: plunge stack adopt " + flag +
			"\nTo use that store from now on, with no flag, run: " + refusal.Command("plunge", "login", storeurl.Prefix+storeurl.Redact(inner))
	}
	return ways + "\nTo move it to another store, run:\n  pulumi stack export --file state.json\n" +
		"  plunge stack adopt --file state.json --backend plunge+file:///path/to/store"
}
