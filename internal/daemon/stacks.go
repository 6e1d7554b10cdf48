package daemon

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/diy"
	"github.com/plunge-iac/plunge/records"
)

// AllowedStacks are the globs over <project>/<stack> that a daemon serves. With none, it serves every stack.
type AllowedStacks []string

// ParseStacks reads lists of globs, separated by commas or spaces.
func ParseStacks(lists []string) (AllowedStacks, error) {
	var stacks AllowedStacks
	for _, list := range lists {
		globs := strings.Fields(strings.ReplaceAll(list, ",", " "))
		if len(globs) == 0 {
			// An empty list, as from --allow-stack "$UNSET", would allow every stack. Treat it as a glob, so that it is refused below.
			globs = []string{list}
		}
		for _, glob := range globs {
			if strings.Count(glob, "/") == 2 {
				glob = strings.TrimPrefix(glob, diy.Organization+"/")
			}
			project, stack, _ := strings.Cut(glob, "/")
			if _, err := path.Match(glob, ""); err != nil || project == "" || stack == "" || strings.Contains(stack, "/") {
				return nil, fmt.Errorf("%q is no glob over <project>/<stack>; write one such as shop/prod, 'shop/*' or '*/pr-*'", glob)
			}
			stacks = append(stacks, glob)
		}
	}
	return stacks, nil
}

// Allows reports whether the daemon serves a stack.
func (s AllowedStacks) Allows(stack records.Stack) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(glob string) bool {
		matches, _ := path.Match(glob, stack.String())
		return matches
	})
}
