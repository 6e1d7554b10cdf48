//go:build !linux

package agent

import (
	"net"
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

// Only Linux says whose a TCP socket is. Elsewhere our port for a provider is as open as the
// provider's own, behind it, is under stock Pulumi.
func checkPeer(net.Conn) error { return nil }

func canCheckPeers() error { return nil }
