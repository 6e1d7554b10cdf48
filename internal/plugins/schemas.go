package plugins

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/natefinch/atomic"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// This file keeps Pulumi's cache of provider schemas working in a mirrored home. All of it is best
// effort: without it Pulumi fetches a schema again, which is slower and no less right.

const (
	// SchemasFolder is the cache's folder in a Pulumi home.
	SchemasFolder = "schemas"
	// Older language hosts keep their cache among the plugins, with this prefix.
	oldSchemaPrefix = "schema-"
)

// shareSchemas marks as new each cached schema that is still good. Pulumi distrusts one that is older
// than its plugin's folder, and the mirrored folders are always new.
func (h Home) shareSchemas(plugins []workspace.PluginInfo) {
	now := time.Now()
	for folder, prefix := range map[string]string{SchemasFolder: "", workspace.PluginDir: oldSchemaPrefix} {
		cached, _ := os.ReadDir(filepath.Join(h.Real, folder))
		for _, schema := range cached {
			name, isSchema := strings.CutPrefix(schema.Name(), prefix)
			info, err := schema.Info()
			if !isSchema || err != nil || !isFresh(name, info.ModTime(), plugins) {
				continue
			}
			path := filepath.Join(h.Real, folder, schema.Name())
			_ = os.Chtimes(path, now, now)
			if folder == workspace.PluginDir {
				_ = os.Symlink(path, filepath.Join(h.Mirror, folder, schema.Name()))
			}
		}
	}
}

// isFresh reports whether a cached schema belongs to an installed plugin, and is newer than that plugin. schema is the
// file's name.
func isFresh(schema string, cached time.Time, plugins []workspace.PluginInfo) (fresh bool) {
	for _, plugin := range plugins {
		rest, matches := strings.CutPrefix(schema, plugin.Name+"-"+plugin.Version.String())
		if matches && (rest == ".json" || strings.HasPrefix(rest, "-")) {
			if fresh = !plugin.InstallTime().After(cached); !fresh {
				return false
			}
		}
	}
	return fresh
}

// KeepSchemas copies to the real home the schemas that were cached among the mirrored plugins.
func (h Home) KeepSchemas() {
	entries, _ := os.ReadDir(filepath.Join(h.Mirror, workspace.PluginDir))
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !strings.HasPrefix(entry.Name(), oldSchemaPrefix) || filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		if schema, err := os.Open(filepath.Join(h.Mirror, workspace.PluginDir, entry.Name())); err == nil {
			_ = atomic.WriteFile(filepath.Join(h.Real, workspace.PluginDir, entry.Name()), schema)
			_ = schema.Close()
		}
	}
}
