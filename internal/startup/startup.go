// Package startup holds the garbage collector back while the program's libraries initialise, where it would
// take a fifth of the time. That counts, since plunge also starts as each provider's stub.
//
// Go initialises a package once its imports are ready, in the order of their paths. So this one, which has
// to stay free of other imports, comes before nearly all of that work.
package startup

import (
	"runtime/debug"
	"time"
)

func init() { holdCollector() }

func holdCollector() {
	percent := debug.SetGCPercent(-1)
	// By then a stub has started its provider, and a short command has ended.
	time.AfterFunc(200*time.Millisecond, func() { debug.SetGCPercent(percent) })
}
