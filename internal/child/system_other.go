//go:build !linux

package child

import (
	"os"
	"syscall"
	"time"
)

// dieWithParent does nothing here: only on Linux is a child killed when plunge dies. A child that talks to plunge
// fails when it finds plunge gone.
func dieWithParent(*syscall.SysProcAttr) {}

func raise(sig syscall.Signal) {
	_ = syscall.Kill(os.Getpid(), sig)
	// Another thread may be the one to handle it.
	time.Sleep(time.Second)
}
