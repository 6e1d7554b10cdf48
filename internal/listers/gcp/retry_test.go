package gcp

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"google.golang.org/api/googleapi"
)

func TestOnlyATemporaryFailureIsRetried(t *testing.T) {
	for failure, want := range map[error]int{
		nil:                         1,
		errors.New("no route"):      1,
		&googleapi.Error{Code: 403}: 1,
		&googleapi.Error{Code: 429}: attempts,
		&googleapi.Error{Code: 503}: attempts,
		&googleapi.Error{Code: 403, Errors: []googleapi.ErrorItem{{Reason: "rateLimitExceeded"}}}: attempts,
	} {
		synctest.Test(t, func(t *testing.T) {
			calls := 0
			_, err := retry(t.Context(), func(...googleapi.CallOption) (string, error) {
				calls++
				return "", failure
			})
			require.ErrorIs(t, err, failure)
			require.Equal(t, want, calls, "%v", failure)
		})
	}
}
