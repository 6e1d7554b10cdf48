// Package projects finds the Pulumi project that a command runs in.
//
// It reads Pulumi.yaml and no more: it knows nothing of stores, stacks or plunge's settings.
package projects

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
)

// Project is where a command runs.
type Project struct {
	// WorkDir is the working directory, after --cwd.
	WorkDir string
	// Path and Project are empty outside a project.
	Path string
	*workspace.Project
}

// Find loads the project that a folder is in. cwd is the value of --cwd, and so is empty for the working directory.
func Find(cwd string) (Project, error) {
	dir, err := filepath.Abs(cwd)
	if err != nil {
		return Project{}, err
	}
	found := Project{WorkDir: dir}
	if _, err := os.Stat(dir); err != nil {
		return found, fmt.Errorf("the working directory: %w", err)
	}
	found.Path, err = workspace.DetectProjectPathFrom(dir)
	if errors.Is(err, workspace.ErrProjectNotFound) || err == nil && found.Path == "" {
		return found, nil
	}
	if err == nil {
		found.Project, err = workspace.LoadProject(found.Path)
	}
	return found, err
}

// Backend is the URL that the project's file names, or "".
func (p Project) Backend() string {
	if p.Project == nil || p.Project.Backend == nil {
		return ""
	}
	return p.Project.Backend.URL
}

// Resolve returns the path of a file that the command is given.
func (p Project) Resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.WorkDir, name)
}

// ProgramDir is the folder of the project's program, which the engine gives providers as their working directory.
func (p Project) ProgramDir() string {
	root := filepath.Dir(p.Path)
	main := p.Main
	if !filepath.IsAbs(main) {
		main = filepath.Join(root, main)
	}
	if info, err := os.Stat(main); err == nil && info.IsDir() {
		return main
	} else if err == nil {
		return filepath.Dir(main)
	}
	return root
}

// QuietSink discards the warnings of Pulumi's loaders, which the CLI prints itself.
func QuietSink() diag.Sink {
	return diag.DefaultSink(io.Discard, io.Discard, diag.FormatOptions{Color: colors.Never})
}
