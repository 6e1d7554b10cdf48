// Package gcs is the store behind plunge+gs://, on Google Cloud Storage. It finds the credentials, makes one try at
// each request, and judges the bucket's settings. It leaves retries and paging to package remote, and must not know
// what is inside an object.
//
// A store is everything under one URL's prefix: the files of Pulumi's DIY backend, and plunge's own objects, which are
// called records. A [stores.Version] is an object's generation. Each upload sends ifGenerationMatch, which is zero for
// a create.
package gcs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"

	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores"
)

const pageSize = 1000

// service is the [remote.Service] for one bucket.
type service struct {
	bucket *storage.BucketHandle
	// client and api, the base URL of the JSON API, are for readBucket, which does not go through the SDK.
	client *http.Client
	api    string
}

func versionOf(generation int64) stores.Version {
	return stores.Version(strconv.FormatInt(generation, 10))
}

// objectAt returns the object's handle, with the condition that it is at the version seen. If seen is not a
// generation, no object can be at that version, so the error is [stores.ErrConflict].
func (s service) objectAt(key string, seen stores.Version) (*storage.ObjectHandle, error) {
	generation, err := strconv.ParseInt(string(seen), 10, 64)
	if err != nil || generation == 0 {
		return nil, stores.ErrConflict
	}
	return s.bucket.Object(key).If(storage.Conditions{GenerationMatch: generation}), nil
}

func (s service) Get(ctx context.Context, key string) (stores.Object, error) {
	reader, err := s.bucket.Object(key).NewReader(ctx)
	if err != nil {
		return stores.Object{}, s.classifyForKey(ctx, key, err, stores.ErrNotFound)
	}
	body, err := remote.ReadBody(reader)
	return stores.Object{Body: body, Version: versionOf(reader.Attrs.Generation)}, err
}

func (s service) Put(ctx context.Context, key string, body []byte, seen stores.Version) (_ stores.Version, err error) {
	object := s.bucket.Object(key).If(storage.Conditions{DoesNotExist: true})
	if seen != "" {
		if object, err = s.objectAt(key, seen); err != nil {
			return "", err
		}
	}
	writer := object.NewWriter(ctx)
	// This uploads in one request, and saves a buffer of 16 MiB for each record.
	writer.ChunkSize = 0
	_, err = writer.Write(body)
	if err = cmp.Or(writer.Close(), err); err != nil {
		return "", s.classifyForKey(ctx, key, err, stores.ErrConflict)
	}
	return versionOf(writer.Attrs().Generation), nil
}

func (s service) Delete(ctx context.Context, key string, seen stores.Version) (err error) {
	object := s.bucket.Object(key)
	if seen != "" {
		if object, err = s.objectAt(key, seen); err != nil {
			return err
		}
	}
	if err := object.Delete(ctx); err != nil {
		return s.classifyForKey(ctx, key, err, stores.ErrConflict)
	}
	return nil
}

func (s service) Page(ctx context.Context, prefix, token string) (remote.Page, error) {
	return s.page(ctx, &storage.Query{Prefix: prefix}, token)
}

func (s service) page(ctx context.Context, query *storage.Query, token string) (remote.Page, error) {
	objects, next, err := s.listObjects(ctx, query, token)
	page := remote.Page{Next: next}
	for _, object := range objects {
		page.Entries = append(page.Entries, remote.Listed{
			Entry: stores.Entry{Key: object.Name, Version: versionOf(object.Generation)}, Size: object.Size,
		})
	}
	return page, err
}

// listObjects fetches one page of a listing. It asks for each object's name, generation and size, and for the attributes in more.
func (s service) listObjects(ctx context.Context, query *storage.Query, token string, more ...string) (objects []*storage.ObjectAttrs, next string, err error) {
	if err := query.SetAttrSelection(append([]string{"Name", "Generation", "Size"}, more...)); err != nil {
		return nil, "", err
	}
	if next, err = iterator.NewPager(s.bucket.Objects(ctx, query), pageSize, token).NextPage(&objects); err != nil {
		return nil, "", s.classify(err)
	}
	return objects, next, nil
}

// classifyForKey classifies the error of a request for one key, and returns absent if the key does not exist. The
// service gives the same answer for a missing bucket, so it makes a listing to tell the two apart.
func (s service) classifyForKey(ctx context.Context, key string, err, absent error) error {
	if err = s.classify(err); !errors.Is(err, remote.ErrNoBucket) {
		return err
	}
	_, err = s.Page(ctx, key, "")
	return cmp.Or(err, absent)
}

// isPolicyRefusal reports whether an organization policy has refused the request. That has the same status, 412, as a
// failed condition.
func isPolicyRefusal(item googleapi.ErrorItem) bool {
	return item.Reason == "orgPolicyConstraintFailed"
}

// classify turns the SDK's error into one of package remote or package stores. It takes every "not found" for a missing
// bucket, so a request for one key must use classifyForKey.
func (s service) classify(err error) error {
	answer, answered := errors.AsType[*googleapi.Error](err)
	switch {
	case errors.Is(err, storage.ErrObjectNotExist), errors.Is(err, storage.ErrBucketNotExist), answered && answer.Code == http.StatusNotFound:
		return fmt.Errorf("%w: there is no bucket %s", remote.ErrNoBucket, s.bucket.BucketName())
	case !answered:
		return remote.Unanswered(err)
	case answer.Code == http.StatusPreconditionFailed && !slices.ContainsFunc(answer.Errors, isPolicyRefusal):
		return stores.ErrConflict
	case answer.Code == http.StatusConflict:
		return fmt.Errorf("%w: %s", remote.ErrBusy, answer.Message)
	}
	return remote.Classify(answer.Code, cmp.Or(answer.Message, http.StatusText(answer.Code)))
}
