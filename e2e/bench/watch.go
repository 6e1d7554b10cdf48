//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// watch notes what a child uses itself, and returns when it has ended. A wait would add its own children's use to that.
// With weighsJob it also notes the memory of the child and its descendants together.
func (s *sample) watch(pid int, weighsJob bool) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for unix.Waitid(unix.P_PID, pid, &unix.Siginfo{}, unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR {
			continue
		}
	}()
	for {
		select {
		case <-ended:
			process, _ := procfs.NewProc(pid)
			stat, _ := process.Stat()
			s.CPU = time.Duration(stat.CPUTime() * float64(time.Second))
			return
		case <-time.After(20 * time.Millisecond):
		}
		// The kernel forgets the peak when the process ends.
		s.Memory = max(s.Memory, int64(statusOf(pid).VmHWM))
		if weighsJob {
			s.JobMemory = max(s.JobMemory, memoryWithDescendants(pid))
		}
	}
}

// statusOf returns the zero value for a process that has ended.
func statusOf(pid int) procfs.ProcStatus {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStatus{}
	}
	status, _ := process.NewStatus()
	return status
}

func memoryWithDescendants(pid int) int64 {
	total := int64(statusOf(pid).VmRSS)
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, thread := range threads {
		children, _ := os.ReadFile(thread)
		for child := range strings.FieldsSeq(string(children)) {
			childPID, _ := strconv.Atoi(child)
			total += memoryWithDescendants(childPID)
		}
	}
	return total
}
