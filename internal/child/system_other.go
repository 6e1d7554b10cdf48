//go:build !linux

package child

import (
	"os"
	"syscall"
	"time"
)

// Only Linux can tie a child's life to ours. Elsewhere the child finds its host gone, and fails.
func dieWithParent(*syscall.SysProcAttr) {}

func raise(sig syscall.Signal) {
	_ = syscall.Kill(os.Getpid(), sig)
	// Another thread may be the one to handle it.
	time.Sleep(time.Second)
}
