package grants

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/link"
)

// OIDC says which of a CI system's OIDC tokens a grant is for.
type OIDC struct {
	Issuer   string `json:"issuer"`
	Audience string `json:"audience"`
	// Claims has what each of these claims must be. A token has to match them all.
	Claims map[string]Values `json:"claims"`
}

// Values are the texts that a claim may have, in which * stands for any characters; or those that it has in a token. In JSON they
// are a text, a number, a boolean, or a list of those.
type Values []string

// UnmarshalJSON implements [json.Unmarshaler]. Anything else, such as an object or null, gives no value, and so matches nothing.
func (v *Values) UnmarshalJSON(data []byte) error {
	var items []json.RawMessage
	if json.Unmarshal(data, &items) != nil {
		items = []json.RawMessage{data}
	}
	for _, item := range items {
		text := string(item)
		if strings.HasPrefix(text, `"`) {
			if err := json.Unmarshal(item, &text); err != nil {
				return err
			}
		} else if text == "null" || strings.ContainsAny(text, "{[") {
			continue
		}
		*v = append(*v, text)
	}
	return nil
}

func (o *OIDC) check() error {
	issuer, err := url.Parse(o.Issuer)
	if err != nil || issuer.Host == "" || issuer.Scheme != "https" && (issuer.Scheme != "http" || !link.IsLoopback(net.JoinHostPort(issuer.Hostname(), "80"))) {
		return errors.New("its `issuer` has to be an https URL, such as https://token.actions.githubusercontent.com")
	}
	if o.Audience == "" {
		return errors.New("give its `audience`, which the job asks its CI system to put in the token")
	}
	isNarrowed := false
	for name, values := range o.Claims {
		if len(values) == 0 {
			return fmt.Errorf("its claim %q has no value; give a text, or a list of texts", name)
		}
		isAnything := slices.ContainsFunc(values, func(value string) bool { return strings.Trim(value, "*") == "" })
		isNarrowed = isNarrowed || !isAnything && name != "iss" && name != "aud"
	}
	if !isNarrowed {
		return errors.New("give it `claims` that say whose jobs it is for, such as the repository; otherwise anyone who uses that CI system could sign in")
	}
	return nil
}

// matches reports whether a token that has been verified is one that the grant is for. A claim that is a list matches if one of its
// members does.
func (o *OIDC) matches(issuer string, claims map[string]Values) bool {
	if issuer != o.Issuer || !slices.Contains(claims["aud"], o.Audience) {
		return false
	}
	for name, allowed := range o.Claims {
		if !slices.ContainsFunc(claims[name], allowed.allows) {
			return false
		}
	}
	return true
}

func (v Values) allows(text string) bool {
	return slices.ContainsFunc(v, func(pattern string) bool {
		// QuoteMeta leaves nothing that could keep this from compiling.
		matches, _ := regexp.MatchString(`(?s)\A`+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, `.*`)+`\z`, text)
		return matches
	})
}
