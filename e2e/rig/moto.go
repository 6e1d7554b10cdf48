package rig

import (
	"path/filepath"
	"regexp"
	"testing"
)

// Moto starts a mock of AWS, and returns its URL.
func Moto(t testing.TB) string {
	t.Helper()
	moto := start(t, filepath.Join(Part(t, "moto"), "bin/moto_server"), "--host", "127.0.0.1", "--port", "0")
	address := regexp.MustCompile(`Running on (http://127\.0\.0\.1:\d+)\s`)
	moto.await(func() bool { return address.MatchString(moto.said()) })
	return address.FindStringSubmatch(moto.said())[1]
}
