package child

import (
	"errors"
	"io"
	"os"
	"os/exec"

	"github.com/plunge-iac/plunge/internal/canary"
	"github.com/plunge-iac/plunge/internal/console"
)

// canaryProcess is a second copy of this program, in the same process group, that only echoes its input (see package
// canary). A signal to the group kills it and a signal to plunge alone does not, which tells the two apart.
type canaryProcess struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	out io.Reader
}

// startCanary returns nil, with a warning, if it cannot start one. Every signal is then passed on.
func startCanary() *canaryProcess {
	self, err := os.Executable()
	c := &canaryProcess{cmd: &exec.Cmd{Path: self, Args: []string{canary.Name}}}
	var inErr, outErr error
	c.in, inErr = c.cmd.StdinPipe()
	c.out, outErr = c.cmd.StdoutPipe()
	if err = errors.Join(err, inErr, outErr); err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		_ = console.Notify("warning: one Ctrl-C may reach Pulumi twice and stop it at once, since plunge could not start a helper process: " + err.Error())
		return nil
	}
	// Wait until it is ready. If a signal kills it first, the next call of alive finds it dead.
	c.alive()
	return c
}

// alive reports whether the canary still echoes.
func (c *canaryProcess) alive() bool {
	ping := []byte{'.'}
	_, err := c.in.Write(ping)
	if err == nil {
		_, err = io.ReadFull(c.out, ping)
	}
	return err == nil
}

func (c *canaryProcess) stop() {
	if c != nil {
		_ = errors.Join(c.in.Close(), c.cmd.Wait())
	}
}
