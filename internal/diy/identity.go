package diy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/stores"
)

// This file keeps the store's ID. plunge puts it in a tag or label on the cloud resources that it manages, so that a
// stack of the same name in another store does not take them for its own.

const (
	identityKey    = ".pulumi/plunge-store.json"
	identityFormat = 1
	identityDigits = 12
)

var validID = regexp.MustCompile(fmt.Sprintf(`^[0-9a-f]{%d}$`, identityDigits))

// identityFile is what the store holds at identityKey.
type identityFile struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
}

// Identity is a store's ID, and whether it has been written to the store.
type Identity struct {
	ID string
	// Stored is false while the ID is only derived from the store's location. No cloud resource may be tagged with it
	// until it is stored.
	Stored bool
}

// WithLocation returns the backend with its location set. The location may be any text that is always the same for one store, and
// differs between stores.
func (b Backend) WithLocation(location string) Backend {
	b.location = location
	return b
}

// LocationID returns the ID that is derived from the store's location. It makes no request.
func (b Backend) LocationID() string {
	sum := sha256.Sum256([]byte(b.location))
	return hex.EncodeToString(sum[:])[:identityDigits]
}

// Identity reads the store's ID, and writes nothing. If none is stored, it is [Backend.LocationID]. So a store that is
// lost and made again in the same place gets its old ID back, while a store that is copied takes its stored ID along.
func (b Backend) Identity(ctx context.Context) (Identity, error) {
	object, err := b.store.Get(ctx, identityKey)
	if errors.Is(err, stores.ErrNotFound) {
		return Identity{ID: b.LocationID()}, nil
	}
	if err != nil {
		return Identity{}, fmt.Errorf("read the store's ID, %s: %w", identityKey, err)
	}
	var file identityFile
	err = json.Unmarshal(object.Body, &file)
	if file.Format > identityFormat {
		return Identity{}, refusal.New(refusal.NewerRecordFormat, "a newer plunge has written the store's ID").About(identityKey).WithFix("Upgrade plunge.")
	}
	if err == nil && !validID.MatchString(file.ID) {
		err = fmt.Errorf("its id is not %d lower-case hex digits", identityDigits)
	}
	if err != nil {
		return Identity{}, refusal.New(refusal.DamagedRecord, "the store's ID cannot be read").About(identityKey, "cause", err.Error()).
			WithFix("Restore that file, or remove it. Without it the store has the ID of its location, which is the one that it had unless it was moved.")
	}
	return Identity{ID: file.ID, Stored: true}, nil
}

// StoreIdentity stores an ID that [Backend.Identity] has derived. If another run has stored one first, it returns that.
func (b Backend) StoreIdentity(ctx context.Context, id string) (Identity, error) {
	body, err := json.Marshal(identityFile{Format: identityFormat, ID: id})
	if err != nil {
		return Identity{}, err
	}
	if err = b.put(ctx, identityKey, append(body, '\n'), ""); errors.Is(err, stores.ErrConflict) {
		return b.Identity(ctx)
	}
	return Identity{ID: id, Stored: true}, err
}
