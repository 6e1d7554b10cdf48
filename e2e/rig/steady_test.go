package rig

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARetryGetsTheReplyThatWasLost(t *testing.T) {
	calls := 0
	server := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls++; calls == 1 {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = fmt.Fprint(w, calls)
	})
	steady := oneAtATime()
	var replies []string
	for _, id := range []string{"a", "a", "a", "b", "", ""} {
		request, reply := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder()
		request.Header.Set("Amz-Sdk-Invocation-Id", id)
		steady(reply, request, server)
		replies = append(replies, reply.Body.String())
	}
	require.Equal(t, []string{"1", "2", "2", "3", "4", "5"}, replies)
}
