package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/securestore"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/records"
)

// This file chooses the store for someone who names none, and is logged in with stock Pulumi. Their stacks are in
// that backend. In the default store the same stacks would look empty, and `up` would create everything again.

// findStockLogin returns the backend that stock Pulumi is logged in to. Its URL is empty if that cannot be read.
func findStockLogin() (login namedBackend, found bool) {
	home, _ := workspace.GetPulumiHomeDir()
	path := filepath.Join(cmp.Or(os.Getenv(workspace.PulumiCredentialsPathEnvVar), home), "credentials.json")
	// Pulumi's own reader would make the folder, and may ask the system's keychain for a key.
	body, err := os.ReadFile(path)
	var credentials workspace.Credentials
	if err == nil && len(bytes.TrimSpace(body)) > 0 {
		err = json.Unmarshal(body, &credentials)
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist), securestore.IsEnvelope(body):
		return namedBackend{source: path}, true
	case credentials.Current != "":
		return namedBackend{credentials.Current, "pulumi login"}, true
	case os.Getenv("PULUMI_ACCESS_TOKEN") != "":
		return namedBackend{cmp.Or(os.Getenv("PULUMI_API"), "https://api.pulumi.com"), "PULUMI_ACCESS_TOKEN"}, true
	}
	return namedBackend{}, false
}

// respectStockLogin revises the choice of the default store. forExport is set for `stack adopt --file`.
func respectStockLogin(choice storeChoice, workDir string, forExport bool) storeChoice {
	login, found := findStockLogin()
	if !found || choice.url.Matches(login.url, workDir) {
		return choice
	}
	inUse := defaultStoreHasStacks()
	samePlace, err := storeurl.Parse(storeurl.Prefix+login.url, workDir)
	// An export is a stack on its way out of the login's backend, unless plunge already works there.
	if err == nil && storeurl.IsDIY(login.url) && !inUse && (!forExport || hasSelections(samePlace)) {
		return storeChoice{url: samePlace, source: login.source}
	}
	choice.noNewStacks = loggedInElsewhere(login, choice.url)
	if !inUse && !forExport {
		choice.unusable = choice.noNewStacks
	}
	return choice
}

func loggedInElsewhere(login namedBackend, defaultStore storeurl.URL) error {
	where := storeurl.Redact(login.url) + " (from " + login.source + ")"
	if login.url == "" {
		where = "a backend that plunge cannot read from " + login.source
	}
	fix := "To move a stack from there into plunge's default store, run:\n" +
		"  pulumi stack export --file state.json\n  plunge stack adopt --file state.json\n"
	if storeurl.IsDIY(login.url) {
		fix += "To adopt it where it is, run:\n  plunge stack adopt --backend " + refusal.Command(storeurl.Prefix+storeurl.Redact(login.url)) + "\n"
	}
	return refusal.New(refusal.BackendMismatch, "stock Pulumi is logged in to %s, and no plunge store is named. "+
		"A stack that is kept there would be empty in the default store, and `up` would create everything again", where).
		WithFix("%sTo make new stacks, choose their store first. For the default one, run:\n  plunge login %s", fix, refusal.Command(defaultStore.WithOptions()))
}

func defaultStoreHasStacks() bool {
	dir, err := defaultStoreFolder()
	return err == nil && slices.ContainsFunc(diy.CheckpointKeys(records.Stack{Project: "*", Name: "*"}), func(pattern string) bool {
		checkpoints, _ := fs.Glob(os.DirFS(dir), pattern)
		return len(checkpoints) > 0
	})
}

// hasSelections reports whether this user has selected a stack in that store under plunge.
func hasSelections(store storeurl.URL) bool {
	dir, _ := selectionsFolder(store)
	_, err := os.Stat(dir)
	return err == nil
}
