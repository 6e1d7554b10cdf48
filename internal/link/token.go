package link

import (
	"fmt"
	"strings"

	"github.com/plunge-iac/plunge/internal/textfile"
)

const minTokenLength = 16

// ReadToken returns the token from the value of PLUNGE_TOKEN, or else from a file. No error repeats the token.
func ReadToken(inVariable, file string) (string, error) {
	token, source := strings.TrimSpace(inVariable), "PLUNGE_TOKEN"
	if token == "" {
		body, err := textfile.Read(file)
		if err != nil {
			return "", fmt.Errorf("read the token: %w", err)
		}
		token, source = strings.TrimSpace(string(body)), file
	}
	if len(token) < minTokenLength || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s has no token; a token is one word of %d or more ASCII characters, as from: openssl rand -hex 32", source, minTokenLength)
	}
	return token, nil
}
