package commands

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/records"
)

// protect is `plunge protect` or `plunge unprotect`. The two name the rules by the same flags.
type protect struct {
	target
	rules                    records.Protection
	types, urns, recordOwned []string
	json                     bool
}

func newProtectCommand(a *process.App) *cobra.Command {
	c := &protect{target: target{App: a}}
	var limit int
	cmd := &cobra.Command{
		Use:   "protect [rules]",
		Short: "Give a stack rules that no run can override, or list them",
		Long: `Add rules to those that are stored with the stack. They apply to every run, whatever flags and
variables it has, until "plunge unprotect". With no rule, list those that the stack has.

A stack that has any rule cannot be renamed or ejected. Each change is in "plunge log".`,
		Example: `  plunge protect --stack prod --no-destroy --no-stack-rm --require-vetting
  plunge protect --type aws:rds/instance:Instance --delete-limit 5
  plunge protect --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("delete-limit") {
				c.rules.DeleteLimit = &limit
			}
			if cmd.Flags().Changed("max-deletes") || cmd.Flags().Changed("no-replace") {
				c.Say("warning: --max-deletes and --no-replace are for one run, and are not stored; the rules are --delete-limit, --type and --urn")
			}
			return c.run(cmd.Context(), "protect", protocol.ProtectionChange{Add: c.given()})
		},
	}
	c.addRuleFlags(cmd)
	cmd.Flags().IntVar(&limit, "delete-limit", 0, "the rule against deleting in one run more than `N` objects, replaced ones included")
	return cmd
}

func newUnprotectCommand(a *process.App) *cobra.Command {
	c := &protect{target: target{App: a}}
	var all, limit bool
	cmd := &cobra.Command{
		Use:   "unprotect <rules> | --all",
		Short: "Lift some or all of a stack's rules",
		Long: `Lift the rules that the flags name, and keep the others. Each change is in "plunge log".
Pulumi's own "protect" option of a resource is lifted by "plunge state unprotect".`,
		Example: `  plunge unprotect --stack prod --no-destroy
  plunge unprotect --type aws:rds/instance:Instance --delete-limit
  plunge unprotect --all`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if limit {
				c.rules.DeleteLimit = new(0)
			}
			change := protocol.ProtectionChange{Remove: c.given(), RemoveAll: all}
			if change.Remove.IsZero() != all {
				return errors.New("give either the rules to lift or --all; `plunge protect` lists the stack's rules")
			}
			return c.run(cmd.Context(), "unprotect", change)
		},
	}
	c.addRuleFlags(cmd)
	cmd.Flags().BoolVar(&limit, "delete-limit", false, "the rule that limits a run's deletes")
	cmd.Flags().BoolVar(&all, "all", false, "lift every rule, even if the rules cannot be read")
	return cmd
}

func (c *protect) addRuleFlags(cmd *cobra.Command) {
	c.addFlags(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&c.rules.NoDestroy, "no-destroy", false, "the rule against a destroy, or any run that deletes all the stack's objects")
	flags.BoolVar(&c.rules.NoStackRm, "no-stack-rm", false, "the rule against removing the stack")
	flags.StringArrayVar(&c.types, "type", nil, "the rule against replacing or deleting a resource of this `type`; may be repeated")
	flags.StringArrayVar(&c.urns, "urn", nil, "the rule against replacing or deleting the resource with this `URN`; may be repeated")
	flags.BoolVar(&c.rules.RequireVetting, "require-vetting", false, "the rule against turning off the check of markers before a delete")
	flags.StringArrayVar(&c.recordOwned, "allow-record-owned", nil, "a `type` that PLUNGE_RECORD_OWNED may list in spite of --require-vetting; may be repeated")
	flags.BoolVarP(&c.json, "json", "j", false, "print the stack's rules as JSON")
}

// given returns the rules that the flags name.
func (c *protect) given() records.Protection {
	return c.rules.With(records.Protection{
		Types: lists.As[tokens.Type](c.types), URNs: lists.As[resource.URN](c.urns), AllowRecordOwned: lists.As[tokens.Type](c.recordOwned),
	})
}

// run makes a change, unless that is empty, and prints the rules that the stack then has.
func (c *protect) run(ctx context.Context, command string, change protocol.ProtectionChange) error {
	p, err := c.prepare(command)
	if err != nil {
		return err
	}
	return p.Ask(ctx, func(ctx context.Context, job agent.Job) (err error) {
		if change.Stack, err = c.resolve(p, job); err != nil {
			return err
		}
		var result protocol.ProtectionResult
		err = job.Ask(ctx, func(l *link.Link) (err error) {
			if change.Add.IsZero() && change.Remove.IsZero() && !change.RemoveAll {
				result.Rules, err = link.ShowProtection.Call(ctx, l, change.Stack)
			} else {
				result, err = link.ChangeProtection.Call(ctx, l, change)
			}
			return err
		})
		if err != nil {
			return err
		}
		shown := report.StackProtection{
			Heading: report.Heading{Version: report.Version, Store: p.Choice.URL.String()}, Stack: change.Stack.String(), Protection: result.Rules,
		}
		if c.json {
			return process.PrintJSON(shown)
		}
		_, err = fmt.Print(shown.Text(report.Screen{}))
		return err
	})
}
