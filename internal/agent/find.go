package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/httputil"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
)

// find readies a plugin for a command that has no engine to start it.
func (p *providers) find(ctx context.Context, project Project, wanted protocol.PluginSpec) (link.Plugin, error) {
	path, err := project.pluginPath(ctx, wanted)
	if err != nil {
		return link.Plugin{}, err
	}
	l := project.launchOf(path)
	for from, to := range wanted.EnvMappings {
		if value, set := os.LookupEnv(from); set {
			l.Env = append(l.Env, to+"="+value)
		}
	}
	l.Env = append(l.Env, wanted.Env...)
	return link.Plugin{ID: p.addLaunch(l), Path: path}, nil
}

// launchOf starts an executable where, and with what, the engine would.
func (p Project) launchOf(path string) launch {
	l := launch{Path: path, Args: []string{""}, Dir: p.WorkDir, Env: os.Environ()}
	if p.Project != nil {
		l.Dir, l.Env = p.programDir(), append(l.Env, "PULUMI_PROJECT="+string(p.Name))
	}
	return l
}

// pluginPath looks where the engine does: in the project's file, on PATH, and in the plugin cache.
func (p Project) pluginPath(ctx context.Context, wanted protocol.PluginSpec) (string, error) {
	for _, local := range p.localProviders() {
		if local.name == wanted.Name && (local.version == "" || wanted.Version == nil || sameVersion(local.version, *wanted.Version)) {
			return local.path, nil
		}
	}
	spec := workspace.PluginDescriptor{Kind: apitype.ResourcePlugin, Name: wanted.Name, Version: wanted.Version, PluginDownloadURL: wanted.DownloadURL}
	path, err := workspace.GetPluginPath(ctx, quietSink(), spec, nil)
	if _, missing := errors.AsType[*workspace.MissingError](err); missing {
		return "", fmt.Errorf("the provider plugin %s is not installed; run this in the project's folder, or install it with: %s", spec, installCommand(wanted))
	}
	if err == nil && !isExecutable(path) {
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

func quietSink() diag.Sink {
	return diag.DefaultSink(io.Discard, io.Discard, diag.FormatOptions{Color: colors.Never})
}
