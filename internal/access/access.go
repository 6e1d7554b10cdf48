// Package access says what a job may do at each level of a grant, and which level each of its requests needs.
//
// It decides from the values that it is given. It must not know how a job has proved who it is, or what a request goes on to do.
package access

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/records"
)

// Level is how much a job may do with its stacks. Each level includes those before it. The zero value allows nothing.
type Level int

// The levels.
const (
	// Outputs reads a stack's outputs, and nothing else of it.
	Outputs Level = iota + 1
	// Preview reads all of a stack, and writes nothing.
	Preview
	// Update also changes a stack.
	Update
	// Admin also changes or removes what keeps an update in bounds, such as a stack's rules, its hold and its log.
	Admin
)

var levelNames = []string{"none", "outputs", "preview", "update", "admin"}

func (l Level) String() string { return levelNames[l] }

// ParseLevel reads a level's name.
func ParseLevel(name string) (Level, error) {
	if level := slices.Index(levelNames, name); level > 0 {
		return Level(level), nil
	}
	return 0, fmt.Errorf("%q is not a level; give one of %s", name, strings.Join(levelNames[1:], ", "))
}

// Stacks are globs over <project>/<stack>.
type Stacks []string

// AllStacks matches every stack.
var AllStacks = Stacks{"*/*"}

// ParseStacks reads lists of globs, separated by commas or spaces.
func ParseStacks(lists []string) (Stacks, error) {
	var stacks Stacks
	for _, list := range lists {
		globs := strings.Fields(strings.ReplaceAll(list, ",", " "))
		if len(globs) == 0 {
			// An empty list, as from --allow-stack "$UNSET", is a mistake. Treat it as a glob, so that it is refused below.
			globs = []string{list}
		}
		for _, glob := range globs {
			if strings.Count(glob, "/") == 2 {
				glob = strings.TrimPrefix(glob, diy.Organization+"/")
			}
			project, stack, _ := strings.Cut(glob, "/")
			if _, err := path.Match(glob, ""); err != nil || project == "" || stack == "" || strings.Contains(stack, "/") {
				return nil, fmt.Errorf("%q is not a pattern for <project>/<stack>; write one such as shop/prod, 'shop/*' or '*/pr-*'", glob)
			}
			stacks = append(stacks, glob)
		}
	}
	return stacks, nil
}

// Has reports whether one of the globs matches a stack.
func (s Stacks) Has(stack records.Stack) bool {
	return slices.ContainsFunc(s, func(glob string) bool {
		matches, _ := path.Match(glob, stack.String())
		return matches
	})
}

// Rights are what one job may do.
type Rights struct {
	// Identity is who the job has proved to be. It is empty if the host has not asked.
	Identity string
	// Level holds for Stacks. The job may also read the outputs of those in Outputs.
	Level           Level
	Stacks, Outputs Stacks
	// Within, unless it is empty, limits both to the stacks that the host serves at all.
	Within Stacks
}

// Everything is the rights of a job that is its own host.
var Everything = Rights{Level: Admin, Stacks: AllStacks}

func (r Rights) isWithin(stack records.Stack) bool { return len(r.Within) == 0 || r.Within.Has(stack) }

// Opens reports whether the job may read more of a stack than its outputs.
func (r Rights) Opens(stack records.Stack) bool {
	return r.Level >= Preview && r.Stacks.Has(stack) && r.isWithin(stack)
}

// ReadsOutputs reports whether the job may read a stack's outputs.
func (r Rights) ReadsOutputs(stack records.Stack) bool {
	return r.Level >= Outputs && (r.Stacks.Has(stack) || r.Outputs.Has(stack)) && r.isWithin(stack)
}

// Check refuses something that needs a higher level than the job has. what names it in the message, as in "changing a stack".
func (r Rights) Check(needed Level, what string) error {
	if r.Level >= needed {
		return nil
	}
	return refusal.New(refusal.NotGranted, "%s needs the level %s, and plunged has given %s the level %s", what, needed, r.Identity, r.Level).
		WithFix("Use a token that has that level, or have the grant changed in plunged's --grants file.")
}

// RefuseStack returns the refusal for a stack that the job may not open.
func (r Rights) RefuseStack(stack records.Stack) error {
	if !r.isWithin(stack) {
		return refusal.New(refusal.StackNotAllowed, "this plunged does not serve stack %s", stack).
			WithFix("Check the stack's name. To serve it, start plunged with: --allow-stack %s", refusal.Command(stack.String()))
	}
	has := "no rights to"
	if r.ReadsOutputs(stack) {
		has = "only the outputs of"
	}
	return refusal.New(refusal.StackNotAllowed, "plunged has given %s %s stack %s", r.Identity, has, stack).
		WithFix("Check the stack's name and the job's token, or have the grant changed in plunged's --grants file.")
}
