// Package storeurl turns a URL such as plunge+s3://bucket/folder into an open store, after checking that the bucket's
// settings keep state safe. A store is a Pulumi DIY backend ("DIY" for short) in which plunge also keeps its records, one
// for each resource. [Parse] reads the URL, [Opener.Open] opens it, and [URL.Examine] checks it for `plunge doctor`.
//
// It is the only package that knows which kinds of store exist. It must know nothing of the job, which runs the pulumi
// binary, or of the host, which holds the store for the job, since both import it. It reads none of plunge's environment
// variables, and does not decide which URL is used: package storechoice does.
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
	"github.com/plunge-iac/plunge/records"
	"github.com/plunge-iac/plunge/stores/azblob"
	"github.com/plunge-iac/plunge/stores/gcs"
	"github.com/plunge-iac/plunge/stores/kubernetes"
	"github.com/plunge-iac/plunge/stores/postgres"
	"github.com/plunge-iac/plunge/stores/s3"
)

// Prefix turns a DIY backend's URL into plunge's.
const Prefix = "plunge+"

const (
	fileScheme       = "file"
	azureScheme      = "azblob"
	kubernetesScheme = "k8s"
	postgresScheme   = "postgres"
)

var drivers = map[string]remote.Driver{
	"s3": s3.Driver(), "gs": gcs.Driver(), azureScheme: azblob.Driver(), kubernetesScheme: kubernetes.Driver(),
	postgresScheme: postgres.Driver(),
}

// URL names a store, the same way from any working directory. The only credential that it can hold is a database's
// password, which is left out wherever the URL is shown or saved.
type URL struct {
	scheme string
	// bucket is the name of a bucket, an Azure container or a Kubernetes namespace, and path is the folder in it. For a
	// file store, bucket is empty and path is the absolute directory. For PostgreSQL they are the server and the database.
	bucket, path string
	// user and password are set only for PostgreSQL.
	user, password string
	// query is nil for a file store, which has only creates.
	query url.Values
	// creates is set by create_dir or create_table.
	creates bool
	// metadata is set only for a Kubernetes store, whose cluster holds just the records. It names the DIY backend that
	// holds Pulumi's own files, such as the stack list and the tags.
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
	return URL{}, fmt.Errorf("this plunge has no store for %q; after %s it takes file://, s3://, gs://, azblob://, k8s:// or postgres://", Redact(text), Prefix)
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

// String names the store for a person, and for a later command. It leaves out a password, create_dir and create_table.
func (u URL) String() string { return Prefix + u.format(false) }

// WithOptions is like [URL.String] but keeps create_dir and create_table, so that a process that parses it may still create
// the store.
func (u URL) WithOptions() string { return Prefix + u.format(true) }

// WithoutCreating returns the URL without create_dir or create_table.
func (u URL) WithoutCreating() URL {
	if u.metadata != nil {
		u.metadata = new(u.metadata.WithoutCreating())
	}
	u.creates = false
	return u
}

// ForStock returns the URL to give the stock pulumi binary, without plunge+ and allow_insecure. For a Kubernetes store,
// which Pulumi cannot open, it is the URL of the metadata backend.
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

// format writes the URL without its plunge+. creates keeps the option that creates the store.
func (u URL) format(creates bool) string {
	if u.scheme == fileScheme {
		if creates && u.creates {
			return "file://" + u.path + "?create_dir=true"
		}
		return "file://" + u.path
	}
	query := maps.Clone(u.query)
	if u.metadata != nil {
		query.Set(metadataKey, u.metadata.format(creates))
	}
	if creates && u.creates {
		query.Set(postgres.CreateKey, "true")
	}
	written := url.URL{Scheme: u.scheme, Host: u.bucket, Path: u.path, RawQuery: readable.Replace(query.Encode())}
	if u.scheme == postgresScheme {
		// A bare @ would be taken for the end of a password.
		written.RawPath = strings.ReplaceAll(written.EscapedPath(), "@", "%40")
	}
	if u.user != "" {
		written.User = url.User(u.user)
	} else if u.bucket+u.path == "" {
		// The PG variables name the server and the database. The slashes would otherwise be left out.
		written.Opaque = "//"
	}
	return written.String()
}

// Place returns a key for comparing stores, not for showing. Two URLs have the same key if they differ only in options
// that do not select the store. It is made from the URL alone, so it misses a symbolic link, or an endpoint that is set in
// the environment. It is also kept on disk, in saved results and in the names of local files, so its format must stay.
func (u URL) Place() string {
	if u.scheme == fileScheme || u.scheme == "" {
		return Prefix + "file://" + u.path
	}
	address := u.address()
	place := []string{u.scheme, address.Bucket, address.Root}
	for _, value := range drivers[u.scheme].Place(address.Query) {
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

// hidden stands in a message for what may be a credential.
const hidden = "xxxxx"

// password matches one that has a slash in it, or a question mark or a hash, which the user has forgotten to escape. The
// user's name may have an @ in it.
var password = regexp.MustCompile(`(://[^/?#:]*:)([^?#]*|[^/=]*)@`)

// Redact hides what may be credentials in a backend's URL, for messages: a password, and the value of
// any query key that no store has.
func Redact(text string) string {
	start, query, hasQuery := strings.Cut(password.ReplaceAllString(hideUnescapedPassword(text), "${1}"+hidden+"@"), "?")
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
		if hasValue && (!known || err != nil || strings.ContainsAny(value, "@?\n")) {
			pairs[i] = key + "=" + hidden
		}
	}
	return start + "?" + strings.Join(pairs, "&")
}

// OtherStore returns the error for a job that asks plunged, the sidecar daemon, for a store other than those it serves.
// named is the URL that was asked for, and source says where it came from, such as a flag or a variable.
func OtherStore(source, named string, served ...string) error {
	return refusal.New(refusal.BackendMismatch, "%s names the store %s, and plunged serves only %s", source, Redact(named), strings.Join(served, " and ")).
		WithFix("Name no store, to use plunged's. Or unset PULUMI_PROVIDER_PROXY, to open the other one with the job's own credentials.\n" +
			"Whoever runs plunged can have it serve that store too, with its --other-backend.")
}

// KeptElsewhere returns the error for a command that has met a stack which its project keeps in another store than the command's.
func KeptElsewhere(stack records.Stack, url string) error {
	return refusal.New(refusal.BackendMismatch, "plunge.yaml keeps stack %s in %s, and this command is in another store", stack, Redact(url)).
		WithFix("To work on that stack, name it with --stack, and name no store. One command cannot change stacks in two stores.")
}
