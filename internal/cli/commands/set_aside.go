package commands

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// setAsideCommand is `stack set-aside`. It takes no key as an argument, so it cannot be pointed at a record that is not
// damaged.
type setAsideCommand struct {
	target
	process.Confirmation
}

func newSetAsideCommand(a *process.App) *cobra.Command {
	s := setAsideCommand{target: target{App: a}}
	cmd := &cobra.Command{
		Use:   "set-aside",
		Short: "Move damaged records and stray files out of a stack",
		Long: `Find each file of the stack that cannot be read as one of its records, and move it, unchanged, to .pulumi/records/set-aside
in the store. Nothing is deleted, and no cloud is called. The command shows the files and asks, needs the stack to itself, and says how
to finish the repair. If it is cut short, run it again.`,
		Example: `  plunge stack set-aside --stack prod --dry-run`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context()) },
	}
	s.addFlags(cmd)
	addConfirmationFlags(cmd, &s.Confirmation)
	return cmd
}

func (s *setAsideCommand) run(ctx context.Context) error {
	p, err := s.prepare("stack", "set-aside", s.DryRunFlag())
	if err != nil {
		return err
	}
	return p.Ask(ctx, func(ctx context.Context, job agent.Job) error {
		stack, err := s.resolve(p, job)
		if err != nil {
			return err
		}
		return job.Ask(ctx, func(l *link.Link) error { return s.confirmAndDo(ctx, l, stack) })
	})
}

func (s *setAsideCommand) confirmAndDo(ctx context.Context, l *link.Link, stack records.Stack) error {
	damage, err := link.SetAside.Call(ctx, l, protocol.AsideRequest{Stack: stack})
	if err != nil {
		return err
	}
	if len(damage) == 0 {
		fmt.Printf("No record of stack %s is damaged.\n", stack)
		return nil
	}
	fmt.Printf("To set aside, under .pulumi/records, for stack %s:\n", stack)
	for _, d := range damage {
		fmt.Printf("  %s\n    cause: %s\n    to:    %s\n", refusal.Printable(d.Key), refusal.Printable(d.Cause), refusal.Printable(d.Aside))
		if effect := cmp.Or(refusal.Printable(d.Then), effectOf(stack, d.Key)); effect != "" {
			fmt.Printf("    then:  %s\n", effect)
		}
	}
	if s.DryRun {
		return nil
	}
	if err := s.Confirm(ctx, os.Stdout); err != nil {
		return err
	}
	if _, err := link.SetAside.Call(ctx, l, protocol.AsideRequest{Stack: stack, Confirmed: damage}); err != nil {
		return err
	}
	fmt.Printf("Set aside: %d\n%s", len(damage), s.Start.Adapt(howToFinish(stack, damage)))
	return nil
}

// effectOf says what follows from setting a key aside, or returns "" if nothing does.
func effectOf(stack records.Stack, key string) string {
	switch {
	case strings.HasPrefix(key, stack.Prefix()+"resources/"):
		return "if it was a resource's record, that object has none"
	case strings.HasPrefix(key, "released/"):
		return "the object that the stack had let go of can be bound again, if the program has that resource"
	}
	return ""
}

// howToFinish is the advice on completing the repair. It is empty if no record of the stack's state was set aside.
func howToFinish(stack records.Stack, damage []protocol.Damage) string {
	for _, d := range damage {
		if strings.HasPrefix(d.Key, stack.Prefix()) && d.Key != stack.Key(records.KindSecrets, "") && d.Key != stack.Key(records.KindHandover, "") {
			return fmt.Sprintf(`
Unless those were stray files, the stack now lacks records. If the store is a bucket, put them back:
  plunge stack export --at '<a time just before the damage>' --file then.json --stack %[1]s
  plunge stack import --file then.json --stack %[1]s
Otherwise have the objects found again. The preview says which it would bind. Any other would be
created a second time, so "plunge import" it before the up:
  plunge state repair --stack %[1]s
  plunge preview --stack %[1]s
  plunge up --stack %[1]s
`, stack.QualifiedName())
		}
	}
	return ""
}
