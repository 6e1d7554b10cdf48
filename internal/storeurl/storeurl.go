// Package storeurl reads plunge+ URLs, and opens the store that one names.
package storeurl

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/stores"
	"github.com/plunge-iac/plunge/stores/file"
)

// Prefix turns a DIY backend's URL into plunge's.
const Prefix = "plunge+"

const fileScheme = "file://"

// fileKeys are the query keys that DIY accepts on a file URL. Only create_dir matters to plunge.
var fileKeys = []string{"create_dir", "dir_file_mode", "no_tmp_dir", "metadata"}

// URL names a store, the same way from any working directory.
type URL struct {
	dir       string
	createDir bool
}

// ForDirectory names the file store in dir, which is created when it is first opened.
func ForDirectory(dir string) URL { return URL{dir: dir, createDir: true} }

// IsPlunge reports whether text is meant as a plunge store.
func IsPlunge(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), Prefix) }

// Parse reads a plunge+ URL. A relative path starts at workDir.
func Parse(text, workDir string) (URL, error) {
	inner, ok := strings.CutPrefix(strings.TrimSpace(text), Prefix)
	if !ok {
		example := Prefix + fileScheme + "/path/to/store"
		if strings.HasPrefix(inner, fileScheme) {
			example = Prefix + inner
		}
		return URL{}, fmt.Errorf("%q is not a plunge store; a store's URL starts with %s, as in %s",
			Redact(text), Prefix, example)
	}
	rest, ok := strings.CutPrefix(inner, fileScheme)
	if !ok {
		return URL{}, fmt.Errorf("this plunge has no store for %q; use %s%s/path/to/store", Redact(text), Prefix, fileScheme)
	}
	// As in DIY, the path is taken literally, with no percent-decoding.
	dir, rawQuery, _ := strings.Cut(rest, "?")
	if dir == "" {
		return URL{}, fmt.Errorf("%q names no directory; use %s%s/path/to/store", text, Prefix, fileScheme)
	}
	createDir, err := parseFileQuery(rawQuery)
	if err != nil {
		return URL{}, fmt.Errorf("store %q: %w", text, err)
	}
	if dir == "~" || strings.HasPrefix(dir, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return URL{}, fmt.Errorf("store %q: %w", text, err)
		}
		dir = home + dir[1:]
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(workDir, dir)
	}
	return URL{dir: filepath.Clean(dir), createDir: createDir}, nil
}

func parseFileQuery(raw string) (createDir bool, err error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return false, err
	}
	for key := range query {
		if !slices.Contains(fileKeys, key) {
			return false, fmt.Errorf("unknown query key %q; a file store takes %s", key, strings.Join(fileKeys, ", "))
		}
	}
	// DIY takes any value as true.
	value := query.Get("create_dir")
	on, err := strconv.ParseBool(value)
	return on || err != nil && value != "", nil
}

// String identifies the store, without the options for opening it.
func (u URL) String() string { return Prefix + u.Inner() }

// WithOptions is the URL that [Parse] reads back whole.
func (u URL) WithOptions() string {
	if u.createDir {
		return u.String() + "?create_dir=true"
	}
	return u.String()
}

// Inner is the DIY backend at the same place.
func (u URL) Inner() string { return fileScheme + u.dir }

// Matches reports whether text names this store, or the DIY backend at the same place.
func (u URL) Matches(text, workDir string) bool {
	other, err := Parse(Prefix+strings.TrimPrefix(strings.TrimSpace(text), Prefix), workDir)
	return err == nil && other.dir == u.dir
}

// Open opens the store, at the root of the DIY backend.
func (u URL) Open() (stores.Store, error) {
	if u.createDir {
		if err := os.MkdirAll(u.dir, 0o700); err != nil {
			return nil, fmt.Errorf("create the store %s: %w", u, err)
		}
	}
	store, err := file.Open(u.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the store %s does not exist; check the path, or create it with: %s",
			u, refusal.Command("mkdir", "-p", u.dir))
	}
	return store, err
}

// Redact hides the password in a backend's URL, for messages.
func Redact(text string) string {
	if parsed, err := url.Parse(text); err == nil && parsed.User != nil {
		return parsed.Redacted()
	}
	return text
}
