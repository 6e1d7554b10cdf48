package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/projects"
	"github.com/plunge-iac/plunge/records"
)

// target has the flags by which a command of plunge's own is told its stack and its project, as Pulumi's commands are.
type target struct {
	*app
	stack, cwd string
}

func (t *target) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&t.stack, "stack", "s", "", "the stack; by default the selected one")
	cmd.Flags().StringVarP(&t.cwd, "cwd", "C", "", "run as if started in this directory")
}

// prepare returns the process for a command of plunge's own, with its project found. words stand for its command line, as
// in "stack", "adopt", "--dry-run=true". Package agent reads them to tell whether the command writes to the store.
func (t *target) prepare(words ...string) (p *process, err error) {
	p = &process{app: t.app, invocation: agent.Parse(t.settings.Env, append(words, "--cwd="+t.cwd), "*dry-run"), stack: t.stack}
	p.project, err = p.invocation.FindProject()
	p.noteStart()
	return p, err
}

// selectedStack is the stack of a command that names none, or "".
func (p *process) selectedStack(job agent.Job) string {
	return cmp.Or(p.settings.Env.Get("PULUMI_STACK"), job.SelectedStack(func(backend string) bool {
		return p.choice.URL.Matches(backend, p.project.WorkDir)
	}))
}

// resolve returns the stack that the command is for: the one that --stack names, or else the selected one.
func (t *target) resolve(p *process, job agent.Job) (records.Stack, error) {
	return parseStackName(cmp.Or(t.stack, p.selectedStack(job)), p.project)
}

// parseStackName reads a stack's name as Pulumi takes it. A name with no project is a stack of the current project.
func parseStackName(name string, project projects.Project) (records.Stack, error) {
	switch parts := strings.Split(strings.TrimPrefix(name, diy.Organization+"/"), "/"); {
	case name == "":
		return records.Stack{}, errors.New("no stack is selected; name one with --stack")
	case len(parts) == 2:
		return records.Stack{Project: parts[0], Name: parts[1]}, nil
	case len(parts) == 1 && project.Project != nil:
		return records.Stack{Project: string(project.Name), Name: parts[0]}, nil
	default:
		return records.Stack{}, fmt.Errorf("%q does not say which stack is meant; write organization/<project>/<stack>", name)
	}
}
