package cli

import (
	"fmt"
	"os"
	"runtime/pprof"

	"github.com/plunge-iac/plunge/internal/settings"
)

// startProfile writes a CPU profile of this process to a file, unless path is empty.
func startProfile(path string) (stop func()) {
	if path == "" {
		return func() {}
	}
	file, err := os.Create(path)
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "plunge: warning: the command goes on with no CPU profile, since none can be written to the file that %s names: %v\n", settings.CPUProfileVariable, err)
	}
	return pprof.StopCPUProfile
}
