// Package projects finds the Pulumi project that a command runs in.
//
// It loads the project file, Pulumi.yaml, and no more: it must not know of stacks, of the stores that plunge keeps their
// state in, or of plunge's settings.
package projects

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/plunge-iac/plunge/internal/textfile"
)

// Project is a command's working directory, and the Pulumi project that the directory is in, if there is one.
type Project struct {
	// WorkDir is the absolute path of the working directory, after --cwd is applied.
	WorkDir string
	// Path is the path of the project file, and the embedded Project is its content. Outside a project, Path is empty
	// and Project is nil, so check before reading a field such as Name.
	Path string
	*workspace.Project
}

// Find loads the nearest project file in or above the folder cwd. cwd is the value of --cwd; if it is empty, the search
// starts in the process's working directory. Finding no project is not an error: the result then has only WorkDir set.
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
		found.Project, err = load(found.Path)
	}
	return found, err
}

// load reads a project file, without the program that a YAML project may have in it. Pulumi's loader goes through its input
// several times, which for thousands of resources takes longer than the rest of plunge's start.
func load(path string) (*workspace.Project, error) {
	format, _ := encoding.Detect(path)
	var settings map[string]any
	body, err := textfile.Read(path)
	if err != nil || format.Unmarshal(body, &settings) != nil || settings["resources"] == nil {
		// If something is wrong with the file, Pulumi's loader says what.
		return workspace.LoadProject(path)
	}
	delete(settings, "resources")
	if body, err = format.Marshal(settings); err != nil {
		return nil, err
	}
	return workspace.LoadProjectBytes(body, path, format)
}

// Backend returns backend.url from the project file, or "" if it is not set or there is no project.
func (p Project) Backend() string {
	if p.Project == nil || p.Project.Backend == nil {
		return ""
	}
	return p.Project.Backend.URL
}

// Resolve returns the absolute path of a file named on the command line, as with --config-file or --plan.
// A relative name starts from WorkDir, not from the project's folder.
func (p Project) Resolve(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.WorkDir, name)
}

// ProgramDir is the folder of the project's program, which the engine gives providers as their working directory.
// It is the folder that the project's main setting names, or the one that holds the file it names. If main is not set
// or cannot be found, it is the folder of the project file. ProgramDir panics outside a project.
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

// QuietSink returns a sink that discards all diagnostics, for the Pulumi SDK functions that load a stack's config file or
// look for a plugin. The pulumi CLI prints the same warnings itself, so the user would otherwise see them twice.
func QuietSink() diag.Sink {
	return diag.DefaultSink(io.Discard, io.Discard, diag.FormatOptions{Color: colors.Never})
}
