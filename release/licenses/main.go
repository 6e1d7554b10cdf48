// Command licenses writes the licences and notices of all that some of this module's programs link, as one text for the archives
// and the image. It fails if a module has no licence that it recognises, or one that plunge may not be distributed with.
//
//	go run ./release/licenses <os>/<arch> <file to write> <package>...
//
// The go command says what is linked, and package licensecheck, which pkg.go.dev uses, recognises the licences.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/licensecheck"
)

// allowed are the licences that ask for no more than their text and notices, or in the case of MPL-2.0, a way to get the source.
// OpenSSL's is in Go's crypto/internal/boring, for C code that a build without cgo leaves out.
var allowed = []string{
	"0BSD", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "CC0-1.0", "ISC", "MIT", "MPL-2.0", "OpenSSL", "Unicode-DFS-2016", "Unlicense",
}

// patentGrant is licensecheck's ID for the PATENTS file of Go and its modules, which adds to a licence and is none itself.
const patentGrant = "GooglePatentsFile"

// legalFile matches the names of the files that have to go with a copy of the code.
var legalFile = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying|copyright|notice|patents)([-_.].*)?$`)

const preamble = `plunge's programs contain the software below, each part under the licence that follows its name.
The source of each Go module is available with: go mod download <module>@<version>
`

func main() {
	if len(os.Args) < 4 {
		fmt.Fprintln(os.Stderr, "usage: licenses <os>/<arch> <file to write> <package>...")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3:]); err != nil {
		fmt.Fprintln(os.Stderr, "licenses:", err)
		os.Exit(1)
	}
}

func run(platform, path string, programs []string) error {
	components, err := linked(platform, programs)
	if err != nil {
		return err
	}
	text, err := describe(components)
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

// component is a module that is linked, or Go's standard library.
type component struct {
	// name has the version too.
	name, root string
	// folders are those of its linked packages, and all above them up to root. Any of them may have a licence of its own.
	folders map[string]bool
}

// linked returns the components of the programs as they are built for a release, in the order of their names.
func linked(platform string, programs []string) ([]*component, error) {
	system, arch, _ := strings.Cut(platform, "/")
	list := exec.Command("go", append([]string{"list", "-deps", "-json=Dir,Root,Standard,Module"}, programs...)...)
	list.Env, list.Stderr = append(list.Environ(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0"), os.Stderr
	output, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("list the packages: %w", err)
	}
	byName := map[string]*component{}
	for decoder := json.NewDecoder(bytes.NewReader(output)); ; {
		var pkg struct {
			Dir, Root string
			Standard  bool
			Module    struct {
				Path, Version, Dir string
				Main               bool
			}
		}
		if err := decoder.Decode(&pkg); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		name, root := pkg.Module.Path+" "+pkg.Module.Version, pkg.Module.Dir
		if pkg.Standard {
			name, root = "Go's runtime and standard library", pkg.Root
		} else if pkg.Module.Main {
			continue
		}
		byName[name] = cmp.Or(byName[name], &component{name: name, root: root, folders: map[string]bool{}})
		for folder := pkg.Dir; root != "" && strings.HasPrefix(folder, root); folder = filepath.Dir(folder) {
			byName[name].folders[folder] = true
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b *component) int { return cmp.Compare(a.name, b.name) }), nil
}

// describe returns the whole text. Its error names every component that cannot be distributed.
func describe(components []*component) (string, error) {
	var text strings.Builder
	var errs []error
	text.WriteString(preamble)
	for _, c := range components {
		files, licenses, err := c.read()
		if i := slices.IndexFunc(licenses, func(id string) bool { return !slices.Contains(allowed, id) }); i >= 0 {
			err = fmt.Errorf("its licence %s is not among those allowed", licenses[i])
		} else if err == nil && len(licenses) == 0 {
			err = errors.New("it has no licence that is recognised")
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", c.name, err))
		}
		rule := strings.Repeat("=", 80)
		fmt.Fprintf(&text, "\n%s\n%s (%s)\n%s\n%s", rule, c.name, strings.Join(licenses, ", "), rule, files)
	}
	return text.String(), errors.Join(errs...)
}

// read returns the text of a component's legal files, each under its name, and the SPDX IDs of the licences in them.
func (c *component) read() (text string, licenses []string, _ error) {
	for _, folder := range slices.Sorted(maps.Keys(c.folders)) {
		entries, err := os.ReadDir(folder)
		if err != nil {
			return "", nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !legalFile.MatchString(entry.Name()) || filepath.Ext(entry.Name()) == ".go" {
				continue
			}
			path := filepath.Join(folder, entry.Name())
			body, err := os.ReadFile(path)
			if err != nil {
				return "", nil, err
			}
			text += fmt.Sprintf("\n--- %s\n\n%s\n", strings.TrimPrefix(path, c.root+"/"), bytes.TrimSpace(body))
			for _, match := range licensecheck.Scan(body).Match {
				if match.ID != patentGrant {
					licenses = append(licenses, match.ID)
				}
			}
		}
	}
	slices.Sort(licenses)
	return text, slices.Compact(licenses), nil
}
