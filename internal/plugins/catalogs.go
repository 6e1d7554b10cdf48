package plugins

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/natefinch/atomic"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/settings"
	"github.com/plunge-iac/plunge/internal/textfile"
	"github.com/plunge-iac/plunge/markers"
)

// This file caches catalogs, one for each version of a provider. A catalog says which of the provider's resource types can
// carry plunge's markers, for example as tags. A lost or damaged entry is made again.

const downloadTimeout = 2 * time.Minute

func catalogPath(where settings.Catalog, key protocol.CatalogKey) (string, error) {
	if key.Version == "" {
		return "", errors.New("the provider does not tell its version")
	}
	dir := where.CacheFolder
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(cache, "plunge", "catalogs")
	}
	name := strings.TrimSuffix(key.Package+"-"+key.Version+"-"+key.Parameters, "-")
	return filepath.Join(dir, fmt.Sprintf("%s.%d.json", url.PathEscape(name), markers.CatalogFormat)), nil
}

func keepCatalog(where settings.Catalog, key protocol.CatalogKey, catalog *markers.Catalog) error {
	path, err := catalogPath(where, key)
	if err != nil {
		return err
	}
	body, err := json.Marshal(catalog)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(body))
}

func cachedCatalog(where settings.Catalog, key protocol.CatalogKey) *markers.Catalog {
	path, err := catalogPath(where, key)
	if err != nil {
		return nil
	}
	var catalog *markers.Catalog
	if body, err := os.ReadFile(path); err != nil || json.Unmarshal(body, &catalog) != nil {
		return nil
	}
	return catalog
}

// findCatalog returns the catalog from the cache, from the user's metadata file or from a download. It returns nil if the
// host has to get it from the provider.
func findCatalog(ctx context.Context, where settings.Catalog, key protocol.CatalogKey) (*markers.Catalog, error) {
	family := markers.FamilyOf(tokens.Type(key.Package))
	if family == nil || family.Source != markers.Metadata {
		return cachedCatalog(where, key), nil
	}
	// Nothing says that the user's file is this version's, so it is not cached.
	if path := where.MetadataFile; path != "" {
		catalog, err := readMetadata(family, path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", where.MetadataVariable, err)
		}
		return catalog, nil
	}
	if catalog := cachedCatalog(where, key); catalog != nil {
		return catalog, nil
	}
	source := fmt.Sprintf(family.MetadataURL, url.PathEscape(strings.TrimPrefix(key.Version, "v")))
	catalog, err := downloadMetadata(ctx, family, source)
	if err != nil {
		return nil, fmt.Errorf("%w; fetch %s, and name the file in %s", err, source, where.MetadataVariable)
	}
	// If the catalog cannot be cached, the next run only has to download it again.
	_ = keepCatalog(where, key, catalog)
	return catalog, nil
}

func readMetadata(family *markers.Family, path string) (*markers.Catalog, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return parseMetadata(family, file)
}

func downloadMetadata(ctx context.Context, family *markers.Family, source string) (*markers.Catalog, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the download of its metadata ended with %s", response.Status)
	}
	return parseMetadata(family, response.Body)
}

func parseMetadata(family *markers.Family, source io.Reader) (*markers.Catalog, error) {
	body, err := textfile.ReadAll(source)
	if err != nil {
		return nil, err
	}
	return family.Parse(body)
}
