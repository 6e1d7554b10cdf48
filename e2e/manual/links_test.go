package manual

import (
	"bytes"
	"fmt"
	"html"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/pgavlin/goldmark"
	"github.com/pgavlin/goldmark/extension"
	"github.com/stretchr/testify/require"
)

var (
	heading     = regexp.MustCompile(`<h\d>(.*)</h\d>`)
	link        = regexp.MustCompile(`<(?:a href|img src)="([^"]*)"`)
	tag         = regexp.MustCompile(`<[^>]*>`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	// namedPage finds a page that a comment or a message names. Another project's is part of a longer path.
	namedPage = regexp.MustCompile(`[\s"(](docs/[\w-]+\.md)`)
)

// sources reads the Markdown files, and the files that may name one.
func sources(t *testing.T, root fs.FS) map[string]string {
	found := map[string]string{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bin", "dist", "node_modules", "testdata"}, entry.Name()):
			return fs.SkipDir
		case entry.Type().IsRegular() && slices.Contains([]string{".md", ".go", ".yml", ".yaml", ""}, path.Ext(name)):
			text, err := fs.ReadFile(root, name)
			found[name] = string(text)
			return err
		}
		return nil
	}))
	return found
}

func render(t *testing.T, markdown string) string {
	var page bytes.Buffer
	require.NoError(t, goldmark.New(goldmark.WithExtensions(extension.Table)).Convert([]byte(markdown), &page))
	return page.String()
}

// anchors returns those that GitHub gives to a page's headings.
func anchors(page string) (all []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		words := strings.ToLower(html.UnescapeString(tag.ReplaceAllString(match[1], "")))
		anchor := strings.ReplaceAll(notInAnchor.ReplaceAllString(words, ""), " ", "-")
		if seen[anchor]++; seen[anchor] > 1 {
			anchor = fmt.Sprintf("%s-%d", anchor, seen[anchor]-1)
		}
		all = append(all, anchor)
	}
	return all
}

// brokenLinks lists each link to a file or a heading that does not exist. It does not follow links to other sites.
func brokenLinks(t *testing.T, root fs.FS) (broken []string) {
	files := sources(t, root)
	for name, text := range files {
		if path.Ext(name) != ".md" {
			for _, match := range namedPage.FindAllStringSubmatch(text, -1) {
				// This file names pages that do not exist, on purpose.
				if _, exists := files[match[1]]; !exists && name != "e2e/manual/links_test.go" {
					broken = append(broken, name+": "+match[1])
				}
			}
			continue
		}
		for _, match := range link.FindAllStringSubmatch(render(t, text), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(match[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(root, target); err != nil || anchor != "" && !slices.Contains(anchors(render(t, files[target])), anchor) {
				broken = append(broken, name+": "+match[1])
			}
		}
	}
	slices.Sort(broken)
	return broken
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	if broken := brokenLinks(t, os.DirFS("../..")); len(broken) > 0 {
		t.Errorf("these lead to no file or heading:\n%s", strings.Join(broken, "\n"))
	}
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	files := sources(t, os.DirFS("../.."))
	_, table, _ := strings.Cut(files["README.md"], "\n## Documentation\n")
	require.Contains(t, files, "docs/tutorial.md")
	for name := range files {
		if path.Dir(name) == "docs" {
			require.Contains(t, table, "("+name+")")
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	root := fstest.MapFS{
		"README.md": {Data: []byte("[a](docs/a.md#the-stores-id) [b](docs/b.md) [c](docs/a.md#gone) [d](https://example.com) `[e](e.md)`")},
		"docs/a.md": {Data: []byte("# The store's `ID`\n\n| x |\n|---|\n| [up](../README.md) [here](#nowhere) |\n\n```\n# gone\n```\n")},
		"main.go":   {Data: []byte("// See docs/a.md and docs/old.md.")},
	}
	require.Equal(t, []string{"README.md: docs/a.md#gone", "README.md: docs/b.md", "docs/a.md: #nowhere", "main.go: docs/old.md"}, brokenLinks(t, root))
}
