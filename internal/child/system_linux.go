package child

import (
	"os"
	"syscall"
)

func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// raise signals the calling thread, so the signal is handled before it returns.
func raise(sig syscall.Signal) { _ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), sig) }
