package simcloud

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func cloudWith(t *testing.T, objects ...Object) Cloud {
	cloud := Cloud(t.TempDir())
	for _, object := range objects {
		require.NoError(t, cloud.Put(object))
	}
	return cloud
}

func TestTheIndexListsByTagAndRegion(t *testing.T) {
	ours := map[string]string{"team": "a"}
	index := &Index{Cloud: cloudWith(t,
		Object{Region: "east", Kind: "aws_vpc", ID: "found", Tags: ours},
		Object{Region: "west", Kind: "aws_vpc", ID: "far", Tags: ours},
		Object{Region: "east", Kind: "aws_vpc", ID: "theirs", Tags: map[string]string{"team": "b"}},
		Object{Region: "east", Kind: "aws_iam_role", ID: "not-indexed", Tags: ours},
	)}
	ask := func() *httptest.ResponseRecorder {
		request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(`{"TagFilters": [{"Key": "team", "Values": ["a"]}]}`))
		request.Header.Set("X-Amz-Target", "GetResources")
		request.Header.Set("Authorization", "Credential=test/20260101/east/tagging/aws4_request")
		reply := httptest.NewRecorder()
		index.ServeHTTP(reply, request)
		return reply
	}
	list := func() []tagged {
		var reply struct{ ResourceTagMappingList []tagged }
		require.NoError(t, json.Unmarshal(ask().Body.Bytes(), &reply))
		return reply.ResourceTagMappingList
	}
	index.Lag(1)
	assert.Empty(t, list())
	assert.Equal(t, []tagged{{"arn:aws:ec2:east:" + Account + ":vpc/found", []tag{{"team", "a"}}}}, list())
	index.Deny()
	assert.Contains(t, ask().Body.String(), "AccessDeniedException")
	assert.Equal(t, 2, index.Listings())
}

func TestTheInventoryListsByLabel(t *testing.T) {
	inventory := Inventory{cloudWith(t,
		Object{Region: "east", Kind: "google_compute_instance", ID: "found", Tags: map[string]string{"team": "a"}},
		Object{Region: "east", Kind: "google_compute_instance", ID: "theirs", Tags: map[string]string{"team": "b"}},
	)}
	search := func(project string) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		inventory.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/v1/projects/"+project+":searchAllResources?query=labels.team:a", nil))
		return reply
	}
	assert.JSONEq(t, `{"results": [{
		"name": "//compute.googleapis.com/projects/simulated/zones/east/instances/found", "project": "projects/simulated", "labels": {"team": "a"}
	}]}`, search(Project).Body.String())
	assert.Equal(t, http.StatusBadRequest, search("another").Code)
}
