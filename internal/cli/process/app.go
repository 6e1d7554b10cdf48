// Package process does what every command of plunge's needs, and runs the Pulumi commands. It chooses the store, finds or
// starts the host, waits after a conflict, asks for confirmation, and prints what comes back.
//
// The job is all that the user has started, such as one `plunge up` or a script that runs `pulumi` many times; package agent
// runs each of its commands. The host opens the store, where each resource's state is kept as a record, and decides what may
// change. The host is this process, a `plunge run` above it, or a plunged server, and a connection to it is a link.
//
// The package must not know how plunge's own command line is read, or how a run is carried out or vetted. It makes no decision
// about a resource or a record.
package process

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/child"
	"github.com/plunge-iac/plunge/internal/console"
	"github.com/plunge-iac/plunge/internal/hostconn"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
)

// ExitFailure is the code for an error that is neither the command's own nor a refusal.
const ExitFailure = 1

// App is what all of plunge's commands share. One process has one.
type App struct {
	// Version is the version of this binary.
	Version string
	// Settings are read once, in cli.Main. The flags, and what the process finds out, are then added to the value.
	Settings settings.Settings
	Log      *slog.Logger
	// Start says how the user started plunge, so that the advice in a message works in their shell.
	// It is complete before a job begins.
	Start refusal.Start
	// Exit is set by a command that ends with a code of its own, or with its child's.
	Exit child.Exit
	// mayHaveChanged is set once the command may have changed a stack or an object.
	mayHaveChanged atomic.Bool
	// reporting is nil unless a command has begun whose part of --report has yet to be ended.
	reporting *reporting
}

// NewApp returns the App of a process that has those settings. version is plunge's own.
func NewApp(s settings.Settings, version string) *App {
	// A bad value is reported with the other settings, by the commands that check those.
	on, _ := s.Debug.Get()
	return &App{Version: version, Settings: s, Log: console.NewLog(on)}
}

// Say prints a message on stderr, which leaves stdout to the command.
func (a *App) Say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "plunge:", a.Start.Adapt(fmt.Sprintf(format, args...)))
}

// NoteChange notes that the command may have changed a stack or an object.
func (a *App) NoteChange() { a.mayHaveChanged.Store(true) }

// SayRefused prints the refusal that has ended the command, and whether the command had changed anything by then.
func (a *App) SayRefused(refused *refusal.Error) {
	a.Say("%s", refused.InFull(a.mayHaveChanged.Load()))
}

// FindPulumi finds the stock CLI, and spares later calls and child processes from checking its version again.
func (a *App) FindPulumi(ctx context.Context) (agent.Pulumi, error) {
	pulumi, err := agent.FindPulumi(ctx, a.Settings)
	if err == nil {
		a.Settings = a.Settings.WithCheckedCLI(pulumi.Path, pulumi.Version)
	}
	return pulumi, err
}

// FindHost returns the host that the settings name, or nil if this process has to be its own.
func (a *App) FindHost(ctx context.Context) (*hostconn.Host, error) {
	found, err := hostconn.Find(ctx, a.Settings.Host, a.Version, a.Say)
	if err == nil && found != nil {
		a.Log.Debug("using another process as the host", "why", settings.HostVariable+" names it", "address", found.Address,
			"version", found.Version, "plunged", found.Store != "", "tls", found.TLS != nil)
	}
	return found, err
}
