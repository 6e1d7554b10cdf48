// Package storeio helps other packages make requests to a store: the bucket or directory in which plunge keeps state
// as many small files, called records. It has what callers share when they list, poll or send requests in parallel,
// and [Wrap], which runs a caller's code around every request. It must not know what a record contains, nor which
// kind of store it is used with.
package storeio

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/plunge-iac/plunge/internal/refusal"
)

// ParallelWrites and ParallelReads are the most writes and reads that one caller should have in flight at once. Each
// caller applies the limit itself. For scale, S3 takes 3,500 writes and 5,500 reads a second under one prefix.
const ParallelWrites, ParallelReads = 64, 192

// IsLitter reports whether a listed key is a file that a file manager or an editor left, such as .DS_Store. No record's
// key looks like one.
func IsLitter(key string) bool {
	name := path.Base(key)
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~")
}

// FirstError reduces the errors of a batch of requests to one: the first that is not nil, or nil if there is none.
//
// If that error is or wraps a [refusal.Error], which tells the user why plunge will not go on, FirstError returns the
// refusal itself. It adds to it the Items (the things concerned) and Blockers (the other runs in the way) of the later
// refusals with the same Name, so that one message lists, for example, every damaged record. Other errors are dropped.
//
// It changes both that refusal and the elements of errs, so do not use errs afterwards.
func FirstError(errs []error) error {
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(errs) == 0 {
		return nil
	}
	first, ok := errors.AsType[*refusal.Error](errs[0])
	if !ok {
		return errs[0]
	}
	for _, err := range errs[1:] {
		if other, ok := errors.AsType[*refusal.Error](err); ok && other.Name == first.Name && other != first {
			first.Items = append(first.Items, other.Items...)
			first.Blockers = append(first.Blockers, other.Blockers...)
		}
	}
	return first
}

// Sleep waits for d, or returns the context's error if the context ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return nil
	}
}
