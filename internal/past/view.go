package past

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/stores"
)

// View is a read-only [stores.Store] that holds one stack's records as they were, and nothing else. The code that loads
// a stack's present state can therefore load an earlier one. A record is fetched from the bucket when it is first read.
type View struct {
	timeline *Timeline
	held     map[string]Version
}

var errReadOnly = errors.New("an earlier state cannot be changed")

func (v *View) Get(ctx context.Context, key string) (stores.Object, error) {
	version, held := v.held[key]
	if !held {
		return stores.Object{}, stores.ErrNotFound
	}
	id := stores.Entry{Key: key, Version: stores.Version(version.ID)}
	if body, read := v.timeline.bodies.Load(id); read {
		return stores.Object{Body: body.([]byte), Version: id.Version}, nil
	}
	body, err := v.timeline.archive.Read(ctx, version)
	if errors.Is(err, stores.ErrNotFound) {
		// ErrNotFound is not passed on, since the caller would conclude that the record did not exist at that time.
		return stores.Object{}, refusal.New(refusal.NoEarlierState, "a version of a record of stack %s has just expired", v.timeline.scope.Stack).
			About(key, "version", version.ID).WithFix("Choose a later time.")
	}
	if err != nil {
		return stores.Object{}, fmt.Errorf("version %s: %w; %s", version.ID, err, permissionsHint)
	}
	v.timeline.bodies.Store(id, body)
	return stores.Object{Body: body, Version: id.Version}, nil
}

func (v *View) List(_ context.Context, prefix string) (entries []stores.Entry, _ error) {
	for _, key := range slices.Sorted(maps.Keys(v.held)) {
		if strings.HasPrefix(key, prefix) {
			entries = append(entries, stores.Entry{Key: key, Version: stores.Version(v.held[key].ID)})
		}
	}
	return entries, nil
}

func (*View) Create(context.Context, string, []byte) (stores.Version, error) { return "", errReadOnly }

func (*View) Update(context.Context, string, []byte, stores.Version) (stores.Version, error) {
	return "", errReadOnly
}

func (*View) Delete(context.Context, string, stores.Version) error { return errReadOnly }
