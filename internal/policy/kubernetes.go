package policy

import (
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"unicode/utf8"

	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

//go:embed kubernetes.yaml
var manifest string

// Subjects are Kubernetes users and groups, named as `kubectl auth whoami` shows them. A service account is a user.
type Subjects struct{ Users, Groups []string }

// controlPlane is always exempt from the policy, since it collects garbage, empties namespaces, and copies labels to
// the objects that it makes.
var controlPlane = Subjects{
	Users:  []string{"system:apiserver", "system:kube-controller-manager", "system:kube-scheduler"},
	Groups: []string{"system:nodes", "system:serviceaccounts:kube-system"},
}

// universalGroups are groups that parts of the control plane are in too. They are refused as the deployer, since the
// policy would then keep the control plane off other stacks' objects.
var universalGroups = []string{"system:authenticated", "system:serviceaccounts", "system:masters"}

// Kubernetes returns the YAML of a ValidatingAdmissionPolicy and its binding, named after the first stack's marker.
// That marker is a hash of the stack's name, as it is in a label.
//
// deployer is the identity that deploys the stacks. It may not create, change or delete another stack's object, nor
// scale or evict any object, since those requests carry no labels. controllers are identities that the policy exempts
// along with the control plane, such as an operator that adds finalizers; one that is also the deployer is not exempt.
// Of these stacks' objects, anyone else may only update the status.
func Kubernetes(stacks []records.Stack, deployer, controllers Subjects) (string, error) {
	ours, err := stackMarkers(markers.Placement{Digests: true}, stacks)
	if err != nil {
		return "", err
	}
	if err := errors.Join(deployer.checkDeployer(), deployer.check(), controllers.check()); err != nil {
		return "", err
	}
	var names []string
	for _, stack := range stacks {
		names = append(names, stack.String())
	}
	exempt := Subjects{slices.Concat(controlPlane.Users, controllers.Users), slices.Concat(controlPlane.Groups, controllers.Groups)}
	var text strings.Builder
	err = template.Must(template.New("").Parse(manifest)).Execute(&text, struct{ Name, Stacks, Key, Markers, IsDeployer, IsController string }{
		Name: "plunge-" + ours[0], Stacks: strings.Join(names, ", "), Key: markers.StackKey, Markers: celList(ours),
		IsDeployer: deployer.celMatch(), IsController: exempt.celMatch(),
	})
	return text.String(), err
}

func (s Subjects) check() error {
	for _, name := range slices.Concat(s.Users, s.Groups) {
		if name == "" || !utf8.ValidString(name) {
			return fmt.Errorf("%q cannot name a user or a group; `kubectl auth whoami` shows an identity's names", name)
		}
	}
	return nil
}

func (s Subjects) checkDeployer() error {
	if len(s.Users)+len(s.Groups) == 0 {
		return errors.New("name the identity that deploys the stack, with --user or --group; `kubectl auth whoami` shows its names")
	}
	for _, name := range slices.Concat(s.Users, s.Groups) {
		if slices.Contains(slices.Concat(universalGroups, controlPlane.Users, controlPlane.Groups), name) {
			return fmt.Errorf("%s takes in the cluster's own controllers, which the policy would then stop; give the stack an identity of its own", name)
		}
	}
	return nil
}

// celMatch returns a CEL expression that is true if the request comes from one of the subjects.
func (s Subjects) celMatch() string {
	var tests []string
	if len(s.Users) > 0 {
		tests = append(tests, "request.userInfo.?username.orValue('') in "+celList(s.Users))
	}
	if len(s.Groups) > 0 {
		tests = append(tests, "request.userInfo.?groups.orValue([]).exists(g, g in "+celList(s.Groups)+")")
	}
	return strings.Join(tests, " || ")
}

// celList writes a CEL list as one line of printable ASCII, which needs no further quoting in a YAML block. CEL reads
// the same escapes as Go.
func celList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = strconv.QuoteToASCII(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
