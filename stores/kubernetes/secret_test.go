package kubernetes

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/stores"
)

// noise returns bytes that do not compress.
func noise(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	return body
}

func TestABodyComesBackFromItsSecret(t *testing.T) {
	for name, c := range map[string]struct {
		body  []byte
		field string
		fits  bool
	}{
		"empty":                                  {[]byte{}, plainField, true},
		"the largest that is plain":              {noise(compressAbove), plainField, true},
		"larger than a Secret, but compressible": {bytes.Repeat([]byte("x"), 2*maxData), compressedField, true},
		"with no room for a claim":               {noise(maxData - 1024), compressedField, false},
	} {
		stored, err := newSecret("key", "estate", c.body, "")
		require.NoError(t, err, name)
		require.Contains(t, stored.Data, c.field, name)
		body, err := stored.body()
		require.NoError(t, err, name)
		require.True(t, bytes.Equal(c.body, body), name)
		require.Equal(t, c.fits, fits(c.body), name)
	}
	_, err := newSecret("key", "estate", noise(maxData), "")
	require.ErrorIs(t, err, stores.ErrTooLarge)
	_, err = secret{}.body()
	require.ErrorContains(t, err, "has no field record")
}

func TestAListingSelectsBySecretsFolders(t *testing.T) {
	stored, err := newSecret("stacks/shop/dev", "estate", nil, "")
	require.NoError(t, err)
	for prefix, selected := range map[string]bool{
		"": true, "sta": true, "stacks/": true, "stacks/shop/": true, "stacks/shop/d": true,
		"runs/": false, "stacks/shop2/": false, "runs/shop/": false, "stacks/shop/dev/": false,
	} {
		label, value := folderOf(prefix)
		require.Equal(t, selected, stored.Metadata.Labels[label] == value, prefix)
	}
}
