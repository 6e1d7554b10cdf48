package gcp

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/api/cloudasset/v1"
)

// The inventory gives at most 500 objects a page, and allows a project 400 searches a minute. Here all 50,000 objects are the stack's.
func TestALargeProjectTakesFewRequests(t *testing.T) {
	var requests atomic.Int64
	inventory := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1)%40 == 0 {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		first, _ := strconv.Atoi(r.FormValue("pageToken"))
		size, _ := strconv.Atoi(r.FormValue("pageSize"))
		var page cloudasset.SearchAllResourcesResponse
		for i := range min(size, 500) {
			page.Results = append(page.Results, &cloudasset.ResourceSearchResult{Name: fmt.Sprint(secret, first+i), Labels: ours})
		}
		if end := first + len(page.Results); end < 50_000 {
			page.NextPageToken = strconv.Itoa(end)
		}
		assert.NoError(t, json.NewEncoder(w).Encode(page))
	}))
	defer inventory.Close()
	listing := newFake(t).list(config{"cloudAssetCustomEndpoint": inventory.URL + "/v1/"})
	assert.Empty(t, listing.Gaps)
	assert.Len(t, listing.Objects, 50_000)
	assert.Less(t, requests.Load(), int64(400))
}
