package aws

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	tagging "github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi"
	"github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi/types"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/survey"
)

// largeAccount is the tagging API of an account with 50,000 tagged objects, of which each thousandth is the stack's. It is the worst case that the
// service's documentation allows: a page covers at most 100 objects before the filter is applied, and more than 15 calls a second are throttled.
type largeAccount struct {
	t       *testing.T
	latency time.Duration
	quota   *rate.Limiter
	// throttlesEvery throttles one call in that many besides, as when other jobs share the quota.
	throttlesEvery, calls int
}

func (a *largeAccount) Do(r *http.Request) (*http.Response, error) {
	time.Sleep(a.latency)
	var search tagging.GetResourcesInput
	require.NoError(a.t, json.NewDecoder(r.Body).Decode(&search))
	w := httptest.NewRecorder()
	if a.calls++; !a.quota.Allow() || a.calls%a.throttlesEvery == 0 {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"__type":"ThrottledException","Message":"Rate exceeded"}`)
		return w.Result(), nil
	}
	first, _ := strconv.Atoi(sdk.ToString(search.PaginationToken))
	page, end := tagging.GetResourcesOutput{PaginationToken: new("")}, first+min(100, int(sdk.ToInt32(search.ResourcesPerPage)))
	for i := first; i < end; i++ {
		if i%1000 == 999 {
			page.ResourceTagMappingList = append(page.ResourceTagMappingList,
				types.ResourceTagMapping{ResourceARN: new(fmt.Sprint("arn:aws:sns:eu-west-1:1:", i)), Tags: []types.Tag{{Key: new("plunge-stack"), Value: new(stack)}}})
		}
	}
	if end < 50_000 {
		page.PaginationToken = new(strconv.Itoa(end))
	}
	require.NoError(a.t, json.NewEncoder(w).Encode(page))
	return w.Result(), nil
}

// The clock is simulated, so the result does not depend on the machine.
func TestListsALargeAccountWithinTheTimeLimit(t *testing.T) {
	for latency, isComplete := range map[time.Duration]bool{time.Millisecond: true, 80 * time.Millisecond: true, 200 * time.Millisecond: false} {
		synctest.Test(t, func(t *testing.T) {
			account := &largeAccount{t: t, latency: latency, quota: rate.NewLimiter(15, 15), throttlesEvery: 100}
			config := sdk.Config{Region: "eu-west-1", HTTPClient: account, Credentials: sdk.AnonymousCredentials{}, Retryer: settings{}.newRetryer}
			listing := survey.Run(t.Context(), listers.Request{Stack: stack}, func(ctx context.Context, found *survey.Survey, _ settings) error {
				return lister{config: config, stack: stack, found: found}.listByTag(ctx, "eu-west-1")
			})
			if isComplete {
				require.Empty(t, listing.Gaps, latency)
				require.Len(t, listing.Objects, 50)
			} else {
				require.Equal(t, []listers.Gap{{Why: "the listing ran out of time"}}, listing.Gaps)
				require.NotEmpty(t, listing.Objects, "what was found by then still counts")
			}
			time.Sleep(time.Minute)
		})
	}
}
