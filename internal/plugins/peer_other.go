//go:build !linux

package plugins

import "net"

// Only Linux says whose a TCP socket is. Elsewhere our port for a provider is as open as the
// provider's own, behind it, is under stock Pulumi.
func checkPeer(net.Conn) error { return nil }

func canCheckPeers() error { return nil }
