package plugins

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/fsnotify/fsnotify"
	"github.com/pulumi/pulumi/pkg/v3/util/atomicinstall"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/plunge-iac/plunge/internal/stubs"
)

// installWatcher wraps the plugins that the CLI installs in the middle of a run, and copies them to the real home.
//
// The CLI downloads them itself, so "latest", checksums, credentials and overrides are as under stock. It makes
// <folder>.lock before it unpacks a plugin, and writes <folder>.lastused just before it starts it. When the lock appears,
// the watcher makes the .lastused file a FIFO, so the CLI's write blocks until the plugin is wrapped. If the CLI ever gets
// there first, the host refuses the first step of the unwrapped provider.
type installWatcher struct {
	home Home
	dir  string
	warn func(format string, args ...any)
	// known holds the folders that need nothing more. gates are the FIFOs that have been opened for reading. They stay open
	// until the watch stops, because the CLI's write would fail without a reader.
	known map[string]bool
	gates []*os.File
}

const lastUsedSuffix = ".lastused"

// WatchInstalls wraps each plugin that the CLI installs into the mirrored home, until stop is called.
func (h Home) WatchInstalls(ctx context.Context, warn func(string, ...any)) (stop func()) {
	w := &installWatcher{home: h, dir: filepath.Join(h.Mirror, workspace.PluginDir), warn: warn, known: map[string]bool{}}
	entries, _ := os.ReadDir(w.dir)
	for _, entry := range entries {
		w.known[entry.Name()] = true
	}
	events, err := fsnotify.NewWatcher()
	if err == nil {
		err = events.Add(w.dir)
	}
	if err != nil {
		warn("plunge cannot watch for the plugins that Pulumi installs during this run, so such a provider starts without plunge. "+
			"If the run is refused for that, run the command again. The cause: %v", err)
		return func() { w.handleInstalled(ctx) }
	}
	installed, done := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(installed)
		for {
			select {
			case event, ok := <-events.Events:
				if !ok {
					return
				}
				// This must not wait behind the copying of another plugin.
				if folder, isLock := strings.CutSuffix(event.Name, ".lock"); isLock && event.Has(fsnotify.Create) && !isWrapped(folder) {
					_ = syscall.Mkfifo(folder+lastUsedSuffix, 0o600)
				}
			case <-events.Errors:
			}
			select {
			case installed <- struct{}{}:
			default:
			}
		}
	}()
	go func() {
		defer close(done)
		for range installed {
			w.handleInstalled(ctx)
		}
	}()
	return func() {
		_ = events.Close()
		<-done
		w.handleInstalled(ctx)
		for _, gate := range w.gates {
			_ = gate.Close()
		}
	}
}

func isWrapped(folder string) bool {
	links, _ := filepath.Glob(filepath.Join(folder, stubs.RealLink("*")))
	return len(links) > 0
}

// handleInstalled deals with each plugin whose installation is complete.
func (w *installWatcher) handleInstalled(ctx context.Context) {
	plugins, err := workspace.GetPluginsFromDir(w.dir)
	if err != nil {
		w.warn("plunge could not look for the plugins that Pulumi has installed during this run, so such a provider may start without plunge, "+
			"and may not be kept. To install them beforehand, run `plunge install`. The cause: %v", err)
	}
	for _, plugin := range plugins {
		// A failed installation removes its folder and then its .partial file, and so may be listed as complete. Check that
		// the folder is still there.
		if _, err := os.Stat(plugin.Path); err == nil && !w.known[filepath.Base(plugin.Path)] {
			w.known[filepath.Base(plugin.Path)] = true
			w.home.Log.Debug("pulumi has installed a plugin", "plugin", filepath.Base(plugin.Path))
			if err := w.keepAndWrap(ctx, plugin); err != nil {
				w.warn("plugin %s: %v", plugin.Name, err)
			}
		}
		w.openGate(plugin.Path + lastUsedSuffix)
	}
}

// keepAndWrap copies a new plugin to the user's own home, and puts a stub in place of its executable in the mirror.
func (w *installWatcher) keepAndWrap(ctx context.Context, plugin workspace.PluginInfo) error {
	// A Python environment holds its own path, so a copy of it would not work.
	if environments, _ := filepath.Glob(filepath.Join(plugin.Path, "*", "pyvenv.cfg")); len(environments) > 0 {
		return errors.New("it was installed for this run only; keep it with `plunge install`")
	}
	kept, keepErr := atomicinstall.NewStore(filepath.Join(w.home.Real, workspace.PluginDir)).
		Install(ctx, filepath.Base(plugin.Path), func(_ context.Context, dir string) error {
			return os.CopyFS(dir, os.DirFS(plugin.Path))
		})
	if keepErr != nil {
		keepErr = fmt.Errorf("it was installed for this run only: %w", keepErr)
	}
	name, ok := w.home.executableToWrap(plugin)
	if !ok {
		return keepErr
	}
	stub, real := filepath.Join(plugin.Path, name), filepath.Join(kept, name)
	if keepErr != nil {
		// There is no copy in the real home, so keep the executable under another name before the stub replaces it.
		real = stub + ".unwrapped"
		if err := os.Link(stub, real); err != nil {
			return err
		}
	}
	return errors.Join(keepErr, wrap(stub, real))
}

// openGate opens a plugin's FIFO, which lets the CLI go on if it is waiting there, and removes it.
func (w *installWatcher) openGate(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return
	}
	if gate, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		w.gates = append(w.gates, gate)
	}
	_ = os.Remove(path)
}
