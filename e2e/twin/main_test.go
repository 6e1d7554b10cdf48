// Package twin checks that a program that works under stock Pulumi works the same under plunge.
//
// A test runs one scenario twice, under stock Pulumi's defaults and under plunge's, each in a cloud of its own. After
// every step it compares the live objects, the exit code, the stack outputs, and whether the next preview is empty.
// Only the four differences that docs/limits.md lists are allowed:
//
//   - the markers, in an object's own tags;
//   - generated names and the order of a replacement, since objects are compared by the resource that holds them;
//   - drift that the default refresh repairs, where a step says [repairs];
//   - an object that is bound where stock makes a second one, where a step says [binds].
package twin

import (
	"flag"
	"testing"

	"github.com/plunge-iac/plunge/e2e/sandbox"
)

var (
	useRelease = flag.Bool("release", false, "run plunge's side of every scenario with the first release's binary")
	useOldest  = flag.Bool("oldest", false, "run both sides of every scenario with the oldest Pulumi CLI that plunge runs")
)

// binaries are plunge and the simulated cloud's provider.
var binaries sandbox.Binaries

func TestMain(m *testing.M) { binaries.RunTests(m, "./cmd/plunge", "./e2e/simcloud/provider") }
