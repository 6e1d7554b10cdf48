package textfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for saved, want := range map[string]string{
		"hé": "hé", "\xef\xbb\xbfhé": "hé", "\xff\xfeh\x00\xe9\x00": "hé", "\xfe\xff\x00h\x00\xe9": "hé", "": "", "\xef\xbb\xbf": "",
	} {
		require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
		text, err := Read(path)
		require.Equal(t, want, string(text))
		require.Equal(t, want == "", errors.Is(err, ErrEmpty), "%q: %v", saved, err)
	}
}
