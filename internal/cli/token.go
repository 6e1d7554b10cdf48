package cli

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/plunge-iac/plunge/internal/settings"
)

const minTokenLength = 16

// readToken takes the token from PLUNGE_TOKEN, or else from a file. No error repeats it.
func readToken(inVariable, file string) (string, error) {
	token, source := strings.TrimSpace(inVariable), settings.TokenVariable
	if token == "" {
		body, err := readText(file)
		if err != nil {
			return "", fmt.Errorf("read the token: %w", err)
		}
		token, source = strings.TrimSpace(string(body)), file
	}
	if len(token) < minTokenLength || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s holds no token; a token is one word of %d or more ASCII characters, as from: openssl rand -hex 32", source, minTokenLength)
	}
	return token, nil
}

// createTokenFile makes a token that only this user can read, unless there is one.
func createTokenFile(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".token-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintln(draft, rand.Text())
	if err := errors.Join(err, draft.Close()); err != nil {
		return err
	}
	// A link, so that a waiting job never reads half of it, and no other daemon's token is replaced.
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
