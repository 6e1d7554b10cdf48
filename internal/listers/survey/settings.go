package survey

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/resource/plugin"

	"github.com/plunge-iac/plunge/internal/props"
)

// decode fills settings from the provider's configuration. It refuses one with an unknown value anywhere in it, as there
// may be in a preview, since the lister might then look in the wrong account or region.
func decode(config json.RawMessage, settings any) error {
	if len(config) == 0 {
		return nil
	}
	if bytes.Contains(config, []byte(plugin.UnknownStringValue)) {
		return errors.New("the provider's configuration is not known yet")
	}
	if err := json.Unmarshal(config, settings); err != nil {
		return fmt.Errorf("read the provider's configuration: %w", err)
	}
	return nil
}

// Text is a setting of any type, as text. A value that is not a string is kept as its JSON, so true and "true" decode
// alike. Pulumi's engine may send a provider either form.
type Text string

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Text) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(t)) != nil {
		*t = Text(data)
	}
	return nil
}

// OrEnv returns the setting, or if that is empty the first value of the named environment variables that is not empty.
func (t Text) OrEnv(variables ...string) string {
	value := string(t)
	for _, name := range variables {
		if value == "" {
			value = os.Getenv(name)
		}
	}
	return value
}

// IsOn reports whether [Text.OrEnv] gives a value that [strconv.ParseBool] reads as true.
func (t Text) IsOn(variables ...string) bool {
	on, _ := strconv.ParseBool(t.OrEnv(variables...))
	return on
}

// List is a setting that is a list. A single JSON object is read as a list of one, and either form may arrive as JSON
// inside a string.
type List[T any] []T

// UnmarshalJSON implements [json.Unmarshaler].
func (l *List[T]) UnmarshalJSON(data []byte) error {
	var text Text
	if err := text.UnmarshalJSON(data); err != nil {
		return err
	}
	inner := strings.TrimSpace(string(text))
	switch {
	case inner == "":
		return nil
	case inner[0] == '{':
		inner = "[" + inner + "]"
	}
	return json.Unmarshal([]byte(inner), (*[]T)(l))
}

// StringMap is a setting that is a map. It leaves out empty values, and the "__defaults" entry in which the Terraform
// bridge lists the defaults that it has filled in.
type StringMap map[string]string

// UnmarshalJSON implements [json.Unmarshaler].
func (s *StringMap) UnmarshalJSON(data []byte) error {
	var entries map[string]Text
	if err := json.Unmarshal(data, &entries); err != nil {
		return err
	}
	*s = StringMap{}
	for key, value := range entries {
		if key != props.DefaultsKey && value != "" {
			(*s)[key] = string(value)
		}
	}
	return nil
}

// ExpandHome returns the path with a leading "~/" replaced by the home directory, as the providers do.
func ExpandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[2:])
	}
	return path
}

// FileOrContent reads a setting that is either a file's path or what the file would hold. If no file can be found at
// that path, it returns the setting itself.
func FileOrContent(setting string) ([]byte, error) {
	if _, err := os.Stat(ExpandHome(setting)); err == nil {
		return os.ReadFile(ExpandHome(setting))
	}
	return []byte(setting), nil
}
