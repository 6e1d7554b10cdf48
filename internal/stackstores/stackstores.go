// Package stackstores reads plunge.yaml, the file beside Pulumi.yaml in which a project says which store each stack is kept in.
//
// It only reads that file. It must not know which store a job has chosen, and opens none.
package stackstores

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/internal/protocol"
	"github.com/plunge-iac/plunge/internal/storeurl"
	"github.com/plunge-iac/plunge/internal/textfile"
	"github.com/plunge-iac/plunge/records"
)

// FileName is that of the file. Stock Pulumi reads no file of that name.
const FileName = "plunge.yaml"

// File is a project's plunge.yaml. The zero value stands for a project that has none.
type File struct {
	Path string
	// project is the name of the one whose file it is.
	project string
	// entries are in the order in which they are tried.
	entries []entry
}

type entry struct {
	// glob is over <project>/<stack>.
	glob string
	url  storeurl.URL
}

// Load reads a project's file, if it has one.
func Load(project projects.Project) (File, error) {
	if project.Project == nil {
		return File{}, nil
	}
	dir := filepath.Dir(project.Path)
	file := File{Path: filepath.Join(dir, FileName), project: string(project.Name)}
	var written struct {
		Stores map[string]string `json:"stores"`
	}
	body, err := textfile.Read(file.Path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, textfile.ErrEmpty) {
		return File{}, nil
	}
	if err == nil {
		// A misspelt key must not be passed over, since the stack would then look empty in another store.
		err = yaml.UnmarshalStrict(body, &written)
	}
	if err != nil {
		return File{}, fmt.Errorf("read %s, which has to have `stores`, with a store's URL for each stack: %w", file.Path, err)
	}
	for _, name := range slices.Sorted(maps.Keys(written.Stores)) {
		added, err := newEntry(name, written.Stores[name], string(project.Name), dir)
		if err == nil && slices.ContainsFunc(file.entries, func(other entry) bool { return other.glob == added.glob }) {
			err = errors.New("it is listed twice")
		}
		if err != nil {
			return File{}, fmt.Errorf("the store of %q in %s: %w", name, file.Path, err)
		}
		file.entries = append(file.entries, added)
	}
	// The entry that spells out more of a name is the more particular. One with no wildcard spells out all of it.
	spelt := func(e entry) int { return len(strings.NewReplacer("*", "", "?", "").Replace(e.glob)) }
	wild := func(e entry) int { return strings.Count(e.glob, "*") + strings.Count(e.glob, "?") }
	slices.SortStableFunc(file.entries, func(a, b entry) int { return cmp.Or(spelt(b)-spelt(a), wild(a)-wild(b)) })
	return file, nil
}

func newEntry(name, text, project, dir string) (entry, error) {
	glob := name
	if strings.Count(glob, "/") == 2 {
		glob = strings.TrimPrefix(glob, diy.Organization+"/")
	}
	if !strings.Contains(glob, "/") {
		glob = project + "/" + glob
	}
	// A project has no wildcards, since it would not be clear whether "*/prod" comes before "network/*".
	inProject, stack, _ := strings.Cut(glob, "/")
	if strings.ContainsAny(inProject, "*?") || (records.Stack{Project: inProject, Name: strings.NewReplacer("*", "x", "?", "x").Replace(stack)}).Check() != nil {
		return entry{}, errors.New("that names no stack; write one such as prod, 'pr-*' or network/prod")
	}
	url, err := storeurl.Parse(text, dir)
	if err == nil && url.HasPassword() {
		err = errors.New("its URL has a password, which must not be committed; take it out, and set PGPASSWORD")
	}
	return entry{glob, url}, err
}

// NamesStores reports whether the project names any store.
func (f File) NamesStores() bool { return len(f.entries) > 0 }

// StoreOf returns the store that the file names for a stack.
func (f File) StoreOf(stack records.Stack) (_ storeurl.URL, isNamed bool) {
	for _, e := range f.entries {
		if matches, _ := path.Match(e.glob, stack.String()); matches {
			return e.url, true
		}
	}
	return storeurl.URL{}, false
}

// AnyOwnStore returns one of the stores that the file names for its project's own stacks.
func (f File) AnyOwnStore() (_ storeurl.URL, isNamed bool) {
	for _, e := range f.entries {
		if strings.HasPrefix(e.glob, f.project+"/") {
			return e.url, true
		}
	}
	return storeurl.URL{}, false
}

// Unlisted returns a last entry for [File.ForHost], which keeps the project's other stacks out of the command's store.
func (f File) Unlisted() protocol.StackStore {
	return protocol.StackStore{Stacks: f.project + "/*", IsUnlisted: true}
}

// ForHost returns the file's entries as the host of a command in the store chosen needs them.
func (f File) ForHost(chosen storeurl.URL) (stores protocol.StackStores) {
	for _, e := range f.entries {
		store := protocol.StackStore{Stacks: e.glob}
		if e.url.Place() != chosen.Place() {
			store.Elsewhere = e.url.WithOptions()
		}
		stores = append(stores, store)
	}
	return stores
}
