package plugins

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/plunge-iac/plunge/internal/environ"
	"github.com/plunge-iac/plunge/internal/providerstub"
	"github.com/plunge-iac/plunge/internal/stubs"
)

// The CLI hands its own environment to the plugins that run the user's code: the language hosts, and the providers
// of dynamic resources. That environment has plunge's temporary home, port and token in it. So each of these plugins
// gets a stub, which gives it the user's environment and then becomes it.

const (
	languagePrefix = "pulumi-language-"
	// A YAML program cannot read the environment. Its host installs providers itself, and keeps the CLI's home
	// so that the CLI does not download them a second time.
	yamlHost = languagePrefix + "yaml"
)

// RunsUsersCode reports whether an executable of that name is a language host or a provider of dynamic resources.
func RunsUsersCode(name string) bool {
	return strings.HasPrefix(name, languagePrefix) && name != yamlHost ||
		strings.HasPrefix(name, providerstub.Prefix) && !providerstub.Serves(name)
}

// ExecRealPlugin replaces this stub with the plugin that it stands for. env is the environment for the user's program.
func ExecRealPlugin(args []string, env environ.Env) error {
	real, err := stubs.Real(args[0])
	if err != nil {
		return err
	}
	return fmt.Errorf("start %s: %w", real, syscall.Exec(real, append([]string{real}, args[1:]...), env))
}

// findLanguageHosts returns, by name, the plugins that run the user's code and that the CLI would take ahead of the
// installed ones. It takes those on PATH first, and then those that it ships with, beside its own file.
func findLanguageHosts(onPath map[string]string, cli string) map[string]string {
	found := map[string]string{}
	if file, err := filepath.EvalSymlinks(cli); err == nil {
		beside, _ := os.ReadDir(filepath.Dir(file))
		for _, entry := range beside {
			language, isLanguage := strings.CutPrefix(entry.Name(), languagePrefix)
			shipped := RunsUsersCode(entry.Name()) && (!isLanguage || workspace.IsPluginBundled(apitype.LanguagePlugin, language))
			if path := filepath.Join(filepath.Dir(file), entry.Name()); shipped && stubs.IsExecutable(path) {
				found[entry.Name()] = path
			}
		}
	}
	for name, path := range onPath {
		if RunsUsersCode(name) {
			found[name] = path
		}
	}
	return found
}

// wrapLanguageHosts fills a folder on PATH with their stubs, which work until release is called.
//
// The CLI warns of a plugin on PATH whose links lead anywhere but to the file beside its own, and says nothing if it
// cannot follow them by name. So each stub's link passes through a folder that has been removed, and that only the
// kernel can still reach, by this process's open file in /proc. On a system without /proc the links lead nowhere,
// so the CLI passes over them and starts the real plugins.
func wrapLanguageHosts(dir string, hosts map[string]string) (release func(), err error) {
	const selfLink = ".plunge"
	passage := filepath.Join(dir, ".passage")
	if err := errors.Join(os.Mkdir(passage, 0o700), stubs.Link(filepath.Join(dir, selfLink))); err != nil {
		return nil, err
	}
	held, err := os.Open(passage)
	if err != nil {
		return nil, err
	}
	target := fmt.Sprintf("/proc/%d/fd/%d/../%s", os.Getpid(), held.Fd(), selfLink)
	errs := []error{os.Remove(passage)}
	for name, real := range hosts {
		stub := filepath.Join(dir, name)
		errs = append(errs, os.Symlink(real, stubs.RealLink(stub)), os.Symlink(target, stub))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, errors.Join(err, held.Close())
	}
	return func() { _ = held.Close() }, nil
}
