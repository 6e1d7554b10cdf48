package process

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

var cloudKeyKinds = []string{"awskms", "azurekeyvault", "gcpkms", "hashivault"}

// changeKey answers Pulumi's `stack change-secrets-provider`.
func (p *Process) changeKey(ctx context.Context, job agent.Job) error {
	given := p.invocation.Positional()
	if len(given) != 1 {
		return fmt.Errorf("name one new secrets provider: passphrase, or the URL of a key in %s", strings.Join(cloudKeyKinds, ", "))
	}
	provider := given[0]
	if kind, _, _ := strings.Cut(provider, ":"); provider == "default" || provider == "passphrase" {
		provider = "passphrase"
	} else if !slices.Contains(cloudKeyKinds, kind) {
		return fmt.Errorf("%q is not a kind of secrets provider; give passphrase, or the URL of a key in %s", kind, strings.Join(cloudKeyKinds, ", "))
	}
	stack, err := ParseStackName(cmp.Or(p.invocation.Value("stack"), p.SelectedStack(job)), p.Project)
	if err != nil {
		return err
	}
	ctx, stop := p.signals.Interruptible(ctx)
	defer stop()
	change, err := job.ChangeKey(ctx, stack, provider)
	if err == nil {
		fmt.Print(p.Start.Adapt(describeKeyChange(stack, change)))
	}
	return err
}

func describeKeyChange(stack records.Stack, change agent.KeyChange) string {
	if change.AlreadyDone {
		return fmt.Sprintf("Stack %s has that passphrase already. Nothing was changed.\n", stack)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Stack %s has its new key. Secrets encrypted again in its state: %d\n", stack, change.Secrets)
	fmt.Fprintf(&text, "Commit %s, since a run with the earlier file is refused.\n\nThe old key can still open the secrets in:\n", refusal.Printable(change.File))
	item := func(format string, args ...any) { fmt.Fprintf(&text, "  - "+format+"\n", args...) }
	if change.KeepsVersions {
		item("the bucket's earlier versions of the records, the log and the checkpoint, until its lifecycle rule removes them")
	}
	for _, folder := range change.Folders {
		item("%s, in the store", folder)
	}
	if change.EntriesLeft {
		item("some entries of the log, if they are not under a still earlier key. To remove the log: %s",
			refusal.Command("plunge", "log", "prune", "--before", "0s", "--stack", stack.QualifiedName()))
	}
	item("earlier versions of the configuration file, as in git")
	item("exports, saved plans, backups of the store, other machines' record caches, and the log of any former name of the stack")
	text.WriteString("So if someone else may have the old key, change the secrets themselves too.\n")
	return text.String()
}
