// Package kubernetes is the store behind plunge+k8s://. It keeps each key's value in a Secret of its own, all in one
// namespace. The values are records, the documents in which plunge keeps each resource's state, and this package must
// not know what is in them. It leaves retries, and the loop over a listing's pages, to package remote.
//
// A key's version is its Secret's resourceVersion. A create fails if the Secret exists. An update, or a delete that is
// given a version, fails if the Secret has changed since that version.
package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/plunge-iac/plunge/internal/remote"
	"github.com/plunge-iac/plunge/stores"
)

const (
	pageSize = "500"
	// onlyMetadata leaves the Secrets' data out of a listing.
	onlyMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// service is the [remote.Service] for one namespace. estate is the value of [estateLabel] on the Secrets it writes.
type service struct {
	client            *rest.RESTClient
	namespace, estate string
}

func (s service) secrets(request *rest.Request) *rest.Request {
	return request.Namespace(s.namespace).Resource("secrets")
}

// send sends body as JSON and decodes the response into reply, with client-go's retries off. Either may be nil.
func send(ctx context.Context, request *rest.Request, body, reply any) error {
	if body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return err
		}
		request.Body(encoded).SetHeader("Content-Type", "application/json")
	}
	result := request.MaxRetries(0).Do(ctx)
	if err := result.Error(); err != nil || reply == nil {
		return err
	}
	answer, _ := result.Raw()
	return json.Unmarshal(answer, reply)
}

func (s service) Get(ctx context.Context, key string) (stores.Object, error) {
	var found secret
	err := send(ctx, s.secrets(s.client.Get()).Name(nameOf(key)), nil, &found)
	if apierrors.IsNotFound(err) {
		return stores.Object{}, cmp.Or(s.checkNamespace(ctx), stores.ErrNotFound)
	}
	if err != nil {
		return stores.Object{}, classify(err)
	}
	body, err := found.body()
	return stores.Object{Body: body, Version: stores.Version(found.Metadata.ResourceVersion)}, err
}

func (s service) Put(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	next, err := newSecret(key, s.estate, body, seen)
	if err != nil {
		return "", err
	}
	request := s.secrets(s.client.Post())
	if seen != "" {
		request = s.secrets(s.client.Put()).Name(next.Metadata.Name)
	}
	var written struct{ Metadata metav1.ObjectMeta }
	err = send(ctx, request, next, &written)
	return stores.Version(written.Metadata.ResourceVersion), s.classifyWrite(ctx, err)
}

func (s service) Delete(ctx context.Context, key string, seen stores.Version) error {
	options := metav1.DeleteOptions{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"}}
	if seen != "" {
		options.Preconditions = &metav1.Preconditions{ResourceVersion: new(string(seen))}
	}
	return s.classifyWrite(ctx, send(ctx, s.secrets(s.client.Delete()).Name(nameOf(key)), options, nil))
}

// Page lists one page of the keys that begin with prefix. The cluster selects the Secrets of the prefix's folder by
// label, and the rest of the prefix is matched here.
func (s service) Page(ctx context.Context, prefix, token string) (page remote.Page, err error) {
	label, value := folderOf(prefix)
	request := s.secrets(s.client.Get()).SetHeader("Accept", onlyMetadata).Param("labelSelector", label+"="+value).Param("limit", pageSize)
	if token != "" {
		request.Param("continue", token)
	}
	var list metav1.PartialObjectMetadataList
	if err := send(ctx, request, nil, &list); apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		return page, remote.ErrStaleToken
	} else if err != nil {
		return page, classify(err)
	}
	if len(list.Items) == 0 && token == "" {
		err = s.checkNamespace(ctx)
	}
	for _, item := range list.Items {
		key := item.Annotations[keyAnnotation]
		if item.Name != nameOf(key) {
			// Skipping this Secret could lose a record.
			return page, fmt.Errorf("the Secret %s has a record's labels, and its annotation %s does not fit its name; restore it, or delete it if it is a copy",
				item.Name, keyAnnotation)
		}
		if strings.HasPrefix(key, prefix) {
			page.Entries = append(page.Entries, remote.Listed{Entry: stores.Entry{Key: key, Version: stores.Version(item.ResourceVersion)}})
		}
	}
	page.Next = list.Continue
	return page, err
}

// checkNamespace returns an error if the namespace is missing, so that it is not taken for an empty store. If the
// credentials may not read namespaces, it assumes that this one exists, since their role binding is usually inside it.
func (s service) checkNamespace(ctx context.Context) error {
	err := send(ctx, s.client.Get().Resource("namespaces").Name(s.namespace), nil, nil)
	switch {
	case apierrors.IsNotFound(err):
		return s.noNamespace()
	case apierrors.IsForbidden(err):
		return nil
	}
	return classify(err)
}

func (s service) noNamespace() error {
	return fmt.Errorf("%w: there is no namespace %s", remote.ErrNoBucket, s.namespace)
}

// kindIn returns the kind of object that an error is about, which need not be the one that was asked for.
func kindIn(err error) string {
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok && answer.ErrStatus.Details != nil {
		return answer.ErrStatus.Details.Kind
	}
	return ""
}

// classifyWrite is [classify] for a create, an update or a delete. A Secret that has changed, already exists or is gone
// is not as the caller last saw it, so each of these is [stores.ErrConflict].
func (s service) classifyWrite(ctx context.Context, err error) error {
	switch {
	case apierrors.IsNotFound(err) && kindIn(err) == "namespaces":
		return s.noNamespace()
	case apierrors.IsNotFound(err):
		return cmp.Or(s.checkNamespace(ctx), stores.ErrConflict)
	case apierrors.IsConflict(err) && kindIn(err) == "resourcequotas":
		// Two writes have raced to update the namespace's quota of Secrets. The record itself has no conflict.
		return fmt.Errorf("%w: %w", remote.ErrBusy, err)
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return stores.ErrConflict
	}
	return classify(err)
}

// classify turns client-go's error into one of package remote's, which tell it whether to try again. It returns nil for
// nil.
func classify(err error) error {
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return remote.Classify(int(answer.ErrStatus.Code), answer.ErrStatus.Message)
	}
	return remote.Unanswered(err)
}
