// Package plugins finds, wraps and starts Pulumi's plugins, so that each call to a provider passes through the host.
//
// It runs in the job, or agent: the side of plunge that runs the pulumi CLI and has the cloud credentials. The host is the
// side that holds the store and makes the decisions, and has nothing to do with a language host. It may be the same process
// or a remote one. The link is the connection between the two.
//
// A wrapped provider has a stub, which is plunge under the provider's name, in place of its executable. The stub starts the
// real provider, and gives the engine a port of this package's, which leads over the link to the host and from there back to
// the provider. The host can also ask for a spare, which is a provider process started ahead of the engine that it will serve.
//
// The package also does for the host what needs a provider's environment or the job's cache: it runs listers, which ask a
// cloud for a stack's live objects, and keeps catalogs, which say which types can carry plunge's markers.
//
// It makes no decision about a resource, and knows nothing of the command line or the store.
package plugins

import (
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/providerstub"
	"github.com/plunge-iac/plunge/internal/stubs"
)

// Home is the user's Pulumi home, and the temporary mirror of it that one CLI process is given.
type Home struct {
	Real, Mirror string
	Log          *slog.Logger
}

// wrap puts a stub at a path, and beside it the link to the real executable.
func wrap(stub, real string) error {
	if err := os.Symlink(real, stubs.RealLink(stub)); err != nil {
		return err
	}
	return stubs.Link(stub)
}

// executableToWrap returns the name of an installed plugin's executable, if it is a provider or a language host and has one.
func (h Home) executableToWrap(plugin workspace.PluginInfo) (name string, ok bool) {
	name = plugin.Spec().File()
	if plugin.Kind != apitype.ResourcePlugin && !RunsUsersCode(name) {
		return "", false
	}
	if !stubs.IsExecutable(filepath.Join(plugin.Path, name)) {
		h.Log.Debug("leaving a plugin unwrapped", "why", "it has no executable", "plugin", filepath.Base(plugin.Path))
		return "", false
	}
	h.Log.Debug("wrapping a plugin", "found", "among the installed plugins", "plugin", filepath.Base(plugin.Path))
	return name, true
}

// WrapInstalled mirrors the real home's plugins, with a stub in place of the executable of each provider and language host.
func (h Home) WrapInstalled() error {
	dir := filepath.Join(h.Mirror, workspace.PluginDir)
	plugins, err := workspace.GetPluginsFromDir(filepath.Join(h.Real, workspace.PluginDir))
	errs := []error{err, os.MkdirAll(dir, 0o700)}
	for _, plugin := range plugins {
		// The CLI takes only a real folder for a plugin, so the links are one level down.
		folder := filepath.Join(dir, filepath.Base(plugin.Path))
		errs = append(errs, stubs.Mirror(plugin.Path, folder))
		if name, ok := h.executableToWrap(plugin); ok {
			errs = append(errs, wrap(filepath.Join(folder, name), filepath.Join(plugin.Path, name)))
		}
	}
	h.shareSchemas(plugins)
	return errors.Join(errs...)
}

// pluginsOnPath returns the providers and the language hosts that the CLI would find on PATH, by their files' names.
func pluginsOnPath(env environ.Env) map[string]string {
	found := map[string]string{}
	for _, entry := range env.Path() {
		files, _ := os.ReadDir(entry)
		for _, file := range files {
			if !strings.HasPrefix(file.Name(), providerstub.Prefix) && !RunsUsersCode(file.Name()) {
				continue
			}
			if real, ok := stubs.LookPast(env, file.Name()); ok {
				found[file.Name()] = real
			}
		}
	}
	return found
}

// WrapOnPath fills a folder with a stub for each plugin that the CLI would take ahead of the installed ones.
// cli is the path of the pulumi binary. The stubs work until release is called.
func WrapOnPath(env environ.Env, log *slog.Logger, dir string, cli string) (release func(), err error) {
	onPath := pluginsOnPath(env)
	for name, real := range onPath {
		if RunsUsersCode(name) {
			continue
		}
		log.Debug("wrapping a provider", "found", "on PATH", "path", real)
		if err := wrap(filepath.Join(dir, name), real); err != nil {
			return nil, err
		}
	}
	hosts := findLanguageHosts(onPath, cli)
	log.Debug("wrapping the plugins that run the program", "names", slices.Sorted(maps.Keys(hosts)))
	return wrapLanguageHosts(dir, hosts)
}

// localProvider is a provider that the project's file gives a path for.
type localProvider struct{ name, version, path string }

// localProviders lists the providers that Pulumi.yaml gives a path for, and that have an executable. The engine starts these
// by their path, so no stub can take their place: see [Providers.Attach].
func localProviders(p projects.Project) []localProvider {
	if p.Project == nil {
		return nil
	}
	var declared []workspace.PluginOptions
	if p.Plugins != nil {
		declared = append(declared, p.Plugins.Providers...)
	}
	for name, spec := range p.GetPackageSpecs() {
		if strings.HasPrefix(spec.Source, ".") || filepath.IsAbs(spec.Source) {
			declared = append(declared, workspace.PluginOptions{Name: name, Path: spec.Source})
		}
	}
	var local []localProvider
	for _, plugin := range declared {
		dir := plugin.Path
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(filepath.Dir(p.Path), dir)
		}
		if path := filepath.Join(dir, providerstub.Prefix+plugin.Name); stubs.IsExecutable(path) {
			local = append(local, localProvider{name: plugin.Name, version: plugin.Version, path: path})
		}
	}
	return local
}
