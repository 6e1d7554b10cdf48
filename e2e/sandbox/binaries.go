package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
)

// Binaries are programs of this repository that are built once, for all the tests of a package.
type Binaries struct {
	// Dir holds the programs, once a test has called [Binaries.Build].
	Dir   string
	build func() error
}

// RunTests is the body of a TestMain. The packages are those of the programs, by their paths from the repository's root.
func (b *Binaries) RunTests(m *testing.M, packages ...string) {
	var err error
	if b.Dir, err = os.MkdirTemp("", "e2e-bin-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(b.Dir)
	// One test runs a program as another user.
	if err := os.Chmod(b.Dir, 0o755); err != nil {
		panic(err)
	}
	b.build = sync.OnceValue(func() error {
		_, thisFile, _, _ := runtime.Caller(0)
		install := exec.Command("go", append([]string{"install"}, packages...)...)
		install.Dir, install.Env = filepath.Join(filepath.Dir(thisFile), "../.."), append(os.Environ(), "GOBIN="+b.Dir)
		if output, err := install.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, output)
		}
		return nil
	})
	m.Run()
}

// Build builds the programs, unless another test has. Under -short it skips the test.
func (b *Binaries) Build(t testing.TB) {
	t.Helper()
	rig.SkipIfShort(t, "a build")
	require.NoError(t, b.build())
}

// Path is that of a program.
func (b *Binaries) Path(name string) string { return filepath.Join(b.Dir, name) }
