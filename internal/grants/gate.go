package grants

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/golang-jwt/jwt/v5"
)

// Why a token gets no grant. No error repeats the token.
var (
	// ErrUnknown is a token that is no grant's, and that no grant's issuer has signed or that has expired.
	ErrUnknown = errors.New("this needs plunged's token")
	// ErrNoGrant is a sound OIDC token whose audience or claims no grant has.
	ErrNoGrant = errors.New("no grant matches its audience and claims")
	// ErrIssuerDown says that a token cannot be checked just now.
	ErrIssuerDown = errors.New("plunged cannot reach the token's issuer")
)

const (
	issuerTimeout = 5 * time.Second
	// retryAfter is how long an issuer is left alone after it has failed to answer. Anyone can send a token that names it.
	retryAfter = time.Second
)

// Gate finds the grant for a token. It is safe for concurrent use.
type Gate struct {
	grants  []Grant
	issuers map[string]*issuer
}

// NewGate returns a gate for those grants. It asks an issuer for its keys only when a token needs them, and only one that a grant names.
func NewGate(grants []Grant) *Gate {
	gate := &Gate{grants: grants, issuers: map[string]*issuer{}}
	for _, grant := range grants {
		if grant.OIDC != nil {
			gate.issuers[grant.OIDC.Issuer] = &issuer{url: grant.OIDC.Issuer}
		}
	}
	return gate
}

// Admit returns the first grant that a token matches. For an OIDC token, its identity has the token's subject too.
func (g *Gate) Admit(ctx context.Context, token string) (Grant, error) {
	given := sha256.Sum256([]byte(token))
	for _, grant := range g.grants {
		if own := sha256.Sum256([]byte(grant.Token)); grant.Token != "" && subtle.ConstantTimeCompare(given[:], own[:]) == 1 {
			return grant, nil
		}
	}
	// What the token says of its issuer only chooses the keys that it is checked with.
	var unverified jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(token, &unverified); err != nil || g.issuers[unverified.Issuer] == nil {
		return Grant{}, ErrUnknown
	}
	verifier, err := g.issuers[unverified.Issuer].verifier()
	if err != nil {
		return Grant{}, fmt.Errorf("%w, %s", ErrIssuerDown, unverified.Issuer)
	}
	verified, err := verifier.Verify(ctx, token)
	if _, hasExpired := errors.AsType[*oidc.TokenExpiredError](err); hasExpired {
		return Grant{}, fmt.Errorf("%w; this OIDC token has expired", ErrUnknown)
	}
	var claims map[string]Values
	if err != nil || verified.Claims(&claims) != nil {
		return Grant{}, ErrUnknown
	}
	for _, grant := range g.grants {
		if grant.OIDC != nil && grant.OIDC.matches(verified.Issuer, claims) {
			grant.Rights.Identity = fmt.Sprintf("%s (%s)", grant.Rights.Identity, verified.Subject)
			return grant, nil
		}
	}
	return Grant{}, fmt.Errorf("the OIDC token of %q is sound, but %w", verified.Subject, ErrNoGrant)
}

// issuer is a CI system that signs tokens.
type issuer struct {
	url string

	mu     sync.Mutex
	found  *oidc.IDTokenVerifier
	err    error
	failed time.Time
}

// verifier returns what checks a token's signature, issuer and time. It fetches the issuer's keys again when it meets a new one.
func (i *issuer) verifier() (*oidc.IDTokenVerifier, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.found != nil || time.Since(i.failed) < retryAfter {
		return i.found, i.err
	}
	// The context is kept for later fetches of the keys, so it must not be a request's.
	provider, err := oidc.NewProvider(oidc.ClientContext(context.Background(), &http.Client{Timeout: issuerTimeout}), i.url)
	if i.err, i.failed = err, time.Now(); err == nil {
		// The audience is matched with the claims, since grants of one issuer may have different ones.
		i.found = provider.Verifier(&oidc.Config{SkipClientIDCheck: true})
	}
	return i.found, i.err
}
