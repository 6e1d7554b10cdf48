package agent

import (
	"crypto/sha1"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	pkgworkspace "github.com/pulumi/pulumi/pkg/v3/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/records"
)

// addressPlaceholder stands for the backend's address in the selections that plunge keeps between commands. The CLI keeps
// a project's selected stack under that address, and the agent's port is new each time.
const addressPlaceholder = "plunge"

// loadSelections copies into the temporary home the stacks that earlier commands have selected in this store.
func (h *home) loadSelections() error {
	h.selected = readSelections(h.selections, addressPlaceholder)
	dir := filepath.Join(h.Mirror, workspacesFolder)
	errs := []error{os.MkdirAll(dir, 0o700)}
	for name, stack := range h.selected {
		errs = append(errs, writeSelection(filepath.Join(dir, name), h.backend, stack))
	}
	return errors.Join(errs...)
}

// saveSelections keeps what this command changed, and leaves alone what others did meanwhile.
func (h *home) saveSelections() error {
	now := readSelections(filepath.Join(h.Mirror, workspacesFolder), h.backend)
	names := maps.Clone(h.selected)
	maps.Copy(names, now)
	var errs []error
	for name := range names {
		path := filepath.Join(h.selections, name)
		switch stack := now[name]; stack {
		case h.selected[name]:
		case "":
			errs = append(errs, os.RemoveAll(path))
		default:
			errs = append(errs, os.MkdirAll(h.selections, 0o700), writeSelection(path, addressPlaceholder, stack))
		}
	}
	return errors.Join(errs...)
}

// readSelections returns the stacks that are selected in a backend, by the name of each project's file in dir. It skips a
// file that it cannot read, and the CLI then asks for a stack.
func readSelections(dir, backend string) map[string]string {
	selected := map[string]string{}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		var settings pkgworkspace.Settings
		body, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		if json.Unmarshal(body, &settings) == nil && settings.Stacks[backend] != "" {
			selected[entry.Name()] = settings.Stacks[backend]
		}
	}
	return selected
}

func writeSelection(path, backend, stack string) error {
	return writeJSON(path, pkgworkspace.Settings{Stacks: map[string]string{backend: stack}})
}

// selectionFile is the CLI's name for the file that has a project's selected stacks.
func selectionFile(p projects.Project) string {
	path, err := filepath.EvalSymlinks(p.Path)
	if err != nil {
		path = p.Path
	}
	return fmt.Sprintf("%s-%x-workspace.json", p.Name, sha1.Sum([]byte(path)))
}

// SelectedStack returns the stack that is selected under plunge. If there is none, it returns the one that stock Pulumi has
// selected in a backend for which isSamePlace is true, or else "".
func (j Job) SelectedStack(isSamePlace func(backend string) bool) string {
	if j.Project.Project == nil {
		return ""
	}
	if stack := readSelections(j.Selections, addressPlaceholder)[selectionFile(j.Project)]; stack != "" {
		return stack
	}
	var stock pkgworkspace.Settings
	path, _ := workspace.GetPulumiPath(workspacesFolder, selectionFile(j.Project))
	body, _ := os.ReadFile(path)
	_ = json.Unmarshal(body, &stock)
	for backend, stack := range stock.Stacks {
		if isSamePlace(backend) {
			return stack
		}
	}
	return stock.Stack //nolint:staticcheck // where an older CLI has left it
}

// Select does what `pulumi stack select` does, for later commands under plunge. It ignores a stack of another project.
func (j Job) Select(stack records.Stack) error {
	if j.Project.Project == nil || string(j.Project.Name) != stack.Project {
		return nil
	}
	if err := os.MkdirAll(j.Selections, 0o700); err != nil {
		return err
	}
	return writeSelection(filepath.Join(j.Selections, selectionFile(j.Project)), addressPlaceholder, stack.QualifiedName())
}
