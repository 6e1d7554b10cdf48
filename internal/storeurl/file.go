package storeurl

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/stores"
	"github.com/plunge-iac/plunge/stores/file"
)

// fileKeys are the query keys that DIY accepts on a file URL. Only create_dir and prefix matter to plunge.
var fileKeys = []string{"create_dir", "dir_file_mode", "no_tmp_dir", "metadata", prefixKey}

// ForDirectory names the file store in dir, which is created when it is first opened.
func ForDirectory(dir string) URL { return URL{scheme: fileScheme, path: dir, creates: true} }

// parseFile reads what follows file://. As in DIY, the path is taken literally, with no percent-decoding.
func parseFile(rest, workDir string) (URL, error) {
	text := Redact(Prefix + "file://" + rest)
	dir, rawQuery, _ := strings.Cut(rest, "?")
	if dir == "" {
		return URL{}, fmt.Errorf("%q names no directory; use %sfile:///path/to/store", text, Prefix)
	}
	query, err := url.ParseQuery(rawQuery)
	for key := range query {
		if !slices.Contains(fileKeys, key) {
			err = fmt.Errorf("unknown query key %q; a file store takes %s", key, strings.Join(fileKeys, ", "))
		}
	}
	if prefix := query.Get(prefixKey); prefix != "" && !strings.HasSuffix(prefix, "/") {
		err = fmt.Errorf("the prefix %q names no folder; end it with a slash", prefix)
	}
	if err == nil {
		dir, err = absolute(dir+"/"+query.Get(prefixKey), workDir)
	}
	// The URL is read again by the host, which would then open another directory.
	if err == nil && (strings.Contains(dir, "?") || dir != strings.TrimSpace(dir)) {
		err = fmt.Errorf("the directory %q has a ? or ends in a space, which a URL cannot name; use another", dir)
	}
	if err != nil {
		return URL{}, fmt.Errorf("store %q: %w", text, err)
	}
	// DIY takes any value as true.
	value := query.Get("create_dir")
	on, err := strconv.ParseBool(value)
	return URL{scheme: fileScheme, path: dir, creates: on || err != nil && value != ""}, nil
}

func (u URL) openFile() (stores.Store, error) {
	if u.creates {
		if err := os.MkdirAll(u.path, 0o700); err != nil {
			return nil, fmt.Errorf("create the store %s: %w", u, err)
		}
	}
	store, err := file.Open(u.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the store %s does not exist; check the path, or create it with: %s",
			u, refusal.Command("mkdir", "-p", u.path))
	}
	return store, err
}
