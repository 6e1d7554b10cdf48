package diy

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/plunge-iac/plunge/records"
)

// lockFile is the content of a DIY lock. Stock Pulumi prints "created by <username>@<hostname>" when it finds one, so
// plunge puts its explanation in those fields.
type lockFile struct {
	Pid       int       `json:"pid"`
	Username  string    `json:"username"`
	Hostname  string    `json:"hostname"`
	Timestamp time.Time `json:"timestamp"`
}

func locksPrefix(stack records.Stack) string { return ".pulumi/locks/" + stack.QualifiedName() + "/" }

func lockKey(stack records.Stack) string { return locksPrefix(stack) + "plunge.json" }

// Locks returns the keys of the locks that stock Pulumi holds on a stack. standing reports whether the lock of
// [Backend.LockOutStock] is there.
func (b Backend) Locks(ctx context.Context, stack records.Stack) (stock []string, standing bool, err error) {
	entries, err := b.store.List(ctx, locksPrefix(stack))
	if err != nil {
		return nil, false, fmt.Errorf("list the locks of stack %s: %w", stack, err)
	}
	for _, entry := range entries {
		if entry.Key == lockKey(stack) {
			standing = true
		} else if strings.HasSuffix(entry.Key, ".json") {
			stock = append(stock, entry.Key)
		}
	}
	return stock, standing, nil
}

// LockOutStock writes a permanent lock on the stack. plunge's runs ignore it, and stock Pulumi refuses to update the
// stack while it is there.
func (b Backend) LockOutStock(ctx context.Context, stack records.Stack) error {
	body, err := json.Marshal(lockFile{
		Username: "plunge", Hostname: "this-stack-is-kept-in-records--run-it-with-plunge", Timestamp: time.Now(),
	})
	if err != nil {
		return err
	}
	return b.createIfAbsent(ctx, lockKey(stack), body)
}

// UnlockForStock removes the lock that [Backend.LockOutStock] wrote.
func (b Backend) UnlockForStock(ctx context.Context, stack records.Stack) error {
	return b.remove(ctx, lockKey(stack))
}
