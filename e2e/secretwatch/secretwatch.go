// Package secretwatch lets a test look for its secrets in what a command has printed or stored.
// It is given the texts to search. It must not know how plunge masks or encrypts a secret, since it checks exactly that.
package secretwatch

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Watch holds the plaintexts that a test has used so far.
type Watch struct {
	mu      sync.Mutex
	secrets []string
	// inTheClear are those that Pulumi itself stores and shows in the clear, with or without plunge.
	inTheClear []string
}

// New returns a watch that knows those secrets.
func New(secrets ...string) *Watch { return &Watch{secrets: secrets} }

// Learn adds a secret, unless it is so short that it would be found by chance.
func (w *Watch) Learn(secret string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(secret) >= len("hunter2") && !strings.Contains(secret, "${") && !slices.Contains(w.secrets, secret) {
		w.secrets = append(w.secrets, secret)
	}
}

// ExpectInTheClear is for a secret that a test makes into an ID, which Pulumi never encrypts.
func (w *Watch) ExpectInTheClear(secret string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inTheClear = append(w.inTheClear, secret)
}

// LearnFromProgram adds each text under an fn::secret of a YAML program that has been decoded from JSON.
func (w *Watch) LearnFromProgram(program map[string]any) {
	var walk func(value any, inSecret bool)
	walk = func(value any, inSecret bool) {
		switch value := value.(type) {
		case string:
			if inSecret {
				w.Learn(value)
			}
		case []any:
			for _, item := range value {
				walk(item, inSecret)
			}
		case map[string]any:
			for key, member := range value {
				walk(member, inSecret || key == "fn::secret")
			}
		}
	}
	walk(program, false)
}

// LearnFromCommand adds the value of a `config set --secret`.
func (w *Watch) LearnFromCommand(args []string) {
	if slices.Contains(args, "set") && slices.Contains(args, "--secret") {
		w.Learn(args[len(args)-1])
	}
}

// asksForSecrets matches the commands, and the test programs, that are meant to print a secret on standard output.
var asksForSecrets = regexp.MustCompile(`--show-secrets|config get|\binline\b`)

// Leaks says where a command has left which secrets, as they are or in Base64. files has each file's content by its path.
func (w *Watch) Leaks(args []string, stdout, stderr string, files map[string]string) map[string][]string {
	w.mu.Lock()
	defer w.mu.Unlock()
	leaks := map[string][]string{}
	search := func(place, text string) {
		for _, secret := range w.secrets {
			encoded := base64.RawStdEncoding.EncodeToString([]byte(secret))
			if !slices.Contains(w.inTheClear, secret) && (strings.Contains(text, secret) || strings.Contains(text, encoded)) {
				leaks[place] = append(leaks[place], secret)
			}
		}
	}
	search("standard error", stderr)
	if !asksForSecrets.MatchString(strings.Join(args, " ")) {
		search("standard output", stdout)
	}
	for path, content := range files {
		search(path, content)
	}
	return leaks
}
