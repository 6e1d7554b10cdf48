package mems3

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// send makes a request of the bucket named state. header has names and values in turn.
func send(b *Bucket, method, path, body string, header ...string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(method, "/state"+path, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	b.ServeHTTP(reply, request)
	return reply
}

func TestAWriteKeepsToItsCondition(t *testing.T) {
	b := &Bucket{}
	assert.Equal(t, http.StatusNotFound, send(b, http.MethodGet, "/a", "").Code)
	assert.Equal(t, http.StatusNotFound, send(b, http.MethodPut, "/a", "early", "If-Match", `"any"`).Code)
	first := send(b, http.MethodPut, "/a", "first", "If-None-Match", "*").Header().Get("ETag")
	assert.Equal(t, http.StatusPreconditionFailed, send(b, http.MethodPut, "/a", "again", "If-None-Match", "*").Code)
	second := send(b, http.MethodPut, "/a", "second", "If-Match", first).Header().Get("ETag")
	assert.Equal(t, http.StatusPreconditionFailed, send(b, http.MethodPut, "/a", "stale", "If-Match", first).Code)
	assert.Equal(t, http.StatusPreconditionFailed, send(b, http.MethodDelete, "/a", "", "If-Match", first).Code)
	assert.Equal(t, "second", send(b, http.MethodGet, "/a", "").Body.String())
	assert.Equal(t, http.StatusNoContent, send(b, http.MethodDelete, "/a", "", "If-Match", second).Code)
	assert.Empty(t, b.Objects(""))
}

func TestACopyAndAnUploadInParts(t *testing.T) {
	b := &Bucket{}
	send(b, http.MethodPost, "/whole?uploads", "")
	send(b, http.MethodPut, "/whole?uploadId=only&partNumber=2", "two")
	send(b, http.MethodPut, "/whole?uploadId=only&partNumber=1", "one ")
	send(b, http.MethodPost, "/whole?uploadId=only", "")
	send(b, http.MethodPut, "/copy", "", "X-Amz-Copy-Source", "state%2Fwhole")
	assert.Equal(t, map[string][]byte{"whole": []byte("one two"), "copy": []byte("one two")}, b.Objects(""))
}

func TestAListingHasPagesAndFolders(t *testing.T) {
	b := &Bucket{}
	for i := range pageSize + 1 {
		b.Put(fmt.Sprintf("top/many/%04d", i), nil)
	}
	b.Put("top/one", nil)
	list := func(query string) (page listing) {
		require.NoError(t, xml.Unmarshal(send(b, http.MethodGet, "?"+query, "").Body.Bytes(), &page))
		return page
	}
	first := list("prefix=top/many/")
	require.Len(t, first.Contents, pageSize)
	require.True(t, first.IsTruncated)
	last := list("prefix=top/many/&continuation-token=" + url.QueryEscape(first.NextContinuationToken))
	require.Len(t, last.Contents, 1)
	assert.Equal(t, "top/many/1000", last.Contents[0].Key)
	assert.False(t, last.IsTruncated)

	top := list("prefix=top/&delimiter=/")
	assert.Equal(t, []folder{{"top/many/"}}, top.CommonPrefixes)
	assert.Len(t, top.Contents, 1)
}

func TestEachRequestIsCountedOnce(t *testing.T) {
	b := &Bucket{}
	send(b, http.MethodPut, "/a", "body")
	send(b, http.MethodHead, "/a", "")
	send(b, http.MethodGet, "?prefix=a", "")
	send(b, http.MethodGet, "?versioning", "")
	send(b, http.MethodDelete, "/a", "")
	var got []string
	for _, r := range b.Take() {
		got = append(got, fmt.Sprintf("%s %s %d", r.Kind, r.Key, r.Written))
	}
	assert.Equal(t, []string{"write a 4", "read a 0", "list a 0", "read ?versioning 0", "delete a 0"}, got)
	assert.Empty(t, b.Take())
}

func TestRoundTrips(t *testing.T) {
	during := func(began, ended int64) Request {
		return Request{Began: time.Unix(began, 0), Ended: time.Unix(ended, 0)}
	}
	assert.Zero(t, RoundTrips(nil))
	assert.Equal(t, 1, RoundTrips([]Request{during(0, 2), during(1, 3)}), "requests that overlap")
	assert.Equal(t, 3, RoundTrips([]Request{during(0, 9), during(4, 5), during(0, 2), during(2, 3)}), "a series beside a slow request")
}

func TestWithoutUpkeepKeepsALeasesFirstWriteAndItsEnd(t *testing.T) {
	lease, end := Request{Kind: Write, Key: ".pulumi/records/runs/1"}, Request{Kind: Delete, Key: ".pulumi/records/runs/1"}
	probe, record := Request{Kind: Write, Key: ".pulumi/records/probes/1"}, Request{Kind: Write, Key: ".pulumi/records/stacks/a"}
	assert.Equal(t, []Request{lease, record, record, end}, WithoutUpkeep([]Request{probe, lease, record, lease, record, end}))
}
