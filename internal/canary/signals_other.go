//go:build !linux

package canary

// dieAtOnce does nothing outside Linux, and Go's own signal handlers end the canary. The system runs them on the main
// thread, which also runs init and so does the echoing. The canary therefore cannot echo once more while it is dying.
func dieAtOnce() {}
