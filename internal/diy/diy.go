// Package diy keeps the files by which stock Pulumi's DIY backend knows a stack: its checkpoint, which
// is the stack list, its tags and its locks. plunge's own state is in the records beside them.
package diy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"

	"github.com/plunge-iac/plunge/internal/cache"
	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

// Organization is the only one that a DIY backend has.
const Organization = "organization"

const (
	metaKey      = ".pulumi/meta.yaml"
	stacksPrefix = ".pulumi/stacks/"
	tagsSuffix   = ".pulumi-tags"
)

// RecordsPrefix begins the keys of plunge's records in a store.
const RecordsPrefix = ".pulumi/records/"

// Backend is the DIY backend at the root of a store, and the records that go with it.
type Backend struct {
	store, records stores.Store
	// allRecords is records without the wrappers, which keep a session to some stacks. Only stacks' names are read from it.
	allRecords stores.Store
	// fits is set only where the two are apart.
	fits    func(record []byte) bool
	archive past.Archive
	cache   cache.Store
	// inBucket is set where the store is no disk.
	inBucket bool
	// location says where the store is. Its ID is first derived from that.
	location string
}

// New wraps a store that is rooted where a DIY backend is.
func New(store stores.Store) Backend { return Backend{store: store, records: store, allRecords: store} }

// NewSplit has the records in a store that DIY cannot use, which holds only those that fit.
func NewSplit(metadata, records stores.Store, fits func(record []byte) bool) Backend {
	return Backend{store: metadata, records: records, allRecords: records, fits: fits}
}

// IsSplit reports whether the records lie apart from DIY's files.
func (b Backend) IsSplit() bool { return b.fits != nil }

// Limit returns the test of whether the store can hold a record, or nil if it can hold any.
func (b Backend) Limit() (fits func(record []byte) bool) { return b.fits }

// Records is the part of the store that holds plunge's records.
func (b Backend) Records() stores.Store { return stores.Within(b.records, RecordsPrefix) }

// WrapRecords returns the backend with a wrapper around the store of its records, which sees their whole keys.
func (b Backend) WrapRecords(wrap func(stores.Store) stores.Store) Backend {
	b.records = wrap(b.records)
	return b
}

// QualifiedName is how the CLI names a stack from any directory.
func QualifiedName(stack records.Stack) string { return stack.QualifiedName() }

func baseKey(stack records.Stack) string { return stacksPrefix + stack.String() }

// Stacks lists the stacks of one project, or of all if project is empty.
func (b Backend) Stacks(ctx context.Context, project string) ([]records.Stack, error) {
	if err := b.CheckLayout(ctx); err != nil {
		return nil, err
	}
	prefix := stacksPrefix
	if project != "" {
		prefix += project + "/"
	}
	entries, err := b.store.List(ctx, prefix)
	if err != nil {
		return nil, fmt.Errorf("list the stacks: %w", err)
	}
	stacks, err := b.recordedStacks(ctx, project)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		project, name, _ := strings.Cut(checkpointName(entry.Key), "/")
		stacks = append(stacks, records.Stack{Project: project, Name: name})
	}
	stacks = slices.DeleteFunc(stacks, func(stack records.Stack) bool { return stack.Check() != nil })
	slices.SortFunc(stacks, func(a, b records.Stack) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(stacks), nil
}

// checkpointName is a checkpoint's key without its folder and extension, or "" for another file.
func checkpointName(key string) string {
	for _, extension := range checkpointExtensions {
		if name, ok := strings.CutSuffix(key, extension); ok {
			return strings.TrimPrefix(name, stacksPrefix)
		}
	}
	return ""
}

type metaFile struct {
	Version int `yaml:"version"`
}

// CheckLayout refuses a bucket from before DIY had projects. Adding a stack to it would hide the others.
func (b Backend) CheckLayout(ctx context.Context) error {
	_, err := b.readLayout(ctx)
	return err
}

func (b Backend) readLayout(ctx context.Context) (declared bool, err error) {
	legacy := refusal.New(refusal.LegacyLayout, "this bucket has DIY's old layout, with no projects").
		WithFix("Only Pulumi 3.274.1 or earlier can upgrade it. Put one of those first on PATH, and run:\n"+
			"  PULUMI_DIY_BACKEND_IGNORE_DEPRECATION_ERROR=1 %s state upgrade", refusal.StockOnStore)
	object, err := b.store.Get(ctx, metaKey)
	if err == nil {
		var m metaFile
		unreadable := encoding.YAML.Unmarshal(object.Body, &m)
		if unreadable != nil || m.Version == 0 {
			// plunge writes records only where the layout has projects, so they show that the file is damaged.
			if recorded, err := b.recordedStacks(ctx, ""); err != nil || len(recorded) > 0 {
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

func (b Backend) declareLayout(ctx context.Context) error {
	if declared, err := b.readLayout(ctx); declared || err != nil {
		return err
	}
	return b.createIfAbsent(ctx, metaKey, []byte("version: 1\n"))
}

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

// Remove takes a stack off the list, with its tags and its standing lock.
func (b Backend) Remove(ctx context.Context, stack records.Stack) error {
	keys := append([]string{baseKey(stack) + tagsSuffix}, CheckpointKeys(stack)...)
	return b.remove(ctx, append(keys, lockKey(stack))...)
}

// put creates the key if seen is empty.
func (b Backend) put(ctx context.Context, key string, body []byte, seen stores.Version) (err error) {
	if seen == "" {
		_, err = b.store.Create(ctx, key, body)
	} else if _, err = b.store.Update(ctx, key, body, seen); err == nil && !b.inBucket {
		err = b.removeOne(ctx, key+attributesSuffix)
	}
	if errors.Is(err, stores.ErrOvertaken) {
		// Whether or not it landed first, the file is now the other writer's.
		err = stores.ErrConflict
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", key, err)
	}
	return nil
}

func (b Backend) createIfAbsent(ctx context.Context, key string, body []byte) error {
	if err := b.put(ctx, key, body, ""); !errors.Is(err, stores.ErrConflict) {
		return err
	}
	return nil
}

// attributesSuffix names the file in which DIY on a disk keeps the checksum of another.
const attributesSuffix = ".attrs"

func (b Backend) remove(ctx context.Context, keys ...string) error {
	for _, key := range keys {
		if err := errors.Join(b.removeOne(ctx, key), b.removeOne(ctx, key+attributesSuffix)); err != nil {
			return fmt.Errorf("remove %s: %w", key, err)
		}
	}
	return nil
}

func (b Backend) removeOne(ctx context.Context, key string) error {
	for {
		object, err := b.store.Get(ctx, key)
		if errors.Is(err, stores.ErrNotFound) {
			return nil
		}
		if err == nil {
			err = b.store.Delete(ctx, key, object.Version)
		}
		if !stores.LostRace(err) {
			return err
		}
	}
}
