// Package storeio has the helpers for making many store requests, and for standing in front of each. It must not
// know what a record contains, nor which kind of store it is used with.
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

// These bound the store requests that one caller has in flight. S3 takes 3,500 writes and 5,500 reads a
// second under one prefix.
const ParallelWrites, ParallelReads = 64, 192

// IsLitter reports whether a listed key is a file that a file manager or an editor left, such as .DS_Store. No record's
// key looks like one.
func IsLitter(key string) bool {
	name := path.Base(key)
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~")
}

// FirstError returns the first error that is not nil. If that is a refusal, it adds to it the items and blockers of the
// other refusals of the same name, so that one message lists every record. It overwrites errs.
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
