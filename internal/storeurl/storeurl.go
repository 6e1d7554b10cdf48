// Package storeurl reads plunge+ URLs, opens the store that one names, and checks its bucket.
//
// It is the only package that knows which kinds of store exist. Both the job and the host import it, so it knows neither.
// It reads none of plunge's variables, and does not decide which URL is used: package storechoice does.
package storeurl

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores/azblob"
	"github.com/plunge-iac/plunge/stores/gcs"
	"github.com/plunge-iac/plunge/stores/kubernetes"
	"github.com/plunge-iac/plunge/stores/s3"
)

// Prefix turns a DIY backend's URL into plunge's.
const Prefix = "plunge+"

const (
	fileScheme       = "file"
	azureScheme      = "azblob"
	kubernetesScheme = "k8s"
)

var drivers = map[string]remote.Driver{
	"s3": s3.Driver(), "gs": gcs.Driver(), azureScheme: azblob.Driver(), kubernetesScheme: kubernetes.Driver(),
}

// URL names a store, the same way from any working directory. It holds no credentials.
type URL struct {
	scheme string
	// path is a file store's directory, or else the folder in the bucket.
	bucket, path string
	// query is nil for a file store, which has only createDir.
	query     url.Values
	createDir bool
	// metadata is where a Kubernetes store has DIY's files.
	metadata *URL
}

// IsPlunge reports whether text is meant as a plunge store.
func IsPlunge(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), Prefix) }

// IsDIY reports whether text names a DIY backend that [Prefix] would make a store.
func IsDIY(text string) bool {
	scheme, _, found := strings.Cut(strings.TrimSpace(text), "://")
	_, isRemote := drivers[scheme]
	return found && (scheme == fileScheme || isRemote && scheme != kubernetesScheme)
}

// Parse reads a plunge+ URL. A relative path starts at workDir.
func Parse(text, workDir string) (URL, error) {
	inner, ok := strings.CutPrefix(strings.TrimSpace(text), Prefix)
	scheme, rest, hasScheme := strings.Cut(inner, "://")
	_, isRemote := drivers[scheme]
	switch {
	case !ok:
		example := Prefix + "file:///path/to/store"
		if IsDIY(inner) || isRemote {
			example = Prefix + Redact(inner)
		}
		return URL{}, fmt.Errorf("%q is not a plunge store; a store's URL starts with %s, as in %s", Redact(text), Prefix, example)
	case hasScheme && scheme == fileScheme:
		return parseFile(rest, workDir)
	case hasScheme && isRemote:
		return parseRemote(inner, workDir)
	}
	return URL{}, fmt.Errorf("this plunge has no store for %q; after %s it takes file://, s3://, gs://, azblob:// or k8s://", Redact(text), Prefix)
}

func absolute(path, workDir string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = home + path[1:]
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(workDir, path)
	}
	return filepath.Clean(path), nil
}

// String names the store for a person, and for a later command. It leaves out create_dir.
func (u URL) String() string { return Prefix + u.format(false) }

// WithOptions is the URL that [Parse] reads back whole.
func (u URL) WithOptions() string { return Prefix + u.format(true) }

// ForStock is the URL by which stock Pulumi opens the DIY backend that has this store's metadata.
func (u URL) ForStock() string {
	if u.metadata != nil {
		u = *u.metadata
	}
	u.query = maps.Clone(u.query)
	u.query.Del(waiversKey)
	return u.format(false)
}

// readable takes back the escapes that a query's value can do without.
var readable = strings.NewReplacer("%3A", ":", "%2F", "/", "%2C", ",")

// format writes the URL without its plunge+. creates keeps the create_dir option.
func (u URL) format(creates bool) string {
	if u.scheme == fileScheme {
		if creates && u.createDir {
			return "file://" + u.path + "?create_dir=true"
		}
		return "file://" + u.path
	}
	query := maps.Clone(u.query)
	if u.metadata != nil {
		query.Set(metadataKey, u.metadata.format(creates))
	}
	return (&url.URL{Scheme: u.scheme, Host: u.bucket, Path: u.path, RawQuery: readable.Replace(query.Encode())}).String()
}

// Place identifies the store for comparisons: it is equal for two URLs of one store, whatever their options. It is not for
// showing.
func (u URL) Place() string {
	if u.scheme == fileScheme || u.scheme == "" {
		return Prefix + "file://" + u.path
	}
	place := []string{u.scheme, u.bucket, u.root()}
	for _, value := range drivers[u.scheme].Place(u.query) {
		place = append(place, strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(value, "https://"), "http://"), "/"))
	}
	if u.metadata != nil {
		place = append(place, u.metadata.Place())
	}
	return strings.Join(place, "\x00")
}

// Matches reports whether text names this store, or the DIY backend that has its metadata.
func (u URL) Matches(text, workDir string) bool {
	other, err := Parse(Prefix+strings.TrimPrefix(strings.TrimSpace(text), Prefix), workDir)
	if err == nil && u.metadata != nil && IsDIY(text) {
		u = *u.metadata
	}
	return err == nil && other.Place() == u.Place()
}

var password = regexp.MustCompile(`(://[^/?#:@]*:)[^?#]*@`)

// Redact hides what may be credentials in a backend's URL, for messages: a password, and the value of
// any query key that no store has.
func Redact(text string) string {
	start, query, hasQuery := strings.Cut(text, "?")
	start = password.ReplaceAllString(start, "${1}xxxxx@")
	if !hasQuery {
		return start
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		key, escaped, hasValue := strings.Cut(pair, "=")
		value, err := url.QueryUnescape(escaped)
		known := slices.Contains(fileKeys, key) || slices.ContainsFunc(slices.Collect(maps.Keys(drivers)), func(scheme string) bool {
			return slices.Contains(keysOf(scheme), key)
		})
		if hasValue && (!known || err != nil || strings.ContainsAny(value, "@?")) {
			pairs[i] = key + "=xxxxx"
		}
	}
	return start + "?" + strings.Join(pairs, "&")
}

// OtherStore refuses a job in which source names another store than the one that plunged serves.
func OtherStore(source, named string, served URL) error {
	return refusal.New(refusal.BackendMismatch, "%s names the store %s, and plunged serves only %s", source, Redact(named), served).
		WithFix("Name no store, to use plunged's. Or unset PULUMI_PROVIDER_PROXY, to open the other one with the job's own credentials.")
}
