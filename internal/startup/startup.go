// Package startup makes plunge start faster by turning the garbage collector off while the program's libraries
// initialise, where collecting would take a fifth of the time. cmd/plunge imports the package only for this
// side effect.
//
// The package must know nothing of the rest of plunge, and import only the standard library. Of the packages whose
// imports are ready, Go initialises first the one whose import path sorts first. This one is ready almost at once,
// so it comes before nearly all of the libraries. Importing one would make it wait for that library.
package startup

import (
	"runtime/debug"
	"time"
)

func init() { holdCollector() }

// holdCollector turns the garbage collector off, and a moment later puts back the setting that GOGC gave it.
func holdCollector() {
	percent := debug.SetGCPercent(-1)
	// The delay is meant to outlast initialisation: when it is over, a stub has started its provider, and a short
	// command has ended without collecting at all.
	time.AfterFunc(200*time.Millisecond, func() { debug.SetGCPercent(percent) })
}
