// Package remote turns a [Service], which makes one try at each request, into a [stores.Store]. It has what all the
// stores behind a network share: retries, paging, lost replies, the check that an endpoint enforces conditional writes,
// and the checks of a bucket's settings.
//
// A store holds records, which are plunge's own objects (mostly one for each resource of a stack), and the files of
// Pulumi's DIY backend. To get one, a caller opens a [Bucket] with a [Driver] and passes it to [New].
//
// It must not know of any one cloud's SDK, or what is inside a record.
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

// Service sends requests to one storage service, such as S3. Each call makes one try, and the [Store] does the retrying.
// Its errors wrap an error of this package or of package stores: see [Classify].
type Service interface {
	Get(ctx context.Context, key string) (stores.Object, error)
	// Put writes only if the key's present version is seen. With an empty seen, it writes only if the key does not exist.
	Put(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error)
	// Delete removes the key only if its present version is seen. With an empty seen there is no condition.
	Delete(ctx context.Context, key string, seen stores.Version) error
	// Page lists some of the keys that begin with prefix, in any order. The first page's token is empty.
	Page(ctx context.Context, prefix, token string) (Page, error)
}

// Page is one page of a listing. It may be empty and still have a Next token.
type Page struct {
	Entries []Listed
	Next    string
}

// Listed is a key in a page. Size is zero where the service does not give one.
type Listed struct {
	stores.Entry
	Size int64
}

// Driver describes one kind of store, such as S3, and opens it.
type Driver struct {
	// QueryKeys are the query keys that its URL takes. Settings names the bucket settings that it checks, which are also the
	// names by which a user waives them.
	QueryKeys, Settings []string
	// Place returns those values of a URL's query that tell two buckets of the same name apart, such as the endpoint.
	// They let two URLs be compared without opening either store. [Bucket.Location] is known only after Open.
	Place func(query url.Values) []string
	// Open finds the credentials and makes a client. It sends no request to the store.
	Open func(ctx context.Context, address Address) (*Bucket, error)
}

// Address is what a store's URL says.
type Address struct {
	Bucket string
	Query  url.Values
	// Root is the prefix of all the store's keys in the bucket. Records is the prefix of its records' keys, and begins
	// with Root.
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

// Bucket is a service that a [Driver] has opened, with what is known about it.
type Bucket struct {
	Service Service
	// Location tells two buckets of one name apart. It is the same however the place is spelled, whether in
	// the URL or in the environment, and it holds no credentials. It is empty where the name is enough.
	// A store's permanent ID is derived from it, so its spelling must never change.
	Location string
	// Credentials says where the credentials came from, in words for the user.
	Credentials string
	// Custom is set for an endpoint that is not the cloud's own. It has to pass [Store.Prove] before anything is
	// written.
	Custom bool
	// NeedsTombstones is set for a service that does not record when a key was deleted. A tombstone is then written before each
	// delete of a record, to leave a version with that time. `stack export --at` needs it to tell whether the record
	// existed at a given moment.
	NeedsTombstones bool
	// Respell, if set, switches the service to another way of sending versions, such as ETags without quotes.
	// [Store.Prove] tries that if an update at the right version is turned down.
	Respell func()
	// Fits, if set, reports whether a body is small enough for the service, as Kubernetes limits an object's size. The
	// [Store] does not call it; it is for the code that writes records.
	Fits func(body []byte) bool
	// Create, if set, makes the bucket. The [Store] does not call it; it is for a user who has asked for a missing one to be made.
	Create func(context.Context) error
	// Inspections are the checks of the bucket's settings that [Store.Inspect] runs.
	Inspections []Inspection
}

// Connections is how many connections a client should keep open, for requests that go out together.
const Connections = 256

// Transport returns Go's default HTTP transport, set to keep [Connections] connections open.
func Transport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = Connections
	// Over HTTP/2 all requests share one connection. If that dies without being closed, only a failed ping makes the
	// client open another.
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second}
	return transport
}
