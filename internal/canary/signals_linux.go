package canary

import (
	"syscall"
	"unsafe"
)

// dieAtOnce takes Go's handlers off the signals that plunge passes on to pulumi, so that the kernel itself kills the
// canary as soon as one is sent. Go's handler could run on another thread and leave time for one more echo, and the
// parent would then think that the canary had not got the signal. os/signal cannot remove those handlers, hence the raw
// system calls. A signal that is ignored, as SIGHUP is under nohup, stays ignored.
func dieAtOnce() {
	// The kernel's sigaction begins with the handler, and one of all zeros asks for the default.
	type action [4]uint64
	const ignored, signalSetSize = 1, 8
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		var old, byDefault action
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(sig), 0, uintptr(unsafe.Pointer(&old)), signalSetSize, 0, 0)
		if old[0] != ignored {
			_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&byDefault)), 0, signalSetSize, 0, 0)
		}
	}
}
