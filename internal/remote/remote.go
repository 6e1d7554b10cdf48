// Package remote turns a service that answers one request at a time into a store. It has all that the
// stores behind a network share: retries, paging, lost replies, the proof that an endpoint enforces
// conditions, and the verdict on a bucket's settings.
package remote

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/plunge-iac/plunge/stores"
)

// Service is a plain store. Each call is one try, and its errors have been through [Classify].
type Service interface {
	Get(ctx context.Context, key string) (stores.Object, error)
	// Put writes only if key is at seen. An empty seen stands for a key that holds nothing.
	Put(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error)
	// Delete removes key only if it is at seen. With an empty seen there is no condition.
	Delete(ctx context.Context, key string, seen stores.Version) error
	// Page lists some of the keys that begin with prefix, in any order. The first page's token is empty.
	Page(ctx context.Context, prefix, token string) (Page, error)
}

// Page is part of a listing. It may be empty and still have a next.
type Page struct {
	Entries []Listed
	Next    string
}

// Listed is a key in a page. Size is zero where the service does not give one.
type Listed struct {
	stores.Entry
	Size int64
}

// Driver is one kind of store.
type Driver struct {
	// Keys are the query keys that its URL takes, and Settings the names of its bucket checks.
	Keys, Settings []string
	// Place returns those values of a query which tell two buckets of one name apart.
	Place func(query url.Values) []string
	// Open finds the credentials, and asks nothing of the store.
	Open func(ctx context.Context, address Address) (*Bucket, error)
}

// Address is what a store's URL says.
type Address struct {
	Bucket string
	Query  url.Values
	// Root begins every key of the store, and Records those of its records.
	Root, Records string
}

// Switches reads the query keys that take true or false.
func (a Address) Switches(keys ...string) (map[string]bool, error) {
	on := map[string]bool{}
	for _, key := range keys {
		if text := a.Query.Get(key); text != "" {
			var err error
			if on[key], err = strconv.ParseBool(text); err != nil {
				return nil, fmt.Errorf("the query key %s is %q; set it to true or false", key, text)
			}
		}
	}
	return on, nil
}

// Bucket is an opened service.
type Bucket struct {
	Service Service
	// Location tells two buckets of one name apart. It is the same however the place is spelled, whether in
	// the URL or in the environment, and it holds no credentials. It is empty where the name is enough.
	// A store's permanent ID is derived from it, so its spelling must never change.
	Location string
	// Credentials says where they came from, for a person.
	Credentials string
	// Custom is set for an endpoint that is not the cloud's own, and so has to prove its conditions.
	Custom bool
	// Traced is set for a service whose versions do not say when a key was removed. A tombstone says it for them.
	Traced bool
	// Respell, if set, has the service send versions in their other spelling from now on.
	Respell func()
	// Fits, if set, reports whether the service can hold a body.
	Fits        func(body []byte) bool
	Inspections []Inspection
}

// Connections is how many connections a client should keep open, for requests that go out together.
const Connections = 256

// Transport is the default one with room for that many.
func Transport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = Connections
	// Over HTTP/2 every try shares one connection. If that dies in silence, only a ping gets them another.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second}
	return transport
}
