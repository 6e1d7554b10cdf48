package diy

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/stores"
)

type metaFile struct {
	Version int `yaml:"version"`
}

// CheckLayout refuses a bucket that has the DIY backend's old layout, without projects. Adding a stack to it would hide
// the others from stock Pulumi.
func (b Backend) CheckLayout(ctx context.Context) error {
	_, err := b.readLayout(ctx)
	return err
}

// readLayout does the work of [Backend.CheckLayout]. declared is set if meta.yaml is there and need not be written.
func (b Backend) readLayout(ctx context.Context) (declared bool, err error) {
	legacy := refusal.New(refusal.LegacyLayout, "this store has the old layout of Pulumi's DIY backend, in which stacks belong to no project").
		WithFix("Only Pulumi 3.274.1 or earlier can upgrade it. Put one of those first on PATH, and run:\n"+
			"  PULUMI_DIY_BACKEND_IGNORE_DEPRECATION_ERROR=1 %s state upgrade", refusal.StockOnStore)
	object, err := b.store.Get(ctx, metaKey)
	if err == nil {
		var m metaFile
		unreadable := encoding.YAML.Unmarshal(object.Body, &m)
		if unreadable != nil || m.Version == 0 {
			// plunge writes records only in the layout with projects. So if there are records, the file is merely
			// damaged.
			if withSecrets, withResources, err := b.recordedStacks(ctx, ""); err != nil || len(withSecrets)+len(withResources) > 0 {
				return true, err
			}
		}
		if unreadable != nil {
			return false, fmt.Errorf("read %s: %w", metaKey, unreadable)
		}
		if m.Version == 0 {
			return false, legacy
		}
		if m.Version > 1 {
			return false, fmt.Errorf("%s has version %d, which this plunge does not know; upgrade plunge", metaKey, m.Version)
		}
		return true, nil
	}
	if !errors.Is(err, stores.ErrNotFound) {
		return false, fmt.Errorf("read %s: %w", metaKey, err)
	}
	entries, err := b.store.List(ctx, stacksPrefix)
	for _, entry := range entries {
		if checkpointName(entry.Key) != "" && path.Dir(entry.Key)+"/" == stacksPrefix {
			return false, legacy
		}
	}
	return false, err
}

// declareLayout writes meta.yaml, unless it is there, so that stock Pulumi uses the layout with projects.
func (b Backend) declareLayout(ctx context.Context) error {
	if declared, err := b.readLayout(ctx); declared || err != nil {
		return err
	}
	return b.createIfAbsent(ctx, metaKey, []byte("version: 1\n"))
}
