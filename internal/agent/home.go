package agent

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/natefinch/atomic"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/plunge-iac/plunge/internal/plugins"
	"github.com/plunge-iac/plunge/internal/stubs"
)

const (
	credentialsFile  = "credentials.json"
	workspacesFolder = "workspaces"
)

// sharedFolders are made in the real home if it lacks them, so that what the CLI caches there lasts.
var sharedFolders = []string{workspace.PluginDir, workspace.PolicyDir, "logs", "mappings", plugins.SchemasFolder}

// home is a PULUMI_HOME for one CLI process. It mirrors the user's, but has a login and selected stacks
// of its own, and may have plugins of its own.
type home struct {
	plugins.Home
	// backend is the address by which the CLI knows the store.
	backend string
	// selections is where the stacks selected in this store are kept between commands.
	selections string
	// selected is what was selected at the start, by project file.
	selected map[string]string
}

// build fills the temporary home. With ownPlugins the plugins' folder is left out, for package plugins to fill.
func (h *home) build(ownPlugins bool, account workspace.Account) error {
	for _, name := range sharedFolders {
		// A home that cannot be written still serves.
		_ = os.MkdirAll(filepath.Join(h.Real, name), 0o700)
	}
	own := []string{credentialsFile, workspacesFolder}
	if ownPlugins {
		own = append(own, workspace.PluginDir)
	}
	if err := stubs.Mirror(h.Real, h.Mirror, own...); err != nil {
		return err
	}
	// The CLI asks for the latest version once a day, and notes the answer here. The link may dangle.
	const versionCache = ".cachedVersionInfo"
	_ = os.Symlink(filepath.Join(h.Real, versionCache), filepath.Join(h.Mirror, versionCache))

	account.LastValidatedAt = time.Now()
	login := workspace.Credentials{
		Current:  h.backend,
		Accounts: map[string]workspace.Account{h.backend: account},
	}
	if err := writeJSON(filepath.Join(h.Mirror, credentialsFile), login); err != nil {
		return err
	}
	return h.loadSelections()
}

func writeJSON(path string, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(body))
}
