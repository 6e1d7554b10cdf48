package commands

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/storechoice"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

// diagnosis is what `plunge doctor` prints.
type diagnosis struct {
	OK bool `json:"ok"`
	// Store is empty if none could be chosen.
	Store  string           `json:"store,omitempty"`
	Checks []storeurl.Check `json:"checks"`
}

func newDoctorCommand(a *process.App) *cobra.Command {
	var asJSON bool
	var cwd string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that Pulumi and the store are ready for plunge",
		Long: `Check the Pulumi CLI, the store, its credentials and its bucket's settings, and say how to fix each failure.
It changes no stack: it writes one temporary file to the store, and removes it. The exit code is 1 if a check has failed.`,
		Example: `  plunge doctor
  plunge doctor --json --backend 'plunge+s3://acme-state?region=eu-west-1'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			d := diagnose(cmd.Context(), a, cwd)
			if asJSON {
				err = process.PrintJSON(d)
			} else {
				d.print()
			}
			if err == nil && !d.OK {
				err = errors.New("not every check has passed; apply each fix above, and run `plunge doctor` again")
			}
			return err
		},
	}
	cmd.Flags().BoolVarP(&asJSON, "json", "j", false, "print the checks as JSON")
	cmd.Flags().StringVarP(&cwd, "cwd", "C", "", "run as if started in this `directory`")
	return cmd
}

func diagnose(ctx context.Context, a *process.App, cwd string) (d diagnosis) {
	pulumi, err := a.FindPulumi(ctx)
	d.Checks = []storeurl.Check{{Name: "cli", Status: storeurl.OK, Detail: "Pulumi " + pulumi.Version + ", at " + pulumi.Path}}
	if err != nil {
		d.Checks[0] = storeurl.Failure("cli", err, "put Pulumi "+protocol.MinimumCLI+" or later first on PATH")
	}
	d.examineStore(ctx, a, cwd)
	d.OK = !slices.ContainsFunc(d.Checks, func(check storeurl.Check) bool { return check.Status == storeurl.Failed })
	return d
}

// examineStore adds the checks of the store. If the job has a plunged, that one makes them, since only it has the
// credentials.
func (d *diagnosis) examineStore(ctx context.Context, a *process.App, cwd string) {
	host, err := a.FindHost(ctx)
	if err != nil {
		d.Checks = append(d.Checks, storeurl.Failure("plunged", err, "check that plunged is running, and that the job is set up as `plunged --help` says"))
		return
	}
	served := host != nil && host.Store != ""
	if served {
		d.Checks = append(d.Checks, storeurl.Check{Name: "plunged", Status: storeurl.OK, Detail: host.Version + ", at " + host.Address})
	}
	var choice storechoice.Choice
	project, err := projects.Find(cwd)
	if err == nil {
		choice, err = a.StoreInUse("doctor", project, host)
	}
	if err != nil {
		d.Checks = append(d.Checks, storeurl.Failure("store", err, "correct that, or name the store with --backend"))
		return
	}
	d.Store = choice.URL.String()
	d.Checks = append(d.Checks, storeurl.Check{Name: "store", Status: storeurl.OK, Detail: d.Store + ", from " + choice.Source})
	var checks []storeurl.Check
	if !served {
		checks = choice.URL.Examine(ctx, a.Settings.Store, a.Settings.Waivers)
	} else if err := host.Examine(ctx, &checks); err != nil {
		checks = []storeurl.Check{storeurl.Failure("read", err, "see plunged's log")}
	}
	d.Checks = append(d.Checks, checks...)
}

func (d diagnosis) print() {
	const indent = "\n         "
	for _, check := range d.Checks {
		text := check.Name + ": " + check.Detail
		if check.Fix != "" {
			text += "\nfix: " + check.Fix
		}
		if check.Waiver != "" {
			text += "\nor, to go on without this setting, " + check.Waiver
		}
		fmt.Printf("%-8s %s\n", check.Status, strings.ReplaceAll(text, "\n", indent))
	}
}
