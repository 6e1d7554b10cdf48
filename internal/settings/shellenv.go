package settings

import (
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/storeurl"
)

// carriedVariables are the settings that `plunge shellenv` passes on as they are, beside those of the global flags.
var carriedVariables = []string{
	HostVariable, AudienceVariable, ConnectTimeoutVariable, storeurl.WaiversVariable, storeTimeoutVariable, RefreshVariable, markersVariable,
	rawMarkersVariable, recordOwnedVariable, randomNamesVariable, listersVariable, indexWaitVariable, CommitVariable, CommitTimeVariable,
	replaceVariable, logVariable, logRetentionVariable,
}

// carriedPaths matches the settings that name a file or a folder.
var carriedPaths = regexp.MustCompile(`^PLUNGE_(HOME|REPORT|TOKEN_FILE|TLS_CA|\w+_CACHE|\w+_METADATA)$`)

// FenceOnly is what `plunge shellenv` exports when it has failed, so that the job cannot go on under stock Pulumi.
func FenceOnly() map[string]string { return map[string]string{PulumiBackendVariable: shellFence} }

// ForShell returns the variables that `plunge shellenv` exports: a fence, and plunge's settings, since the user may have
// set those for the shellenv command alone. Relative paths and store URLs are resolved against workDir, so that they work
// in any folder. The token is left out, because what shellenv prints ends up in logs.
func (s Settings) ForShell(workDir string) (map[string]string, error) {
	exported := s.carried(workDir)
	maps.Copy(exported, FenceOnly())
	exported[fencedVariable] = storeurl.Redact(s.StockBackend)
	for _, named := range []struct {
		variable, text string
		isStore        bool
	}{{BackendVariable, s.Backend, s.Backend != ""}, {fencedVariable, s.StockBackend, storeurl.IsPlunge(s.StockBackend)}} {
		if named.isStore {
			url, err := storeurl.Parse(named.text, workDir)
			if err != nil {
				return nil, err
			}
			if url.HasPassword() {
				return nil, errors.New("the store's URL has a password, which `plunge shellenv` does not print; take it out, and export it as PGPASSWORD")
			}
			exported[named.variable] = url.WithOptions()
		}
	}
	return exported, nil
}

func (s Settings) carried(workDir string) map[string]string {
	carried := map[string]string{}
	for name, value := range s.Env.All() {
		hasFlag := slices.ContainsFunc(Flags, func(flag Flag) bool { return flag.Variable == name })
		// A cache's variable may turn it off, in place of naming its folder.
		_, isBool := parseBool(value)
		switch isPath := carriedPaths.MatchString(name); {
		case value == "":
		case isPath && !filepath.IsAbs(value) && (!isBool || !strings.HasSuffix(name, "_CACHE")):
			carried[name] = filepath.Join(workDir, value)
		case isPath, hasFlag, slices.Contains(carriedVariables, name):
			carried[name] = value
		}
	}
	return carried
}
