// Package parallel runs a function on many items at once, up to a limit. It knows nothing of plunge.
package parallel

import "golang.org/x/sync/errgroup"

// Each calls do for every item, with at most limit calls under way at a time, and returns when all have ended.
func Each[T any](limit int, items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = group.Wait() // No call returns an error.
}
