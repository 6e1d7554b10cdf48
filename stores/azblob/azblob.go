// Package azblob is the store behind plunge+azblob://, on Azure Blob Storage. It finds the credentials, makes one try
// at each request, and checks the storage account's settings. It leaves retries and paging to package remote, and must
// not know what the blobs contain.
//
// A create sends If-None-Match: *, and an update or a delete sends If-Match with the ETag that was read.
package azblob

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/plunge-iac/plunge/internal/past"
	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores"
)

// service is the [remote.Service] for one container. name is the container's name.
type service struct {
	client     *container.Client
	name       string
	management management
}

// versionOf returns an ETag without its quotes, since a response header has them and a listing does not.
func versionOf(etag *azcore.ETag) stores.Version {
	return stores.Version(strings.Trim(string(valueOf(etag)), `"`))
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		return *pointer
	}
	return value
}

func ifMatch(seen stores.Version) *blob.AccessConditions {
	return &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(`"` + seen + `"`))}}
}

func (s service) Get(ctx context.Context, key string) (stores.Object, error) {
	response, err := s.client.NewBlobClient(key).DownloadStream(ctx, nil)
	if bloberror.HasCode(err, bloberror.BlobNotFound) {
		return stores.Object{}, stores.ErrNotFound
	}
	if err != nil {
		return stores.Object{}, s.classify(err)
	}
	body, err := remote.ReadBody(response.Body)
	return stores.Object{Body: body, Version: versionOf(response.ETag)}, err
}

func (s service) Put(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	conditions, origin := ifMatch(seen), past.Replaced
	if seen == "" {
		origin = past.Created
		conditions.ModifiedAccessConditions = &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}
	}
	response, err := s.client.NewBlockBlobClient(key).Upload(ctx, streaming.NopCloser(bytes.NewReader(body)), &blockblob.UploadOptions{
		AccessConditions: conditions, HTTPHeaders: &blob.HTTPHeaders{BlobContentType: new(http.DetectContentType(body))},
		Metadata: map[string]*string{originKey: new(string(origin))},
	})
	if err != nil {
		return "", s.classify(err)
	}
	return versionOf(response.ETag), nil
}

func (s service) Delete(ctx context.Context, key string, seen stores.Version) error {
	var options blob.DeleteOptions
	if seen != "" {
		options.AccessConditions = ifMatch(seen)
	}
	_, err := s.client.NewBlobClient(key).Delete(ctx, &options)
	return s.classify(err)
}

func (s service) Page(ctx context.Context, prefix, token string) (remote.Page, error) {
	items, next, err := s.list(ctx, prefix, token, container.ListBlobsInclude{Metadata: true})
	page := remote.Page{Next: next}
	for _, item := range items {
		properties := valueOf(item.Properties)
		page.Entries = append(page.Entries, remote.Listed{
			Entry: stores.Entry{Key: valueOf(item.Name), Version: versionOf(properties.ETag)}, Size: valueOf(properties.ContentLength),
		})
	}
	return page, err
}

// list returns one page of blobs, without folders. include must ask for metadata, since that is what marks a folder.
func (s service) list(ctx context.Context, prefix, token string, include container.ListBlobsInclude) (_ []*container.BlobItem, next string, _ error) {
	options := &container.ListBlobsFlatOptions{Prefix: &prefix, Include: include}
	if token != "" {
		options.Marker = &token
	}
	response, err := s.client.NewListBlobsFlatPager(options).NextPage(ctx)
	if err != nil {
		return nil, "", s.classify(err)
	}
	if response.Segment == nil {
		return nil, "", fmt.Errorf("%w: its answer is not a listing", remote.ErrUnavailable)
	}
	// An account with a hierarchical namespace lists its folders too.
	isFolder := func(item *container.BlobItem) bool { return valueOf(item.Metadata["hdi_isfolder"]) == "true" }
	return slices.DeleteFunc(response.Segment.BlobItems, isFolder), valueOf(response.NextMarker), nil
}

// classify turns the error of a request to the container into one of package stores or remote. A missing blob counts as
// a conflict, which is right for a write or a delete, so a read must check for that first.
func (s service) classify(err error) error {
	switch {
	case bloberror.HasCode(err, bloberror.ConditionNotMet, bloberror.BlobAlreadyExists, bloberror.BlobNotFound):
		return stores.ErrConflict
	case bloberror.HasCode(err, bloberror.ContainerNotFound, bloberror.ContainerBeingDeleted):
		return fmt.Errorf("%w: there is no container %s", remote.ErrNoBucket, s.name)
	}
	return classify(err)
}

// classify turns any error of the Azure SDK into one of package remote, by its HTTP status if there was a response.
func classify(err error) error {
	if answer, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return remote.Classify(answer.StatusCode, cmp.Or(answer.ErrorCode, http.StatusText(answer.StatusCode)))
	}
	return remote.Unanswered(err)
}
