package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/plunge-iac/plunge/e2e/rig/skips"
)

// A test asks this file's functions for whatever it needs besides Go, and that puts it in a tier:
//
//   - Under -short, a test that asks for anything is skipped.
//   - With PLUNGE_TEST_TIER=go, as in `make test`, only the parts pulumi and yaml are given, whatever else the machine has.
//   - Otherwise everything is given. If the machine lacks it, the test is skipped, or under CI fails.

const tierVariable = "PLUNGE_TEST_TIER"

// Part returns the folder of a part of the rig.
func Part(t testing.TB, name string) string {
	t.Helper()
	if name == "pulumi" || name == "yaml" {
		SkipIfShort(t, "the rig's "+name)
	} else {
		skipUnlessFullTier(t, "the rig's "+name)
	}
	dir := find(name)
	if dir == "" {
		lacks(t, "the rig has no "+name+"; e2e/rig/get "+name+" gets it")
	}
	return dir
}

// Release returns the folder of the last release's plunge and plunged. They are built from the repository's history,
// so a copy of the source that has none skips the test, even under CI.
func Release(t testing.TB) string {
	t.Helper()
	skipUnlessFullTier(t, "the rig's release")
	if find("release") == "" && get("--has-history").Run() != nil {
		skip(t, skips.NoHistory, "the last release is built from its commit, which this copy of the source lacks")
	}
	return Part(t, "release")
}

// Program returns the path of a program on PATH that does not come with Go, such as git or node.
func Program(t testing.TB, name string) string {
	t.Helper()
	skipUnlessFullTier(t, name)
	path, err := exec.LookPath(name)
	if err != nil {
		lacks(t, "there is no "+name+" on PATH")
	}
	return path
}

// Data returns the path that a variable holds, of files that the rig cannot get. If the variable is not set, the test
// is skipped, even under CI.
func Data(t testing.TB, variable string) string {
	t.Helper()
	skipUnlessFullTier(t, variable)
	path := os.Getenv(variable)
	if path == "" {
		skip(t, skips.NoData, variable+" is not set")
	}
	return path
}

// NeedLinux lets the test go on only on Linux.
func NeedLinux(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		lacks(t, "this test needs Linux")
	}
}

// NeedRoot lets the test go on only as root on Linux.
func NeedRoot(t testing.TB) {
	t.Helper()
	skipUnlessFullTier(t, "root")
	NeedLinux(t)
	if os.Geteuid() != 0 {
		lacks(t, "this test needs root")
	}
}

// SkipIfShort skips, under -short, a test that needs something slow.
func SkipIfShort(t testing.TB, need string) {
	t.Helper()
	if testing.Short() {
		skip(t, skips.OtherTier, "-short leaves out the tests that need "+need)
	}
}

func skipUnlessFullTier(t testing.TB, need string) {
	t.Helper()
	SkipIfShort(t, need)
	switch tier := os.Getenv(tierVariable); tier {
	case "", "all":
	case "go":
		skip(t, skips.OtherTier, "this test needs "+need+"; `make test-all` runs it")
	default:
		t.Fatalf("%s is %q, and must be go or all", tierVariable, tier)
	}
}

// skip skips the test, and tells the test report the reason.
func skip(t testing.TB, reason skips.Reason, message string) {
	t.Helper()
	t.Attr(skips.Attribute, string(reason))
	t.Skip(message)
}

// lacks ends a test for which the machine is not equipped. A CI machine has to be, so there the test fails.
func lacks(t testing.TB, message string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(message)
	}
	t.Skip(message)
}

// lookups has, for the name of each part that was asked for, the function that looks for it once.
var lookups sync.Map

// find returns the folder of a part, or "" if the cache lacks it.
func find(name string) string {
	once, _ := lookups.LoadOrStore(name, sync.OnceValue(func() string {
		output, _ := get("--find", name).Output()
		return strings.TrimSpace(string(output))
	}))
	return once.(func() string)()
}

// get returns a command that runs the script of that name.
func get(args ...string) *exec.Cmd {
	_, thisFile, _, _ := runtime.Caller(0)
	cmd := exec.Command(filepath.Join(filepath.Dir(thisFile), "get"), args...)
	cmd.Env = startingEnvironment
	return cmd
}

// startingEnvironment still finds the cache after a test has set HOME.
var startingEnvironment = os.Environ()
