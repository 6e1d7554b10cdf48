//go:build !linux

package canary

// dieAtOnce leaves it to Go's own handlers. The system runs them on the main thread, which is the one that echoes.
func dieAtOnce() {}
