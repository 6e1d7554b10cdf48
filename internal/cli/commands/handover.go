package commands

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/internal/textfile"
)

// handover is `stack adopt`, which moves a stack from stock Pulumi to plunge, or `stack eject`, which moves it back.
type handover struct {
	verb   string
	method link.Method[protocol.HandoverRequest, protocol.Handover]
	// next is what to tell the user afterwards.
	next string

	target
	process.Confirmation
	file        string
	json        bool
	keepRecords bool
	all         bool
}

func newStackCommand(a *process.App) *cobra.Command {
	adopt := &handover{target: target{App: a}, verb: "adopt", method: link.Adopt,
		next: "Run `plunge claim --all` or `plunge up` next: either writes the markers, without which a destroy is refused."}
	adoptCommand := adopt.command("Move a stack from stock Pulumi to plunge",
		`Turn a stack's state into plunge's records, and select the stack. The command shows what it will do, and asks. No cloud is
called, and IDs and encrypted secrets stay as they are. If it is cut short, run it again.

A stack in a DIY backend is adopted where it is: the store's URL is "plunge+" and the backend's. Its checkpoint is kept under
.pulumi/backups, and stock Pulumi can no longer update it. For a stack that is kept elsewhere, as in Pulumi Cloud, give its export
to --file, and stop using it there.

Afterwards, run "plunge claim --all" or "plunge up" to mark its objects. "plunge stack eject" is the way back.`,
		`  plunge stack adopt --backend plunge+file:///srv/state --stack dev
  plunge stack adopt --backend 'plunge+s3://acme-state?region=eu-west-1' --stack dev
  plunge stack adopt --backend plunge+file:///srv/state --all
  pulumi stack export --file state.json && plunge stack adopt --file state.json`)
	adoptCommand.Flags().StringVar(&adopt.file, "file", "", "adopt the export or the checkpoint at this `path`")
	adoptCommand.Flags().BoolVar(&adopt.keepRecords, "keep-records", false,
		"if stock Pulumi has written to an adopted stack, back up what it wrote and go on from the records")
	adoptCommand.Flags().BoolVarP(&adopt.all, "all", "a", false, "adopt every stack in the store, and report what is left to claim")
	adoptCommand.MarkFlagsMutuallyExclusive("file", "keep-records")

	eject := &handover{target: target{App: a}, verb: "eject", method: link.Eject,
		next: "Stock Pulumi can carry on with it. Its next `up` takes the markers off."}
	stack := &cobra.Command{Use: "stack", Short: "Manage stacks, and move them in and out of plunge"}
	stack.AddCommand(adoptCommand, newRecoverCommand(a), newSetAsideCommand(a), eject.command("Hand a stack back to stock Pulumi",
		`Turn a stack's records into a checkpoint in the same place, and remove them. The command shows what it will do, and asks.
No cloud is called. If it is cut short, run it again.

Stock Pulumi then carries on from the store's URL without "plunge+", and its next update takes the markers off. Look at its preview
first, since that replaces any object whose tags cannot be changed.`, "  plunge stack eject --stack dev"))
	return stack
}

func (h *handover) command(short, long, example string) *cobra.Command {
	cmd := &cobra.Command{
		Use: h.verb + " [stack]", Short: short, Long: long, Example: example, Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			h.stack = cmp.Or(append(args, h.stack)...)
			if h.all {
				return h.adoptAll(cmd.Context())
			}
			return h.run(cmd.Context())
		},
	}
	h.addFlags(cmd)
	addConfirmationFlags(cmd, &h.Confirmation)
	cmd.Flags().BoolVarP(&h.json, "json", "j", false, "print the result as JSON")
	return cmd
}

func (h *handover) run(ctx context.Context) error {
	p, err := h.prepare("stack", h.verb, h.DryRunFlag())
	if err != nil {
		return err
	}
	if h.keepRecords {
		h.next = "The records are the stack's state. Run `plunge preview` to see whether stock Pulumi has changed any object."
	}
	if p.AdoptsExport = h.file != ""; !p.AdoptsExport {
		if source := p.UseStockBackendAsStore(); source != "" && h.method == link.Adopt {
			h.next = fmt.Sprintf("To go on under plunge, put %s before the URL in %s.\n%s", storeurl.Prefix, source, h.next)
		}
	}
	return p.Ask(ctx, func(ctx context.Context, job agent.Job) error {
		request, err := h.request(p, job)
		if err != nil {
			return err
		}
		return job.Ask(ctx, func(l *link.Link) error { return h.confirmAndDo(ctx, p, job, l, request) })
	})
}

func (h *handover) request(p *process.Process, job agent.Job) (request protocol.HandoverRequest, err error) {
	request.KeepRecords = h.keepRecords
	if h.file != "" {
		request.FileName = h.file
		if request.File, err = textfile.Read(p.Project.Resolve(h.file)); err != nil || h.stack == "" {
			return request, err
		}
	}
	request.Stack, err = h.resolve(p, job)
	return request, err
}

func (h *handover) confirmAndDo(ctx context.Context, p *process.Process, job agent.Job, l *link.Link, request protocol.HandoverRequest) error {
	request.DryRun = true
	plan, err := h.method.Call(ctx, l, request)
	if err != nil {
		return err
	}
	// With --json, stdout holds only the JSON.
	out := os.Stdout
	if h.json {
		out = os.Stderr
	}
	h.printPlan(out, p, plan)
	if !h.DryRun && !plan.AlreadyDone {
		if err := h.Confirm(ctx, out); err != nil {
			return err
		}
		// With the digest, the host refuses to adopt a checkpoint or a file that has changed since the plan was shown.
		request.DryRun, request.Confirmed = false, plan.Digest
		if plan, err = h.method.Call(ctx, l, request); err != nil {
			return err
		}
		if h.method == link.Adopt {
			if err := job.Select(plan.Stack); err != nil {
				h.Say("warning: the stack is adopted, but could not be selected, so name it with --stack in later commands: %v", err)
			}
		}
		fmt.Fprintf(out, "Done. %s\n", h.next)
	}
	if !h.json {
		return nil
	}
	plan.Digest = ""
	return process.PrintJSON(struct {
		protocol.Handover
		Store  string `json:"store"`
		DryRun bool   `json:"dryRun"`
	}{plan, p.Choice.URL.String(), h.DryRun})
}

func (h *handover) printPlan(out io.Writer, p *process.Process, plan protocol.Handover) {
	if plan.AlreadyDone {
		fmt.Fprintf(out, "Stack %s in %s is %sed already.\n", plan.Stack, p.Choice.URL, h.verb)
		return
	}
	fmt.Fprintf(out, "To %s stack %s, in %s:\n  from:      %s\n  to:        %s\n  resources: %d\n  secrets:   %d, with their ciphertext kept\n",
		h.verb, plan.Stack, p.Choice.URL, plan.From, plan.To, plan.Resources, plan.EncryptedSecrets)
	if plan.PlaintextSecrets > 0 {
		fmt.Fprintf(out, "             %d in the clear, to be encrypted with the stack's key\n", plan.PlaintextSecrets)
	}
	if plan.Backup != "" {
		fmt.Fprintf(out, "  backup:    %s\n", plan.Backup)
	}
	if len(plan.Unrecorded) > 0 {
		fmt.Fprintln(out, "Only stock Pulumi's checkpoint has these objects. They are left as they are, so import or delete each:")
	}
	for _, object := range plan.Unrecorded {
		fmt.Fprintf(out, "  %s\n    id: %s\n", refusal.Printable(object.URN), refusal.Printable(object.ID))
	}
}
