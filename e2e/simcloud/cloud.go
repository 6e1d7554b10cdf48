// Package simcloud is a cloud in a directory, for tests, the tutorial and the demo. Its provider, in
// ./plugin, imitates the bridged AWS provider, and a type or two of the other clouds' providers. The cloud
// enforces the rules for tags and labels, logs each call, and fails or holds the calls that it is told to.
//
// It must not know plunge. To the cloud, a marker is a tag like any other, so a test cannot pass by the two agreeing.
package simcloud

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
)

// DirVariable tells the provider where its cloud is.
const DirVariable = "SIMCLOUD_DIR"

// AutonameVariable, if set, has the provider name the objects that a program does not.
const AutonameVariable = "SIMCLOUD_AUTONAME"

// InstantVariable, if set, has the provider answer at once and keep no object. It needs [AutonameVariable].
const InstantVariable = "SIMCLOUD_INSTANT"

// ReadTimeVariable, if set to a duration such as 100ms, has each Read of the instant provider take that long.
const ReadTimeVariable = "SIMCLOUD_READ_TIME"

// NoHandshakeVariable, if set, has the provider lack Handshake, as the bridge for any Terraform provider does. It then also puts
// Parameterize and Configure in the log of calls, and names its process to the engine and on stderr when it is parameterized.
const NoHandshakeVariable = "SIMCLOUD_NO_HANDSHAKE"

// PlainVariable, if set, has the provider ask for its secrets as plain text, as most bridged ones do.
const PlainVariable = "SIMCLOUD_PLAIN"

// Cloud is the directory. Any number of processes may use it at once.
type Cloud string

// Object is one live object.
type Object struct {
	Region string            `json:"region"`
	Kind   string            `json:"kind"`
	ID     string            `json:"id"`
	Name   string            `json:"name,omitempty"`
	Zone   string            `json:"zone,omitempty"`
	Value  string            `json:"value,omitempty"`
	Tags   map[string]string `json:"tags,omitempty"`
	// Resubmissions counts the updates of an object whose every update runs its template or its code again.
	Resubmissions int `json:"resubmissions,omitempty"`
}

// Call is one call that reached the provider.
type Call struct {
	Method string `json:"method"`
	URN    string `json:"urn,omitempty"`
	ID     string `json:"id,omitempty"`
	// Plugin is the folder of the executable that took the call, and Pid its process.
	Plugin string `json:"plugin"`
	Pid    int    `json:"pid"`
}

// Effect is what a fault does to a call.
type Effect string

// The effects.
const (
	// Fail fails the call before it does anything.
	Fail Effect = "fail"
	// Hold keeps the call from starting until the fault is cleared.
	Hold Effect = "hold"
	// HoldReply lets a create or a delete happen, and holds its reply until the fault is cleared.
	HoldReply Effect = "hold-reply"
	// FailInit lets a create happen, and reports that the object did not come up.
	FailInit Effect = "fail-init"
	// DropTags has a create lose its tags.
	DropTags Effect = "drop-tags"
	// DenyTags fails a create that has tags, as IAM does for a deployer without the right to tag.
	DenyTags Effect = "deny-tags"
	// Crash has the provider print the fault's message and exit, before the call does anything.
	Crash Effect = "crash"
)

// Fault applies to calls of a method, for the resource of that name or, if it is empty, for all.
type Fault struct {
	Method string `json:"method"`
	Name   string `json:"name,omitempty"`
	Effect Effect `json:"effect"`
	// Message is what a call that fails or crashes says, if not the usual.
	Message string `json:"message,omitempty"`
}

// Rules are the ways in which the cloud misbehaves just now.
type Rules struct {
	Faults []Fault `json:"faults,omitempty"`
	// Revoked tokens fail every call for an object. RevokedAtOnce ones fail Configure.
	Revoked       []string `json:"revoked,omitempty"`
	RevokedAtOnce []string `json:"revokedAtOnce,omitempty"`
}

func (c Cloud) path(elements ...string) string {
	return filepath.Join(append([]string{string(c)}, elements...)...)
}

func (c Cloud) objectPath(region, kind, id string) string {
	// Azure ignores the case of a resource's path.
	if strings.HasPrefix(id, "/subscriptions/") {
		id = strings.ToLower(id)
	}
	sum := sha256.Sum256([]byte(region + "\x00" + kind + "\x00" + id))
	return c.path("objects", kind+"-"+hex.EncodeToString(sum[:8])+".json")
}

// Get returns nil for an object that does not exist.
func (c Cloud) Get(region, kind, id string) (*Object, error) {
	return readJSON[Object](c.objectPath(region, kind, id))
}

// Put writes an object, whatever its tags.
func (c Cloud) Put(object Object) error {
	return writeJSON(c.objectPath(object.Region, object.Kind, object.ID), object)
}

// Remove deletes an object, if it exists.
func (c Cloud) Remove(object Object) error {
	path := c.objectPath(object.Region, object.Kind, object.ID)
	if err := os.Remove(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	removals, err := c.Removals(object)
	if err != nil {
		return err
	}
	return writeJSON(c.removalsPath(object), removals+1)
}

// Removals counts the deleted objects that had this object's ID. It tells an object from an earlier one of the same name.
func (c Cloud) Removals(object Object) (int, error) {
	count, err := readJSON[int](c.removalsPath(object))
	if count == nil {
		return 0, err
	}
	return *count, err
}

func (c Cloud) removalsPath(object Object) string {
	return c.path("removals", filepath.Base(c.objectPath(object.Region, object.Kind, object.ID)))
}

// Objects lists every object.
func (c Cloud) Objects() ([]Object, error) {
	entries, err := os.ReadDir(c.path("objects"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var objects []Object
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		object, err := readJSON[Object](c.path("objects", entry.Name()))
		if err != nil {
			return nil, err
		}
		if object != nil {
			objects = append(objects, *object)
		}
	}
	return objects, err
}

var notInID = regexp.MustCompile(`[^a-zA-Z0-9]+`)

// NewID numbers the objects made for a resource's name, so that two clouds with one history agree.
func (c Cloud) NewID(name string) (string, error) {
	stem := notInID.ReplaceAllString(name, "-")
	stem = strings.Trim(stem[:min(len(stem), 30)], "-")
	if err := os.MkdirAll(c.path("ids"), 0o700); err != nil {
		return "", err
	}
	for n := 1; ; n++ {
		id := fmt.Sprintf("%s-%d", stem, n)
		if err := os.Mkdir(c.path("ids", id), 0o700); !errors.Is(err, fs.ErrExist) {
			return id, err
		}
	}
}

// Lock makes a look and a write one step.
func (c Cloud) Lock() (unlock func(), err error) {
	lock := flock.New(c.path("lock"))
	return func() { _ = lock.Close() }, lock.Lock()
}

// Log notes a call.
func (c Cloud) Log(call Call) error {
	log, err := os.OpenFile(c.path("calls.jsonl"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(log).Encode(call), log.Close())
}

// Calls lists the calls so far, in order.
func (c Cloud) Calls() ([]Call, error) {
	log, err := os.ReadFile(c.path("calls.jsonl"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var calls []Call
	for line := range bytes.Lines(log) {
		var call Call
		// The last line may be half written.
		if json.Unmarshal(line, &call) == nil {
			calls = append(calls, call)
		}
	}
	return calls, err
}

// SetRules replaces the rules.
func (c Cloud) SetRules(rules Rules) error { return writeJSON(c.path("rules.json"), rules) }

// Rules returns the rules.
func (c Cloud) Rules() (Rules, error) {
	rules, err := readJSON[Rules](c.path("rules.json"))
	if rules == nil {
		return Rules{}, err
	}
	return *rules, err
}

var tagText = regexp.MustCompile(`^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$`)

// CheckTags applies AWS's rules. Some services, IAM among them, also reserve "aws:" in values.
func CheckTags(tags map[string]string, reservesValues bool) error {
	const maxTags, maxKey, maxValue = 50, 128, 256
	if len(tags) > maxTags {
		return fmt.Errorf("ValidationError: %d tags, and at most %d are allowed", len(tags), maxTags)
	}
	reserved := func(text string) bool { return strings.HasPrefix(strings.ToLower(text), "aws:") }
	for key, value := range tags {
		switch {
		case key == "" || utf8.RuneCountInString(key) > maxKey || utf8.RuneCountInString(value) > maxValue:
			return fmt.Errorf("ValidationError: the key or the value of tag %q has an invalid length", key)
		case !tagText.MatchString(key) || !tagText.MatchString(value):
			return fmt.Errorf("ValidationError: tag %q must match %s", key, tagText)
		case reserved(key) || reservesValues && reserved(value):
			return fmt.Errorf("ValidationError: tag %q uses the reserved prefix aws", key)
		}
	}
	return nil
}

var labelText = regexp.MustCompile(`^[a-z0-9_-]{0,63}$`)

// CheckLabels applies Google Cloud's rules.
func CheckLabels(labels map[string]string) error {
	for key, value := range labels {
		if !labelText.MatchString(key) || !labelText.MatchString(value) {
			return fmt.Errorf("badRequest: label %q must match %s", key, labelText)
		}
	}
	return nil
}

func readJSON[T any](path string) (*T, error) {
	body, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	value := new(T)
	if err == nil {
		err = json.Unmarshal(body, value)
	}
	return value, err
}

func writeJSON(path string, value any) error {
	body, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(append(body, '\n')))
}
