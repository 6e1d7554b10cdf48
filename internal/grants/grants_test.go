package grants

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/oidcissuer"
	"github.com/plunge-iac/plunge/internal/access"
	"github.com/plunge-iac/plunge/internal/storeurl"
)

const token = "a-token-of-a-pipeline"

var served = []storeurl.URL{storeurl.ForDirectory("/srv/dev"), storeurl.ForDirectory("/srv/prod")}

func load(t *testing.T, text string) ([]Grant, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "token"), []byte(token+"\r\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "grants.yaml"), []byte(text), 0o600))
	return Load(filepath.Join(dir, "grants.yaml"), served)
}

func TestAFileOfGrantsAsWindowsSavesIt(t *testing.T) {
	all, err := load(t, "\ufeffgrants:\r\n- name: prod\r\n  tokenFile: token\r\n  level: update\r\n  stacks: [organization/shop/prod]\r\n"+
		"  outputs: ['network/*']\r\n  stores: [plunge+file:///srv/prod/]\r\n")
	require.NoError(t, err)
	require.Equal(t, []Grant{{
		Rights: access.Rights{Identity: "prod", Level: access.Update, Stacks: access.Stacks{"shop/prod"}, Outputs: access.Stacks{"network/*"}},
		Stores: served[1:], Token: token,
	}}, all)
	require.Equal(t, []bool{false, true}, []bool{all[0].AllowsStore(served[0]), all[0].AllowsStore(served[1])})
}

func TestAGrantThatMayNotMeanWhatItSaysIsRefused(t *testing.T) {
	const start, sound = "{name: a, level: update, stacks: [shop/dev], ", "{name: a, level: update, stacks: [shop/dev], tokenFile: token}"
	oidc := func(fields string) string { return start + "oidc: {" + fields + "}}" }
	for grants, complaint := range map[string]string{
		"": "no grant", sound + ", " + sound: "another grant has that name",
		sound + ", " + strings.Replace(sound, "name: a", "name: b", 1):                "the same token",
		start + "tokenFile: token, store: []}":                                        `unknown field "store"`,
		start + "tokenFile: token, stores: []}":                                       "is empty",
		start + "tokenFile: token, stores: ['plunge+file:///other']}":                 "not one of the stores",
		start + "tokenFile: missing}":                                                 "read the token",
		start + "}":                                                                   "either",
		"{name: a, level: root, stacks: [shop/dev], tokenFile: token}":                "outputs, preview, update, admin",
		"{name: a, level: none, stacks: [shop/dev], tokenFile: token}":                "is not a level",
		"{name: a, level: update, tokenFile: token}":                                  "list its `stacks`",
		"{name: a, level: update, stacks: [dev], tokenFile: token}":                   "<project>/<stack>",
		oidc("issuer: 'http://ci.example', audience: a, claims: {sub: x}"):            "https URL",
		oidc("issuer: 'https://ci.example', claims: {sub: x}"):                        "`audience`",
		oidc("issuer: 'https://ci.example', audience: a"):                             "anyone who uses",
		oidc("issuer: 'https://ci.example', audience: a, claims: {sub: '*', aud: a}"): "anyone who uses",
		oidc("issuer: 'https://ci.example', audience: a, claims: {sub: x, ref: }"):    "has no value",
	} {
		_, err := load(t, "grants: ["+grants+"]")
		require.ErrorContains(t, err, complaint, grants)
	}
}

func TestWhichGrantATokenGets(t *testing.T) {
	issuer, unlisted := oidcissuer.Start(t, nil), oidcissuer.Start(t, nil)
	all, err := load(t, fmt.Sprintf(`
grants:
- {name: static, level: outputs, stacks: ['*/*'], tokenFile: token}
- {name: main, level: update, stacks: ['*/*'], oidc: {issuer: '%[1]s', audience: plunged, claims: {id: 123456789, ref: [main, 'release/*.x'], protected: true}}}
- {name: any, level: preview, stacks: ['*/*'], oidc: {issuer: '%[1]s', audience: plunged, claims: {id: 123456789}}}
- {name: group, level: admin, stacks: ['*/*'], oidc: {issuer: '%[1]s', audience: admin, claims: {groups: ops}}}
`, issuer.URL))
	require.NoError(t, err)
	gate := NewGate(all)
	onBranch := func(ref string) jwt.MapClaims {
		return jwt.MapClaims{"id": "123456789", "ref": ref, "protected": "true", "nested": map[string]any{"a": 1}}
	}
	unsigned, err := jwt.NewWithClaims(jwt.SigningMethodNone, jwt.MapClaims{
		"iss": issuer.URL, "aud": "plunged", "id": "123456789", "exp": time.Now().Add(time.Hour).Unix(),
	}).SignedString(jwt.UnsafeAllowNoneSignatureType)
	require.NoError(t, err)
	for name, c := range map[string]struct {
		token, identity string
		err             error
	}{
		"a static token":         {token, "static", nil},
		"the first that matches": {issuer.Token("plunged", onBranch("main")), "main (a-job)", nil},
		"a wildcard":             {issuer.Token("plunged", onBranch("release/1/2.x")), "main (a-job)", nil},
		"a dot is no wildcard":   {issuer.Token("plunged", onBranch("release/1-x")), "any (a-job)", nil},
		"only part of a claim":   {issuer.Token("plunged", onBranch("main\nx")), "any (a-job)", nil},
		"one of a list":          {issuer.Token("", jwt.MapClaims{"aud": []string{"x", "admin"}, "groups": []string{"dev", "ops"}}), "group (a-job)", nil},
		"another audience":       {issuer.Token("admin", onBranch("main")), "", ErrNoGrant},
		"a claim is missing":     {issuer.Token("plunged", nil), "", ErrNoGrant},
		"expired":                {issuer.Token("plunged", jwt.MapClaims{"id": "123456789", "exp": time.Now().Add(-time.Hour).Unix()}), "", ErrUnknown},
		"not yet valid":          {issuer.Token("plunged", jwt.MapClaims{"id": "123456789", "nbf": time.Now().Add(time.Hour).Unix()}), "", ErrUnknown},
		"another issuer":         {unlisted.Token("plunged", onBranch("main")), "", ErrUnknown},
		"another's signature":    {unlisted.Token("plunged", jwt.MapClaims{"iss": issuer.URL, "id": "123456789"}), "", ErrUnknown},
		"no signature":           {unsigned, "", ErrUnknown},
		"no token":               {"", "", ErrUnknown},
		"part of a token":        {token[1:], "", ErrUnknown},
	} {
		grant, err := gate.Admit(t.Context(), c.token)
		require.ErrorIs(t, err, c.err, name)
		require.Equal(t, c.identity, grant.Rights.Identity, name)
	}

	sound := issuer.Token("plunged", onBranch("main"))
	issuer.Close()
	_, err = gate.Admit(t.Context(), sound)
	require.NoError(t, err, "the keys are kept")
	_, err = NewGate(all).Admit(t.Context(), sound)
	require.ErrorIs(t, err, ErrIssuerDown)
}
