// Package mems3 is an S3 bucket in memory, for counting requests and for the benchmark. The rig's real
// servers would take more of the machine than what is being measured. It checks no signature.
//
// The bucket must not know what its keys mean. Only [WithoutUpkeep], which filters requests that have been answered, does.
package mems3

import (
	"bytes"
	"crypto/md5"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Kind is what a request does, and so what S3 charges for it.
type Kind string

// The kinds of request.
const (
	Read   Kind = "read"
	List   Kind = "list"
	Write  Kind = "write"
	Delete Kind = "delete"
)

// Request is one that the bucket has answered.
type Request struct {
	Kind Kind
	// Key is a listing's prefix, or "?" and the name of one of the bucket's settings.
	Key string
	// Written counts the bytes that it stored.
	Written      int
	Began, Ended time.Time
}

type object struct {
	body []byte
	etag string
}

// Bucket serves path-style requests, under any bucket's name. The zero value is empty and near.
type Bucket struct {
	mu       sync.Mutex
	delay    time.Duration
	objects  map[string]object
	parts    map[string]map[int][]byte
	requests []Request
}

// SetDelay has each request take that much longer: half on its way in, and half on its way out.
func (b *Bucket) SetDelay(delay time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.delay = delay
}

// Take returns the requests since it was last called.
func (b *Bucket) Take() (requests []Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests, b.requests = b.requests, nil
	return requests
}

// Put stores an object with no request.
func (b *Bucket) Put(key string, body []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.store(key, body)
}

// Objects returns the body of each key that begins with prefix.
func (b *Bucket) Objects(prefix string) map[string][]byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	bodies := map[string][]byte{}
	for _, key := range b.keys(prefix) {
		bodies[key] = b.objects[key].body
	}
	return bodies
}

func (b *Bucket) store(key string, body []byte) object {
	if b.objects == nil {
		b.objects = map[string]object{}
	}
	b.objects[key] = object{body, fmt.Sprintf(`"%x"`, md5.Sum(body))}
	return b.objects[key]
}

func (b *Bucket) keys(prefix string) []string {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(b.objects)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
	slices.Sort(keys)
	return keys
}

type reply struct {
	status int
	object
}

func failure(status int, code string) reply {
	return reply{status, object{body: []byte("<Error><Code>" + code + "</Code></Error>")}}
}

func document(format string, args ...any) reply {
	return reply{http.StatusOK, object{body: fmt.Appendf(nil, format, args...)}}
}

func (b *Bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	seen := Request{Began: time.Now()}
	body := make([]byte, max(r.ContentLength, 0))
	if _, err := io.ReadFull(r.Body, body); err != nil {
		return
	}
	b.mu.Lock()
	delay := b.delay
	b.mu.Unlock()
	time.Sleep(delay / 2)
	b.mu.Lock()
	answer := b.answer(r, body, &seen)
	seen.Ended = time.Now().Add(delay / 2)
	b.requests = append(b.requests, seen)
	b.mu.Unlock()
	time.Sleep(time.Until(seen.Ended))
	w.Header().Set("ETag", answer.etag)
	w.Header().Set("Content-Length", strconv.Itoa(len(answer.body)))
	w.WriteHeader(answer.status)
	_, _ = w.Write(answer.body)
}

// settings pass plunge's checks.
var settings = map[string]string{
	"versioning": "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>",
	"lifecycle": "<LifecycleConfiguration><Rule><Status>Enabled</Status><Filter/>" +
		"<NoncurrentVersionExpiration><NoncurrentDays>30</NoncurrentDays></NoncurrentVersionExpiration></Rule></LifecycleConfiguration>",
	"publicAccessBlock": "<PublicAccessBlockConfiguration><BlockPublicAcls>true</BlockPublicAcls><IgnorePublicAcls>true</IgnorePublicAcls>" +
		"<BlockPublicPolicy>true</BlockPublicPolicy><RestrictPublicBuckets>true</RestrictPublicBuckets></PublicAccessBlockConfiguration>",
}

func keyOf(path string) string {
	_, key, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return key
}

func (b *Bucket) answer(r *http.Request, body []byte, seen *Request) reply {
	key, query := keyOf(r.URL.Path), r.URL.Query()
	for name, setting := range settings {
		if query.Has(name) {
			seen.Kind, seen.Key = Read, "?"+name
			return document("%s", setting)
		}
	}
	if key == "" {
		seen.Kind, seen.Key = List, query.Get("prefix")
		return b.list(query)
	}
	seen.Key, seen.Kind = key, Write
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		seen.Kind = Read
	case http.MethodDelete:
		seen.Kind = Delete
	}
	present, exists := b.objects[key]
	switch wanted := r.Header.Get("If-Match"); {
	case !exists && (seen.Kind == Read || wanted != ""):
		return failure(http.StatusNotFound, "NoSuchKey")
	case wanted != "" && wanted != present.etag, exists && r.Header.Get("If-None-Match") == "*":
		return failure(http.StatusPreconditionFailed, "PreconditionFailed")
	case seen.Kind == Read:
		return reply{http.StatusOK, present}
	case seen.Kind == Delete:
		delete(b.objects, key)
		return reply{status: http.StatusNoContent}
	}
	seen.Written = len(body)
	return b.write(r, key, body, seen)
}

// write has the copy and the upload in parts, which stock Pulumi uses.
func (b *Bucket) write(r *http.Request, key string, body []byte, seen *Request) reply {
	source, _ := url.PathUnescape(r.Header.Get("X-Amz-Copy-Source"))
	switch query := r.URL.Query(); {
	case source != "":
		original, exists := b.objects[keyOf(source)]
		if !exists {
			return failure(http.StatusNotFound, "NoSuchKey")
		}
		b.objects[key], seen.Written = original, len(original.body)
		return document("<CopyObjectResult/>")
	case query.Has("uploads"):
		if b.parts == nil {
			b.parts = map[string]map[int][]byte{}
		}
		b.parts[key] = map[int][]byte{}
		return document("<InitiateMultipartUploadResult><UploadId>only</UploadId></InitiateMultipartUploadResult>")
	case query.Has("partNumber"):
		number, _ := strconv.Atoi(query.Get("partNumber"))
		b.parts[key][number] = body
		return reply{http.StatusOK, object{etag: `"part"`}}
	case query.Has("uploadId"):
		var whole bytes.Buffer
		for _, number := range slices.Sorted(maps.Keys(b.parts[key])) {
			whole.Write(b.parts[key][number])
		}
		delete(b.parts, key)
		b.store(key, whole.Bytes())
		return document("<CompleteMultipartUploadResult/>")
	}
	return reply{http.StatusOK, object{etag: b.store(key, body).etag}}
}

type listed struct {
	Key, ETag string
	Size      int
	// Stock Pulumi needs one.
	LastModified time.Time
}

type folder struct{ Prefix string }

type listing struct {
	XMLName               xml.Name `xml:"ListBucketResult"`
	IsTruncated           bool
	NextContinuationToken string `xml:",omitempty"`
	Contents              []listed
	CommonPrefixes        []folder
}

// pageSize is S3's.
const pageSize = 1000

func (b *Bucket) list(query url.Values) reply {
	var page listing
	prefix := query.Get("prefix")
	for _, key := range b.keys(prefix) {
		name, _, inFolder := strings.Cut(key[len(prefix):], "/")
		switch {
		case key < query.Get("continuation-token"):
		case inFolder && query.Get("delimiter") != "":
			page.CommonPrefixes = slices.Compact(append(page.CommonPrefixes, folder{prefix + name + "/"}))
		case len(page.Contents) < pageSize:
			page.Contents = append(page.Contents, listed{key, b.objects[key].etag, len(b.objects[key].body), time.Unix(0, 0).UTC()})
		case !page.IsTruncated:
			page.IsTruncated, page.NextContinuationToken = true, key
		}
	}
	body, _ := xml.Marshal(page)
	return document("%s", body)
}

// RoundTrips is the longest series of requests in which each began after the one before had ended.
func RoundTrips(requests []Request) (count int) {
	var free time.Time
	for _, request := range slices.SortedFunc(slices.Values(requests), func(a, b Request) int { return a.Ended.Compare(b.Ended) }) {
		if !request.Began.Before(free) {
			count, free = count+1, request.Ended
		}
	}
	return count
}

// URL names the bucket at a server's address, as stock Pulumi takes it.
func URL(server string) string {
	return "s3://state?endpoint=" + server + "&region=us-east-1&s3ForcePathStyle=true"
}

// WithoutUpkeep leaves out plunge's probe of the endpoint, and the renewals of its leases.
func WithoutUpkeep(requests []Request) []Request {
	leased := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(requests), func(r Request) bool {
		if r.Kind == Write && strings.Contains(r.Key, "/records/runs/") {
			defer func() { leased[r.Key] = true }()
			return leased[r.Key]
		}
		return strings.Contains(r.Key, "/records/probes/")
	})
}
