package storeurl

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores"
)

// probesPrefix begins the scratch keys that are written to test a store.
const probesPrefix = diy.RecordsPrefix + "probes/"

// Request is what a command wants of a store.
type Request struct {
	// Waivers is the value of [WaiversVariable].
	Waivers string
	// Changes is set for a command that is sure to write. It matters when a bucket's setting cannot be read: such a
	// command is refused at once, while any other gets a warning and a store that refuses writes.
	Changes bool
}

// Opener opens stores with this process's credentials. It remembers each bucket's client and checks, so that the pulumi
// commands of a script under `plunge run` share them. Checks that would refuse a command are made again. The zero value
// is ready.
type Opener struct {
	Options Options
	// Notify, if set, tells the user at once that a store is being waited for.
	Notify func(text string)

	mu      sync.Mutex
	buckets map[string]*bucket
}

// bucket is a remote store.
type bucket struct {
	*remote.Bucket
	store *remote.Store
	// findings holds the problems last found in the bucket's settings. The key is the list of waived settings, joined by commas.
	findings map[string][]remote.Finding
}

// Open opens the store and checks its bucket. It writes nothing, except a directory or a table that the URL asks to have created.
func (o *Opener) Open(ctx context.Context, u URL, request Request) (backend diy.Backend, warnings []string, err error) {
	waived, err := u.waivers(request.Waivers)
	if err != nil {
		return backend, nil, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	store, b, err := o.connect(ctx, u)
	if err != nil {
		return backend, nil, err
	}
	location, err := u.location(b)
	if err != nil || b == nil {
		return diy.New(store).WithLocation(location), nil, err
	}
	id := strings.Join(waived, ",")
	findings, inspected := b.findings[id]
	// A script may have fixed the bucket since.
	if !inspected || mustRefuse(findings, request.Changes) {
		if findings = b.store.Inspect(ctx, waived); ctx.Err() != nil {
			return backend, nil, ctx.Err()
		}
		b.findings[id] = findings
	}
	if mustRefuse(findings, request.Changes) {
		return backend, nil, u.contractRefused(findings)
	}
	if mustRefuse(findings, true) {
		store = readOnly{store, func() error { return u.contractRefused(findings) }}
	}
	if u.metadata == nil {
		return diy.New(store).WithLocation(location).WithArchive(b.store.Archive()).WithBucketCache(o.Options.cacheFor(u)), warningsOf(findings), nil
	}
	// The bucket checks are for the sake of records, so the metadata gets none.
	metadata, metadataBucket, err := o.connect(ctx, *u.metadata)
	if err == nil {
		// The store's ID comes from the metadata's location, where it is also kept. A cluster's address would not do: it
		// differs inside the cluster and outside, and many clusters have the same one.
		location, err = u.metadata.location(metadataBucket)
	}
	return diy.NewSplit(metadata, store, b.Fits).WithLocation(location), warningsOf(findings), err
}

// location returns the text that a new store's ID is derived from. plunge tags cloud resources with that ID, so the text
// must never change for one place, or a store that is made again there would take its resources for another store's.
// Unlike [URL.Place], it uses the address that the client resolved, from the URL or the environment. b is nil for a directory.
func (u URL) location(b *bucket) (string, error) {
	if b != nil && !strings.HasPrefix(b.Location+":", "localhost:") {
		return strings.Join([]string{u.scheme, b.Location, u.address().Bucket, u.root()}, "\n"), nil
	}
	// A directory, or a server on loopback, is another place on each machine.
	host, err := os.Hostname()
	if b != nil {
		return strings.Join([]string{u.scheme, host, b.Location, u.address().Bucket, u.root()}, "\n"), err
	}
	dir, dirErr := filepath.EvalSymlinks(u.path)
	return strings.Join([]string{u.scheme, host, dir}, "\n"), errors.Join(err, dirErr)
}

// connect returns the store at a URL, and its bucket, which is nil for a directory. It makes one request to a remote store,
// so that a wrong URL is not reported as wrong settings.
func (o *Opener) connect(ctx context.Context, u URL) (_ stores.Store, b *bucket, err error) {
	if u.scheme == fileScheme {
		store, err := u.openFile()
		return store, nil, err
	}
	if b = o.buckets[u.WithPassword()]; b != nil {
		return b.store, b, nil
	}
	if b, err = u.newClient(ctx, o.Options, o.Notify); err == nil {
		err = u.checkReachable(ctx, b)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("open %s: %w", u, err)
	}
	if o.buckets == nil {
		o.buckets = map[string]*bucket{}
	}
	o.buckets[u.WithPassword()] = b
	return b.store, b, nil
}

// newClient finds the credentials for a remote store, and returns a client that has not been used yet.
func (u URL) newClient(ctx context.Context, options Options, notify func(string)) (*bucket, error) {
	patience, err := options.timeout()
	if err != nil {
		return nil, err
	}
	address := u.address()
	opened, err := drivers[u.scheme].Open(ctx, address)
	if err != nil {
		return nil, err
	}
	store := remote.New(opened, remote.Options{Root: address.Root, Patience: patience, Notify: notify, Probes: probesPrefix, Use: useOf})
	return &bucket{Bucket: opened, store: store, findings: map[string][]remote.Finding{}}, nil
}

// checkReachable makes one cheap request, and adds advice to its error. It creates a missing table if the URL asks for that.
func (u URL) checkReachable(ctx context.Context, b *bucket) error {
	_, err := b.store.List(ctx, diy.RecordsPrefix+"nothing/")
	if errors.Is(err, remote.ErrNoBucket) && u.creates && b.Create != nil {
		err = b.Create(ctx)
	}
	if fix := u.fixFor(err); fix != "" {
		return remote.WithFix(err, fix)
	}
	return err
}

// useOf tells a remote store how a key is used, which decides how it is deleted on a server with no conditional delete.
// The keys of runs and probes are never created twice, other records may be, and the rest are Pulumi's own files.
func useOf(key string) remote.Use {
	switch {
	case strings.HasPrefix(key, diy.RecordsPrefix+"runs/"), strings.HasPrefix(key, probesPrefix):
		return remote.Once
	case strings.HasPrefix(key, diy.RecordsPrefix):
		return remote.Reused
	}
	return remote.Shared
}

// fixFor returns the advice for a store's error, or "" if there is none or the error has its own.
func (u URL) fixFor(err error) string {
	switch _, hasFix := errors.AsType[*remote.ErrorWithFix](err); {
	case hasFix:
		return ""
	case errors.Is(err, remote.ErrUnavailable) && u.scheme == postgresScheme:
		return "check the URL's host and port, and that the server is running; one that has no TLS needs sslmode=disable"
	case errors.Is(err, remote.ErrNoBucket):
		return "check the URL, or create it with: " + u.createCommand()
	case errors.Is(err, remote.ErrDenied):
		return "renew the credentials, or grant them the permissions that `plunge help stores` lists"
	case errors.Is(err, remote.ErrUnavailable):
		return "check the URL and the network"
	}
	return ""
}

// readOnly refuses every write.
type readOnly struct {
	stores.Store
	refuse func() error
}

func (r readOnly) Create(context.Context, string, []byte) (stores.Version, error) {
	return "", r.refuse()
}

func (r readOnly) Update(context.Context, string, []byte, stores.Version) (stores.Version, error) {
	return "", r.refuse()
}

func (r readOnly) Delete(context.Context, string, stores.Version) error { return r.refuse() }
