package storechoice

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/securestore"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/records"
)

// This file chooses the store for someone who names none, and is logged in with stock Pulumi. Their stacks are in
// that backend. In the default store the same stacks would look empty, and `up` would create everything again.

// findStockLogin returns the backend that stock Pulumi is logged in to. If credentials.json is unreadable or
// encrypted, a login is assumed: found is true, and the URL is empty.
func findStockLogin(env environ.Env) (login Backend, found bool) {
	home, _ := workspace.GetPulumiHomeDir()
	path := filepath.Join(cmp.Or(env.Get(workspace.PulumiCredentialsPathEnvVar), home), "credentials.json")
	// Pulumi's own reader would make the folder, and may ask the system's keychain for a key.
	body, err := os.ReadFile(path)
	var credentials workspace.Credentials
	if err == nil && len(bytes.TrimSpace(body)) > 0 {
		err = json.Unmarshal(body, &credentials)
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist), securestore.IsEnvelope(body):
		return Backend{Source: path}, true
	case credentials.Current != "":
		return Backend{withStocksHome(credentials.Current), "pulumi login"}, true
	case env.Get("PULUMI_ACCESS_TOKEN") != "":
		return Backend{cmp.Or(env.Get("PULUMI_API"), "https://api.pulumi.com"), "PULUMI_ACCESS_TOKEN"}, true
	}
	return Backend{}, false
}

// withStocksHome spells out the "~" in the URL of a stock login, as `pulumi login --local` leaves it. Stock Pulumi takes that for the home
// folder of the user's account, and plunge for $HOME. In a CI job's container the two often differ, and the stacks would then seem to be gone.
func withStocksHome(url string) string {
	rest, isHome := strings.CutPrefix(url, "file://~")
	account, err := user.Current()
	if !isHome || err != nil || rest != "" && !strings.ContainsAny(rest[:1], "/?") {
		return url
	}
	return "file://" + account.HomeDir + rest
}

// respectStockLogin revises the choice of the default store for a user who is logged in with stock Pulumi. A DIY login
// becomes the store, unless the default store is in use already. Any other login limits what the default store may be used
// for.
func (c Chooser) respectStockLogin(choice Choice) Choice {
	workDir, forExport := c.Project.WorkDir, c.AdoptsExport
	login, found := findStockLogin(c.Settings.Env)
	if !found || choice.URL.Matches(login.URL, workDir) {
		return choice
	}
	// This cannot fail, because loginOrDefault has already found plunge's home folder.
	home, _ := c.Settings.Home.Get()
	inUse := defaultStoreHasStacks(home)
	samePlace, err := storeurl.Parse(storeurl.Prefix+login.URL, workDir)
	// Someone who adopts an export is moving the stack out of the login's backend, unless they use plunge there already.
	if err == nil && storeurl.IsDIY(login.URL) && !inUse && (!forExport || hasSelections(home, samePlace)) {
		return Choice{URL: samePlace, Source: login.Source}
	}
	choice.NoNewStacks = loggedInElsewhere(login, choice.URL)
	if !inUse && !forExport {
		choice.Unusable = choice.NoNewStacks
	}
	return choice
}

// WithStockPassword gives a database's URL that has no password the one that stock Pulumi has for the same store and user: in
// PULUMI_BACKEND_URL, in Pulumi.yaml or in its login. plunge neither saves nor prints a password, so its own login, and the
// commands that it suggests, would otherwise fail where stock Pulumi works.
func (c Chooser) WithStockPassword(store storeurl.URL) storeurl.URL {
	if !store.LacksPassword() {
		return store
	}
	login, _ := findStockLogin(c.Settings.Env)
	for _, backend := range append(c.pulumiBackends(), login) {
		store = store.BorrowPassword(backend.URL, c.Project.WorkDir)
	}
	return store
}

// loggedInElsewhere is the refusal to use the default store while stock Pulumi is logged in to another backend.
func loggedInElsewhere(login Backend, defaultStore storeurl.URL) error {
	where := storeurl.Redact(login.URL) + " (from " + login.Source + ")"
	if login.URL == "" {
		where = "a backend that plunge cannot read from " + login.Source
	}
	fix := "To move a stack from there into plunge's default store, run:\n" +
		"  pulumi stack export --file state.json\n  plunge stack adopt --file state.json\n"
	if storeurl.IsDIY(login.URL) {
		fix += "To adopt it where it is, run:\n  plunge stack adopt --backend " + refusal.Command(storeurl.Prefix+storeurl.Redact(login.URL)) + "\n"
	}
	return refusal.New(refusal.BackendMismatch, "stock Pulumi is logged in to %s, and no plunge store is named. "+
		"A stack that is kept there would be empty in the default store, and `up` would create everything again", where).
		WithFix("%sTo make new stacks, choose their store first. For the default one, run:\n  plunge login %s", fix, refusal.Command(defaultStore.WithOptions()))
}

func defaultStoreHasStacks(home settings.Home) bool {
	return slices.ContainsFunc(diy.CheckpointKeys(records.Stack{Project: "*", Name: "*"}), func(pattern string) bool {
		checkpoints, _ := fs.Glob(os.DirFS(home.DefaultStore()), pattern)
		return len(checkpoints) > 0
	})
}

// hasSelections reports whether this user has selected a stack in that store under plunge, which is taken as a sign
// that they already use plunge there.
func hasSelections(home settings.Home, store storeurl.URL) bool {
	_, err := os.Stat(home.Selections(store))
	return err == nil
}
