package environ

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
)

// OverlayVariable tells the CLI's descendants which variables plunge set for the CLI alone.
const OverlayVariable = "PLUNGE_INTERNAL_OVERLAY"

// Overlay is the difference between the user's environment and the CLI's.
type Overlay map[string]change

// change has nil for a variable that is unset.
type change struct {
	Was *string `json:"was"`
	Is  *string `json:"is"`
}

func lookupEnv(name string) *string {
	if value, ok := os.LookupEnv(name); ok {
		return &value
	}
	return nil
}

func (o Overlay) Set(name, value string) { o[name] = change{Was: lookupEnv(name), Is: &value} }

func (o Overlay) Unset(names ...string) {
	for _, name := range names {
		if was := lookupEnv(name); was != nil {
			o[name] = change{Was: was}
		}
	}
}

// Environ is this process's environment with the overlay on it.
func (o Overlay) Environ() ([]string, error) {
	environ := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, changed := o[name]
		return changed
	})
	for name, c := range o {
		if c.Is != nil {
			environ = append(environ, name+"="+*c.Is)
		}
	}
	encoded, err := json.Marshal(o)
	return append(environ, OverlayVariable+"="+string(encoded)), err
}

// LiftOverlay gives a descendant of the CLI the user's environment back. A variable that something
// in between has changed stays as it is.
func LiftOverlay() error {
	encoded, ok := os.LookupEnv(OverlayVariable)
	if !ok {
		return nil
	}
	var o Overlay
	errs := []error{json.Unmarshal([]byte(encoded), &o), os.Unsetenv(OverlayVariable)}
	for name, c := range o {
		switch now := lookupEnv(name); {
		case (now == nil) != (c.Is == nil) || now != nil && *now != *c.Is:
		case c.Was == nil:
			errs = append(errs, os.Unsetenv(name))
		default:
			errs = append(errs, os.Setenv(name, *c.Was))
		}
	}
	return errors.Join(errs...)
}
