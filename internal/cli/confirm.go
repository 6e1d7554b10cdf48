package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
	"github.com/spf13/cobra"
)

// confirmation has the flags of a command that first shows what it would change, and then asks whether to go ahead.
type confirmation struct {
	yes, dryRun bool
	// alwaysAsks is set if the question is put even when the output goes to no terminal.
	alwaysAsks bool
}

func (c *confirmation) addConfirmationFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "only show what would be done")
}

// dryRunFlag returns --dry-run as an argument for [target.prepare]. Package agent reads it to tell whether the command will
// write to the store.
func (c confirmation) dryRunFlag() string { return fmt.Sprint("--dry-run=", c.dryRun) }

// confirm asks whether to go ahead, unless the user has said yes already.
func (c confirmation) confirm(ctx context.Context, out io.Writer) error {
	if c.yes {
		return nil
	}
	if !c.alwaysAsks && !cmdutil.Interactive() {
		return errors.New("there is no terminal to ask on; pass --yes to go ahead, or --dry-run")
	}
	fmt.Fprint(out, "Go ahead? [y/N] ")
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answered:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was changed")
}
