package diy

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/plunge-iac/plunge/records"
)

// lockFile is what stock Pulumi prints when it finds a lock: "created by <username>@<hostname>".
type lockFile struct {
	Pid       int       `json:"pid"`
	Username  string    `json:"username"`
	Hostname  string    `json:"hostname"`
	Timestamp time.Time `json:"timestamp"`
}

func locksPrefix(stack records.Stack) string { return ".pulumi/locks/" + QualifiedName(stack) + "/" }

func lockKey(stack records.Stack) string { return locksPrefix(stack) + "plunge.json" }

// Locks lists the locks that stock Pulumi holds on a stack, and says whether plunge's stands.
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

// KeepStockOff puts in the standing lock. plunge's runs ignore it, and stock Pulumi's stop at it.
func (b Backend) KeepStockOff(ctx context.Context, stack records.Stack) error {
	body, err := json.Marshal(lockFile{
		Username: "plunge", Hostname: "this-stack-is-kept-in-records--run-it-with-plunge", Timestamp: time.Now(),
	})
	if err != nil {
		return err
	}
	return b.createIfAbsent(ctx, lockKey(stack), body)
}

// LetStockOn takes out the standing lock.
func (b Backend) LetStockOn(ctx context.Context, stack records.Stack) error {
	return b.remove(ctx, lockKey(stack))
}
