package diy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

type tagsFile struct {
	Version int                             `json:"version"`
	Tags    map[apitype.StackTagName]string `json:"tags"`
}

// Tags returns a stack's tags.
func (b Backend) Tags(ctx context.Context, stack records.Stack) (map[apitype.StackTagName]string, error) {
	key := baseKey(stack) + tagsSuffix
	object, err := b.store.Get(ctx, key)
	if errors.Is(err, stores.ErrNotFound) {
		return nil, nil
	}
	var file tagsFile
	if err == nil {
		err = json.Unmarshal(object.Body, &file)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", key, err)
	}
	return file.Tags, nil
}

// SetTags replaces a stack's tags.
func (b Backend) SetTags(ctx context.Context, stack records.Stack, tags map[apitype.StackTagName]string) error {
	key := baseKey(stack) + tagsSuffix
	if len(tags) == 0 {
		return b.remove(ctx, key)
	}
	body, err := json.Marshal(tagsFile{Version: 1, Tags: tags})
	if err != nil {
		return err
	}
	object, err := b.store.Get(ctx, key)
	if err != nil && !errors.Is(err, stores.ErrNotFound) {
		return err
	}
	return b.put(ctx, key, body, object.Version)
}
