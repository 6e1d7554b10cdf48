// Package environ treats an environment as a value, which can be read, changed and given to a child process without
// touching the environment of this one. An [Overlay] is a set of changes that a descendant process can undo. Only
// [Env.Install] changes this process's own environment.
//
// The package must not know what any of Pulumi's variables or plunge's settings mean. Its callers, such as package
// settings, decide that.
package environ

import (
	"iter"
	"path/filepath"
	"slices"
	"strings"
)

// Env is an environment, as "NAME=value" entries. Its methods never change it: they return a new one.
type Env []string

// Lookup returns a variable's value, and whether it is set. If it is set twice, the last entry counts, as in os/exec.
func (e Env) Lookup(name string) (value string, isSet bool) {
	for _, entry := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// Get returns a variable's value, or "" if it is not set.
func (e Env) Get(name string) string {
	value, _ := e.Lookup(name)
	return value
}

// All yields the name and the value of each entry.
func (e Env) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, entry := range e {
			if name, value, ok := strings.Cut(entry, "="); ok && !yield(name, value) {
				return
			}
		}
	}
}

// With returns the environment with one variable set.
func (e Env) With(name, value string) Env { return append(e.Without(name), name+"="+value) }

// Without returns the environment with some variables unset. The result is never nil, which to os/exec would mean
// "this process's environment".
func (e Env) Without(names ...string) Env {
	return slices.DeleteFunc(append(Env{}, e...), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}

// Path lists the folders on PATH.
func (e Env) Path() []string { return filepath.SplitList(e.Get("PATH")) }

// PathStartingWith returns the value of PATH with a folder put before the others.
func (e Env) PathStartingWith(dir string) string {
	return dir + string(filepath.ListSeparator) + e.Get("PATH")
}
