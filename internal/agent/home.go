package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/natefinch/atomic"
	pkgworkspace "github.com/pulumi/pulumi/pkg/v3/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

const (
	credentialsFile  = "credentials.json"
	workspacesFolder = "workspaces"
)

// sharedFolders are made in the real home if it lacks them, so that what the CLI caches there lasts.
var sharedFolders = []string{workspace.PluginDir, workspace.PolicyDir, "logs", "mappings", schemasFolder}

// home is a PULUMI_HOME for one CLI process. It mirrors the user's, but has a login and selected stacks
// of its own, and may have plugins of its own.
type home struct {
	dir, real string
	// backend is the address by which the CLI knows the store.
	backend string
	// selections is where the stacks selected in this store are kept between commands.
	selections string
	// selected is what was selected at the start, by project file.
	selected map[string]string
}

func (h *home) build(ownPlugins bool, account workspace.Account) error {
	for _, name := range sharedFolders {
		// A home that cannot be written still serves.
		_ = os.MkdirAll(filepath.Join(h.real, name), 0o700)
	}
	own := []string{credentialsFile, workspacesFolder}
	if ownPlugins {
		own = append(own, workspace.PluginDir)
	}
	if err := mirror(h.real, h.dir, own...); err != nil {
		return err
	}
	// The CLI asks for the latest version once a day, and notes the answer here. The link may dangle.
	const versionCache = ".cachedVersionInfo"
	_ = os.Symlink(filepath.Join(h.real, versionCache), filepath.Join(h.dir, versionCache))

	account.LastValidatedAt = time.Now()
	login := workspace.Credentials{
		Current:  h.backend,
		Accounts: map[string]workspace.Account{h.backend: account},
	}
	if err := writeJSON(filepath.Join(h.dir, credentialsFile), login); err != nil {
		return err
	}
	return h.loadSelections()
}

// mirror fills a new folder with links to the entries of another, except those named.
func mirror(from, to string, except ...string) error {
	entries, err := os.ReadDir(from)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	errs := []error{os.MkdirAll(to, 0o700)}
	for _, entry := range entries {
		if !slices.Contains(except, entry.Name()) {
			errs = append(errs, os.Symlink(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())))
		}
	}
	return errors.Join(errs...)
}

// The CLI keeps a project's selected stack under the backend's address, and ours is new each time.
// So between commands the selections are kept by store, under this key.
const anyAddress = "plunge"

func (h *home) loadSelections() error {
	h.selected = readSelections(h.selections, anyAddress)
	dir := filepath.Join(h.dir, workspacesFolder)
	errs := []error{os.MkdirAll(dir, 0o700)}
	for name, stack := range h.selected {
		errs = append(errs, writeSelection(filepath.Join(dir, name), h.backend, stack))
	}
	return errors.Join(errs...)
}

// saveSelections keeps what this command changed, and leaves alone what others did meanwhile.
func (h *home) saveSelections() error {
	now := readSelections(filepath.Join(h.dir, workspacesFolder), h.backend)
	names := maps.Clone(h.selected)
	maps.Copy(names, now)
	var errs []error
	for name := range names {
		path := filepath.Join(h.selections, name)
		switch stack := now[name]; stack {
		case h.selected[name]:
		case "":
			errs = append(errs, os.RemoveAll(path))
		default:
			errs = append(errs, os.MkdirAll(h.selections, 0o700), writeSelection(path, anyAddress, stack))
		}
	}
	return errors.Join(errs...)
}

// readSelections skips what it cannot read: the CLI then asks for a stack.
func readSelections(dir, backend string) map[string]string {
	selected := map[string]string{}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		var settings pkgworkspace.Settings
		body, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		if json.Unmarshal(body, &settings) == nil && settings.Stacks[backend] != "" {
			selected[entry.Name()] = settings.Stacks[backend]
		}
	}
	return selected
}

func writeSelection(path, backend, stack string) error {
	return writeJSON(path, pkgworkspace.Settings{Stacks: map[string]string{backend: stack}})
}

func writeJSON(path string, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(body))
}
