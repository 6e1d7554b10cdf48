package soak

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// This file looks at the cloud and the state while no job is running, and says what is wrong with them.

// observation is the cloud and the state after a release has been deployed.
type observation struct {
	release release
	objects []object
	state   apitype.DeploymentV3
}

type object struct {
	simcloud.Object
	// predecessors counts the deleted objects that had the same ID.
	predecessors int
}

// owner is the name of the resource that the object's marker names.
func (o object) owner() string {
	_, name, _ := strings.Cut(o.Tags["plunge-urn"], "::")
	return name
}

func (s *site) objects() (objects []object) {
	live, err := s.cloud.Objects()
	require.NoError(s.t, err)
	for _, each := range live {
		predecessors, err := s.cloud.Removals(each)
		require.NoError(s.t, err)
		objects = append(objects, object{each, predecessors})
	}
	return objects
}

func (s *site) observe(r release) observation {
	file := filepath.Join(s.inspector.box.Root, "state.json")
	s.inspector.mustRun("stack", "export", "--file", file)
	text, err := os.ReadFile(file)
	require.NoError(s.t, err)
	var export struct{ Deployment apitype.DeploymentV3 }
	require.NoError(s.t, json.Unmarshal(text, &export))
	return observation{release: r, objects: s.objects(), state: export.Deployment}
}

// disagreements lists the ways in which the cloud, the state and the release differ.
func (o observation) disagreements() (found []string) {
	report := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	states := slices.DeleteFunc(slices.Clone(o.state.Resources), func(state apitype.ResourceV3) bool {
		return !strings.HasPrefix(string(state.Type), "aws:")
	})
	isOf := func(state apitype.ResourceV3, live object) bool {
		return string(state.ID) == live.ID && state.URN.Name() == live.owner() && !state.PendingReplacement
	}
	for _, state := range states {
		if !slices.ContainsFunc(o.objects, func(live object) bool { return isOf(state, live) }) {
			report("a record without its object: %s has %s", state.URN.Name(), state.ID)
		}
	}
	owned := map[string]int{}
	for _, live := range o.objects {
		if !slices.ContainsFunc(states, func(state apitype.ResourceV3) bool { return isOf(state, live) }) {
			report("an orphan: no record has %s", live.ID)
		}
		if owned[live.owner()]++; owned[live.owner()] == 2 {
			report("a duplicate: %s has several objects", live.owner())
		}
		if zone, exists := o.release.zones[live.owner()]; live.owner() != shared && (!exists || live.Zone != fmt.Sprint("zone-", zone)) {
			report("not of this release: %s", live.ID)
		}
	}
	for _, name := range o.release.names() {
		if owned[name] == 0 {
			report("not deployed: %s", name)
		}
	}
	return found
}

// needlessLosses lists the objects that have gone although the release was to keep them. A later `up` would create such an
// object again, and so hide a wrong delete from [observation.disagreements].
func (o observation) needlessLosses(before observation) (found []string) {
	for _, earlier := range before.objects {
		isSame := func(live object) bool { return live.ID == earlier.ID && live.predecessors == earlier.predecessors }
		if o.release.keeps(earlier.owner(), before.release) && !slices.ContainsFunc(o.objects, isSame) {
			found = append(found, "deleted for no reason: "+earlier.ID)
		}
	}
	return found
}

// ending is the observation after the last job, when nothing at all may be left to do.
type ending struct {
	observation
	// preview is the output of a preview that was not empty, or "".
	preview string
}

func (s *site) observeEnding(r release) ending {
	e := ending{observation: s.observe(r)}
	s.inspector.checkOut(r.program(""))
	if output, code := s.inspector.run("preview", "--refresh", "--expect-no-changes"); code != 0 {
		e.preview = fmt.Sprintf("exit code %d\n%s", code, output)
	}
	return e
}

// flaws lists all that is wrong with an ending.
func (e ending) flaws() []string {
	found := e.disagreements()
	for _, operation := range e.state.PendingOperations {
		found = append(found, fmt.Sprintf("a pending operation: %s %s", operation.Type, operation.Resource.URN.Name()))
	}
	if e.preview != "" {
		found = append(found, "the preview is not empty: "+e.preview)
	}
	return found
}
