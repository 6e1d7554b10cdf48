// Package parallel helps goroutines work side by side: [Each] and [Times] run a function on many items at once, up
// to a limit, and [Map] is a map that any goroutines can share. It knows nothing of plunge or Pulumi.
package parallel

import "golang.org/x/sync/errgroup"

// Each calls do for every item, with at most limit calls under way at a time, and returns when all have ended.
// The limit must not be zero, which would let no call start; a negative limit means no limit. Each never stops
// early, so do must keep its own errors and notice a cancelled context itself.
func Each[T any](limit int, items []T, do func(T)) {
	Times(limit, len(items), func(i int) { do(items[i]) })
}

// Times is [Each] for the numbers from 0 to n-1. It suits a caller that collects results or errors in a slice,
// because each call can write to its own index without a lock.
func Times(limit, n int, do func(i int)) {
	if n == 1 { // A single call needs no goroutine.
		do(0)
		return
	}
	var group errgroup.Group
	group.SetLimit(limit)
	for i := range n {
		group.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = group.Wait() // No call returns an error.
}
