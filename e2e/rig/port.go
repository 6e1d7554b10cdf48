package rig

import "testing"

// Port is a loopback port that stays free for a program of the test's own.
func Port(t testing.TB) string { return freePort(t) }
