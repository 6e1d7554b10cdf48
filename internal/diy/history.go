package diy

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// PastUpdate is one update in the history that stock Pulumi keeps of a stack, without its configuration.
type PastUpdate struct {
	Kind            apitype.UpdateKind     `json:"kind"`
	StartTime       int64                  `json:"startTime"`
	EndTime         int64                  `json:"endTime"`
	Message         string                 `json:"message"`
	Environment     map[string]string      `json:"environment"`
	Result          apitype.UpdateResult   `json:"result"`
	ResourceChanges map[apitype.OpType]int `json:"resourceChanges"`
}

func historyPrefix(stack records.Stack) string { return ".pulumi/history/" + stack.String() + "/" }

// History yields the updates that stock Pulumi has made to a stack, newest first. It passes over a file that is damaged.
func (b Backend) History(ctx context.Context, stack records.Stack) iter.Seq2[PastUpdate, error] {
	return func(yield func(PastUpdate, error) bool) {
		listed, err := b.store.List(ctx, historyPrefix(stack))
		// A file's name has the time of its update.
		for _, file := range slices.Backward(listed) {
			if !slices.ContainsFunc(checkpointExtensions[:], func(extension string) bool { return strings.HasSuffix(file.Key, ".history"+extension) }) {
				continue
			}
			var object stores.Object
			if object, err = b.store.Get(ctx, file.Key); errors.Is(err, stores.ErrNotFound) {
				err = nil
				continue
			} else if err != nil {
				break
			}
			var update PastUpdate
			if marshalerFor(file.Key).Unmarshal(object.Body, &update) == nil && update.Kind != "" && !yield(update, nil) {
				return
			}
		}
		if err != nil {
			yield(PastUpdate{}, fmt.Errorf("read stock Pulumi's history of stack %s: %w", stack, err))
		}
	}
}

// FoldersWithCopies lists the folders in which stock Pulumi or an adoption has left earlier copies of a stack's state.
func (b Backend) FoldersWithCopies(ctx context.Context, stack records.Stack) (folders []string, _ error) {
	for _, prefix := range []string{historyPrefix(stack), ".pulumi/backups/" + stack.String() + "/", CheckpointKey(stack) + ".bak"} {
		listed, err := b.store.List(ctx, prefix)
		if err != nil {
			return nil, err
		}
		if len(listed) > 0 {
			folders = append(folders, prefix)
		}
	}
	return folders, nil
}
