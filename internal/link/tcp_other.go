//go:build !linux

package link

// limitRetransmission leaves it to the system's own limit.
func limitRetransmission(uintptr) error { return nil }
