package storeurl

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/remote"
)

// These query keys are read by this package, and not by the driver of one kind of store.
const (
	// prefixKey is DIY's other way to name a folder.
	prefixKey   = "prefix"
	waiversKey  = "allow_insecure"
	metadataKey = "metadata"
)

func keysOf(scheme string) []string {
	shared := prefixKey
	if scheme == kubernetesScheme {
		shared = metadataKey
	}
	return slices.Sorted(slices.Values(append([]string{shared, waiversKey}, drivers[scheme].QueryKeys...)))
}

func parseRemote(inner, workDir string) (u URL, err error) {
	split := splitRemote
	if strings.HasPrefix(inner, postgresScheme+"://") {
		split = splitPostgres
	}
	if u, err = split(inner); err == nil {
		err = u.checkFolderAndQuery()
	}
	if err == nil && u.scheme == postgresScheme {
		err = u.parsePostgresKeys(workDir)
	}
	if err == nil && u.scheme == kubernetesScheme {
		err = u.parseKubernetesKeys(workDir)
	}
	if err != nil {
		return URL{}, fmt.Errorf("store %q: %w", Redact(Prefix+inner), err)
	}
	return u, nil
}

// splitRemote drops a user and a password, which DIY ignores too.
func splitRemote(inner string) (URL, error) {
	parsed, err := url.Parse(inner)
	if err != nil {
		// Its error would repeat the URL.
		return URL{}, errors.New("it is not a URL; a space, % or # in it has to be percent-encoded")
	}
	u := URL{scheme: parsed.Scheme, bucket: parsed.Host, path: parsed.Path}
	if u.query, err = url.ParseQuery(parsed.RawQuery); err != nil {
		return u, fmt.Errorf("its query cannot be read: %w", err)
	}
	if u.bucket == "" {
		return u, fmt.Errorf("it names no bucket; write it as in %s%s://name/folder", Prefix, u.scheme)
	}
	return u, nil
}

func (u URL) checkFolderAndQuery() error {
	if strings.ContainsFunc(u.path+u.query.Get(prefixKey), unicode.IsControl) {
		return errors.New("its folder has a control character")
	}
	for _, key := range slices.Sorted(maps.Keys(u.query)) {
		values := u.query[key]
		switch {
		case !slices.Contains(keysOf(u.scheme), key):
			fix := fmt.Sprintf("A %s:// URL takes: %s", u.scheme, strings.Join(keysOf(u.scheme), ", "))
			if u.query.Has(metadataKey) && u.scheme == kubernetesScheme {
				fix += "\nIf the key is for the metadata's URL, write each & in that URL as %26."
			}
			if u.scheme == postgresScheme {
				fix += "\nAny other setting of the server goes in options, as in options=-c%20work_mem%3D8MB."
			}
			return refusal.New(refusal.UnknownQueryKey, "the store's URL has the unknown query key %q", key).WithFix("%s", fix)
		case key == waiversKey:
			if _, err := u.waivers(""); err != nil {
				return err
			}
		case len(slices.Compact(slices.Clone(values))) > 1:
			return fmt.Errorf("the query key %s has more than one value", key)
		case (key == "endpoint" || key == "metadata_host" || key == "domain") && strings.ContainsAny(values[0], "@?"):
			return fmt.Errorf("its %s has a user or a query; credentials go in the environment, since a store's URL is printed", key)
		}
	}
	return nil
}

func (u *URL) parseKubernetesKeys(workDir string) error {
	if path := u.query.Get("kubeconfig"); path != "" {
		path, err := absolute(path, workDir)
		if err != nil {
			return err
		}
		u.query.Set("kubeconfig", path)
	}
	text := u.query.Get(metadataKey)
	if !IsDIY(text) || strings.HasPrefix(strings.TrimSpace(text), postgresScheme) {
		cause := "a k8s:// URL needs the query key metadata, since Pulumi's DIY backend cannot keep the stack list and tags in Kubernetes"
		if text != "" {
			cause = fmt.Sprintf("the metadata of a k8s:// URL has to be a DIY backend in a directory or a bucket, and %q is neither", Redact(text))
		}
		return refusal.New(refusal.MissingMetadataURL, "%s", cause).
			WithFix("Name a file://, s3://, gs:// or azblob:// backend for them, as in: %sk8s://%s?metadata=s3://bucket/meta", Prefix, u.bucket)
	}
	metadata, err := Parse(Prefix+text, workDir)
	u.query.Del(metadataKey)
	u.metadata = &metadata
	return err
}

// These repeat the escapes that Pulumi's bucket client applies to an object's name, so that plunge and Pulumi use the same
// objects. Only the folder's name can need them.
var (
	escapes      = strings.NewReplacer("../", "..__0x2f__")
	azureEscapes = strings.NewReplacer(`"`, "__0x22__", "#", "__0x23__", "%", "__0x25__", "?", "__0x3f__", `\`, "__0x5c__")
)

// address is what the URL tells its driver.
func (u URL) address() remote.Address {
	address := remote.Address{Bucket: u.bucket, Query: u.query, Root: u.root(), Records: u.root() + diy.RecordsPrefix}
	if u.scheme == postgresScheme {
		address.Bucket, address.Query = "", u.connection()
	}
	return address
}

// root is the prefix of every object's name in the bucket. DIY takes any URL's path for a folder, so in PostgreSQL the keys
// have the database's name in them, if the path is what names the database.
func (u URL) root() string {
	folder := strings.TrimLeft(u.path, "/")
	if folder != "" && !strings.HasSuffix(folder, "/") {
		folder += "/"
	}
	root := u.query.Get(prefixKey) + folder
	switch u.scheme {
	case postgresScheme:
		return root
	case azureScheme:
		return azureEscapes.Replace(escapes.Replace(root))
	}
	return escapes.Replace(root)
}

// WaiversVariable lists bucket checks to go on without, as the query key allow_insecure does.
const WaiversVariable = "PLUNGE_ALLOW_INSECURE"

// waivers lists the bucket settings that the user has chosen to go on without, in allow_insecure or in variable, which is
// the value of [WaiversVariable]. One environment may serve several kinds of store, so the variable may name the settings
// of any. So may the URL of a store that has no settings to check.
func (u URL) waivers(variable string) ([]string, error) {
	var all []string
	for _, scheme := range slices.Sorted(maps.Keys(drivers)) {
		all = append(all, drivers[scheme].Settings...)
	}
	own := drivers[u.scheme].Settings
	if len(own) == 0 {
		own = all
	}
	inURL, urlErr := readWaivers(waiversKey, strings.Join(u.query[waiversKey], ","), own, own)
	inVariable, err := readWaivers(WaiversVariable, variable, all, own)
	return append(inURL, inVariable...), errors.Join(urlErr, err)
}

func readWaivers(source, list string, known, suggested []string) ([]string, error) {
	names := strings.Fields(strings.ToLower(strings.ReplaceAll(list, ",", " ")))
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%s names %q, which is not a setting that can be waived; it takes %s", source, name, strings.Join(suggested, ", "))
		}
	}
	return names, nil
}
