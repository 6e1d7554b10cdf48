// Package parallel runs a function on many items at once, up to a limit. It knows nothing of plunge.
package parallel

import "golang.org/x/sync/errgroup"

// Each calls do for every item, with at most limit calls under way at a time, and returns when all have ended.
func Each[T any](limit int, items []T, do func(T)) {
	Times(limit, len(items), func(i int) { do(items[i]) })
}

// Times is [Each] for the numbers below n.
func Times(limit, n int, do func(i int)) {
	if n == 1 {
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
