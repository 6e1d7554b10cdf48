package process

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/records"
)

// This file finds the project and the stack that a command is for.

// Prepare returns the process for a command of plunge's own, with its project found. stack and cwd are its --stack and --cwd.
// words stand for its command line, as in "stack", "adopt", "--dry-run=true". Package agent reads them to tell whether the
// command writes to the store.
func (a *App) Prepare(stack, cwd string, words ...string) (p *Process, err error) {
	p = &Process{App: a, invocation: agent.Parse(a.Settings.Env, append(words, "--cwd="+cwd), "*dry-run"), stack: stack}
	p.Project, err = p.invocation.FindProject()
	p.noteStart()
	return p, err
}

// SelectedStack is the stack of a command that names none, or "".
func (p *Process) SelectedStack(job agent.Job) string {
	return cmp.Or(p.Settings.Env.Get("PULUMI_STACK"), job.SelectedStack(func(backend string) bool {
		return p.Choice.URL.Matches(backend, p.Project.WorkDir)
	}))
}

// ParseStackName reads a stack's name as Pulumi takes it. A name with no project is a stack of the current project.
func ParseStackName(name string, project projects.Project) (records.Stack, error) {
	switch parts := strings.Split(strings.TrimPrefix(name, diy.Organization+"/"), "/"); {
	case name == "":
		return records.Stack{}, errors.New("no stack is selected; name one with --stack, or select one with `plunge stack select`")
	case len(parts) == 2:
		return records.Stack{Project: parts[0], Name: parts[1]}, nil
	case len(parts) == 1 && project.Project != nil:
		return records.Stack{Project: string(project.Name), Name: parts[0]}, nil
	default:
		return records.Stack{}, fmt.Errorf("%q does not say which stack is meant; write organization/<project>/<stack>", name)
	}
}
