// Package oidcissuer stands in, on loopback, for a CI system that signs OIDC tokens for its jobs. It must not know plunge.
package oidcissuer

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"
)

// RequestToken is what a job has to present to be given a token, as GitHub's ACTIONS_ID_TOKEN_REQUEST_TOKEN is.
const RequestToken = "the-runners-request-token"

// Issuer is a running issuer.
type Issuer struct {
	*httptest.Server
	t   *testing.T
	key *rsa.PrivateKey
}

// Start starts an issuer that lasts as long as the test. Its path /token answers as GitHub Actions does, with a token that has jobClaims.
func Start(t *testing.T, jobClaims jwt.MapClaims) *Issuer {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	mux := http.NewServeMux()
	issuer := &Issuer{Server: httptest.NewServer(mux), t: t, key: key}
	t.Cleanup(issuer.Close)
	mux.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": issuer.URL, "jwks_uri": issuer.URL + "/keys"})
	})
	mux.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: &key.PublicKey, Algorithm: "RS256", Use: "sig"}}})
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+RequestToken {
			http.Error(w, "no", http.StatusUnauthorized)
			return
		}
		_ = json.NewEncoder(w).Encode(map[string]string{"value": issuer.Token(r.URL.Query().Get("audience"), jobClaims)})
	})
	return issuer
}

// Token signs a token that is good for five minutes. claims may replace any of the usual ones.
func (i *Issuer) Token(audience string, claims jwt.MapClaims) string {
	all := jwt.MapClaims{"iss": i.URL, "aud": audience, "sub": "a-job", "exp": time.Now().Add(5 * time.Minute).Unix()}
	maps.Copy(all, claims)
	token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, all).SignedString(i.key)
	require.NoError(i.t, err)
	return token
}
