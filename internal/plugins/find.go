package plugins

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/httputil"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/providerstub"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/stubs"
)

// Find answers the host, which needs a provider in a command that has no engine. It finds the executable as the engine
// would, and does not start it.
func (p *Providers) Find(ctx context.Context, project projects.Project, wanted protocol.PluginSpec) (link.Plugin, error) {
	path, err := pluginPath(ctx, project, wanted)
	if missing, ok := errors.AsType[*protocol.MissingPlugin](err); ok {
		// An error crosses the link as text, and the host needs the two parts of this one.
		return link.Plugin{Missing: missing}, nil
	}
	if err != nil {
		return link.Plugin{}, err
	}
	l := p.launchIn(project, path)
	for from, to := range wanted.EnvMappings {
		if value, set := p.env.Lookup(from); set {
			l.Env = append(l.Env, to+"="+value)
		}
	}
	l.Env = append(l.Env, wanted.Env...)
	id, like := p.addLaunch(l)
	return link.Plugin{ID: id, Like: like, Path: path}, nil
}

// launchIn says how to start a provider: in the folder, and with the environment, that the engine would use. The one
// empty argument holds the place of the engine's address, which [Providers.start] fills in.
func (p *Providers) launchIn(project projects.Project, path string) providerstub.Launch {
	l := providerstub.Launch{Path: path, Args: []string{""}, Dir: project.WorkDir, Env: slices.Clone(p.env)}
	if project.Project != nil {
		l.Dir, l.Env = project.ProgramDir(), append(l.Env, "PULUMI_PROJECT="+string(project.Name))
	}
	return l
}

// pluginPath looks where the engine does: in the project's file, on PATH, and in the plugin cache.
func pluginPath(ctx context.Context, p projects.Project, wanted protocol.PluginSpec) (string, error) {
	for _, local := range localProviders(p) {
		if local.name == wanted.Name && (local.version == "" || wanted.Version == nil || sameVersion(local.version, *wanted.Version)) {
			return local.path, nil
		}
	}
	spec := workspace.PluginDescriptor{Kind: apitype.ResourcePlugin, Name: wanted.Name, Version: wanted.Version, PluginDownloadURL: wanted.DownloadURL}
	path, err := workspace.GetPluginPath(ctx, projects.QuietSink(), spec, nil)
	if _, missing := errors.AsType[*workspace.MissingError](err); missing {
		return "", &protocol.MissingPlugin{
			Cause: fmt.Sprintf("the provider plugin %s is not installed; run this in the project's folder", spec), Install: installCommand(wanted),
		}
	}
	if err == nil && !stubs.IsExecutable(path) {
		err = fmt.Errorf("the provider plugin %s has no executable at %s, and only Pulumi can run it from source", spec, path)
	}
	return path, err
}

func sameVersion(text string, version semver.Version) bool {
	parsed, err := semver.ParseTolerant(text)
	return err == nil && parsed.Equals(version)
}

func installCommand(wanted protocol.PluginSpec) string {
	words := []string{"pulumi", "plugin", "install", "resource", wanted.Name}
	if wanted.Version != nil {
		words = append(words, wanted.Version.String())
	}
	if wanted.DownloadURL != "" {
		words = append(words, "--server", httputil.RedactURL(wanted.DownloadURL))
	}
	return refusal.Command(words...)
}
