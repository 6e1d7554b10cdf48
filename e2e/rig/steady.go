package rig

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// SteadyMoto starts a mock of AWS for a real provider, and returns its URL. The provider retries a call that seems to
// have failed, and moto then refuses a create that it has carried out already. So the calls go through [oneAtATime].
func SteadyMoto(t testing.TB) string {
	t.Helper()
	proxy := NewProxy(t, Moto(t))
	proxy.Set(oneAtATime())
	return proxy.URL
}

// oneAtATime keeps calls apart, since moto's threads share its objects without a lock. It answers a retry of a call that
// has succeeded with the first reply, which the client must have lost.
func oneAtATime() Fault {
	var mu sync.Mutex
	succeeded := map[string]*httptest.ResponseRecorder{}
	replyTo := func(r *http.Request, pass http.Handler) *httptest.ResponseRecorder {
		mu.Lock()
		defer mu.Unlock()
		// The AWS SDK gives every attempt at one call the same ID.
		call := r.Header.Get("Amz-Sdk-Invocation-Id")
		if reply := succeeded[call]; reply != nil {
			return reply
		}
		reply := httptest.NewRecorder()
		if pass.ServeHTTP(reply, r); call != "" && reply.Code < http.StatusMultipleChoices {
			succeeded[call] = reply
		}
		return reply
	}
	return func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		// The client may hang up, but the call goes on, so that its reply is there for the retry.
		reply := replyTo(r.WithContext(context.WithoutCancel(r.Context())), pass)
		maps.Copy(w.Header(), reply.Header().Clone())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes())
	}
}
