package process

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"
)

// Confirmation has the flags of a command that first shows what it would change, and then asks whether to go ahead.
type Confirmation struct {
	Yes, DryRun bool
	// alwaysAsks is set if the question is put even when the output goes to no terminal.
	alwaysAsks bool
}

// DryRunFlag returns --dry-run as an argument for [App.Prepare].
func (c Confirmation) DryRunFlag() string { return fmt.Sprint("--dry-run=", c.DryRun) }

// Confirm asks whether to go ahead, unless the user has said yes already.
func (c Confirmation) Confirm(ctx context.Context, out io.Writer) error {
	if c.Yes {
		return nil
	}
	if !c.alwaysAsks && !cmdutil.Interactive() {
		return errors.New("there is no terminal to ask on, so nothing was changed; pass --yes to go ahead, or --dry-run to see only what would be done")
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
	return errors.New("you did not answer yes, so nothing was changed")
}
