// Package bundle keeps, in a bucket, one object with a copy of the record of each resource of a large stack. A machine whose cache
// is empty, as a CI runner's is, fills the cache from that with one read, where it would otherwise make one for each record.
//
// A bundle is never the state. Like a copy in the cache, a copy in the bundle is used only if a fresh listing of the records
// gives that copy's version. So a bundle may be out of date, damaged or deleted, and a run then only makes more reads.
//
// The package must not know what a record contains, or how runs write records.
package bundle

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"log/slog"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/plunge-iac/plunge/internal/cache"
	"github.com/plunge-iac/plunge/internal/limits"
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores"
)

const (
	// fewestRecords is the least number of records for which a bundle is written or read. Fewer are read in about one round trip.
	fewestRecords = 200
	// A bundle is written again when fewestChanges records have changed, and also one record in every changedShare. The bytes
	// that are written thus follow the changes, and not the size of the stack.
	fewestChanges, changedShare = 100, 20
)

// Bundle is one stack's bundle, as one command sees it. It is not safe for concurrent use. A nil Bundle does nothing.
type Bundle struct {
	store stores.Store
	// key is the bundle's own. prefix begins the keys of the records that it has copies of.
	key, prefix string
	cache       cache.Stack
	log         *slog.Logger
	// changes counts the records that are known to differ from the bundle.
	changes int
	// wasDiscarded is set if this command has deleted the bundle, or tried to, and has not written another.
	wasDiscarded bool
	wasRead      bool
}

// New returns the bundle of a stack whose records are in store. Its copies come from the cache, and go into it.
func New(store stores.Store, stack records.Stack, copies cache.Stack, log *slog.Logger) *Bundle {
	return &Bundle{store: store, key: "bundles/" + stack.String() + "/bundle", prefix: stack.Prefix() + "resources/", cache: copies, log: log}
}

// copyOfRecord is one item in a bundle, which is a compressed stream of them.
type copyOfRecord struct {
	Entry stores.Entry
	Body  []byte
}

// FillCache puts into the cache each copy that is of the version in listing, which must cover the whole stack. uncached is how
// many of those records the cache lacks. If that is few, or the bundle has been read already, it does nothing.
func (b *Bundle) FillCache(ctx context.Context, listing []stores.Entry, uncached int) {
	if b == nil || b.wasRead || uncached < fewestRecords {
		return
	}
	b.wasRead = true
	lacking := make(map[string]stores.Version, len(listing))
	for _, entry := range listing {
		if strings.HasPrefix(entry.Key, b.prefix) {
			lacking[entry.Key] = entry.Version
		}
	}
	var removed int
	copies, err := b.read(ctx)
	for _, copied := range copies {
		if version, exists := lacking[copied.Entry.Key]; !exists {
			removed++
		} else if version == copied.Entry.Version {
			delete(lacking, copied.Entry.Key)
			b.cache.Put(copied.Entry, copied.Body)
		}
	}
	b.changes += len(lacking) + removed
	b.log.DebugContext(ctx, "read the stack's bundle", "readable", err == nil, "copies", len(copies), "lacking", len(lacking))
}

// read returns no copy unless the whole bundle is sound, since its checksum comes at its end.
func (b *Bundle) read(ctx context.Context) (copies []copyOfRecord, _ error) {
	object, err := b.store.Get(ctx, b.key)
	if err != nil {
		return nil, err
	}
	inflated, err := zstd.NewReader(bytes.NewReader(object.Body), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
	if err != nil {
		return nil, err
	}
	defer inflated.Close()
	limited := &io.LimitedReader{R: inflated, N: limits.Size}
	for decoder := gob.NewDecoder(limited); ; {
		var copied copyOfRecord
		if err := decoder.Decode(&copied); errors.Is(err, io.EOF) && limited.N > 0 {
			return copies, nil
		} else if err != nil {
			return nil, err
		}
		copies = append(copies, copied)
	}
}

// window is how far back the compression looks.
const window = 1 << 20

// NoteChange notes that the command has written or removed the record with that key.
func (b *Bundle) NoteChange(key string) {
	if b != nil && strings.HasPrefix(key, b.prefix) {
		b.changes++
	}
}

// Update writes the bundle again, from the cache, if enough has changed. If the stack has become small by then, it deletes the
// bundle instead. resources is how many the stack has. Call it only in a command that has changed the stack.
func (b *Bundle) Update(ctx context.Context, resources int) {
	if b == nil || b.changes < max(fewestChanges, resources/changedShare) && !b.wasDiscarded {
		return
	}
	err := b.rewrite(ctx, resources)
	b.changes, b.wasDiscarded = 0, false
	b.log.DebugContext(ctx, "brought the stack's bundle up to date", "resources", resources, "failed", err != nil)
}

func (b *Bundle) rewrite(ctx context.Context, resources int) error {
	if resources < fewestRecords {
		return b.replace(ctx, nil)
	}
	// A fresh listing keeps out the copy of a record that another run has replaced meanwhile, perhaps to make a value secret.
	current, err := b.store.List(ctx, b.prefix)
	if err != nil {
		return err
	}
	body, copies, err := b.encode(current)
	// A machine with no cache has no copies, and leaves the bundle to those that have.
	if err != nil || copies < fewestRecords {
		return err
	}
	return b.replace(ctx, body)
}

func (b *Bundle) encode(current []stores.Entry) (_ []byte, copies int, _ error) {
	var body bytes.Buffer
	deflated, err := zstd.NewWriter(&body, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window), zstd.WithEncoderLevel(zstd.SpeedFastest))
	if err != nil {
		return nil, 0, err
	}
	encoder := gob.NewEncoder(deflated)
	for _, entry := range current {
		if record := b.cache.Get(entry); record != nil && err == nil {
			copies, err = copies+1, encoder.Encode(copyOfRecord{entry, record})
		}
	}
	err = errors.Join(err, deflated.Close())
	return body.Bytes(), copies, err
}

// Discard deletes the bundle, if there is one, until [Bundle.Update] writes the next. It tries only once, so that an outage does
// not hold up each write twice.
func (b *Bundle) Discard(ctx context.Context) error {
	if b == nil || b.wasDiscarded {
		return nil
	}
	b.wasDiscarded = true
	return b.replace(ctx, nil)
}

// replace writes the bundle, or deletes it if body is nil. It learns the present version from a listing, which is cheaper than a read.
func (b *Bundle) replace(ctx context.Context, body []byte) error {
	listed, err := b.store.List(ctx, b.key)
	exists := len(listed) > 0 && listed[0].Key == b.key
	switch {
	case err != nil:
	case exists && body == nil:
		err = b.store.Delete(ctx, b.key, listed[0].Version)
	case exists:
		_, err = b.store.Update(ctx, b.key, body, listed[0].Version)
	case body != nil:
		_, err = b.store.Create(ctx, b.key, body)
	}
	return err
}
