package twin

import (
	"maps"
	"slices"
)

// This file has the model of a generated program. generator_test.go makes and edits such programs.

const (
	site    = "aws:index/site:Site"
	cluster = "aws:eks/cluster:Cluster"
)

// input is a plain text, or an output of an earlier resource.
type input struct {
	text   string
	of     *node
	output string
}

// node is one resource. It refers only to resources that come before it in the program.
type node struct {
	name, token string
	// A change of value updates the object, and a change of zone replaces it. tag is the value of its one tag.
	value, zone, tag input
	password         string
	// tagsOf is a resource whose tags are copied.
	tagsOf *node

	parent, dependsOn, deletedWith               *node
	protect, retainOnDelete, deleteBeforeReplace bool
	ignoreChanges, replaceOnChanges              string
	explicitProvider                             bool
	// isDependedOn is set for a component that dependsOn may name. Any other may be a parent.
	isDependedOn bool
	// waitsFor are further resources for the dependsOn option, in one step only.
	waitsFor []*node
	// imports is the name of an object that was made by hand.
	imports string
	// gets is the ID of an object that the resource only reads.
	gets input
	// formerURN is the resource's URN in the last step, if it was there.
	formerURN string
}

func (n *node) isGet() bool { return n.gets != input{} }

// isManaged reports whether the resource holds an object of its own.
func (n *node) isManaged() bool { return n.token != site && !n.isGet() }

func (n *node) qualifiedType() string {
	if n.parent == nil {
		return n.token
	}
	return n.parent.qualifiedType() + "$" + n.token
}

func (n *node) urn() string { return urn(n.qualifiedType(), n.name) }

// isProtected is also true of the children of a protected resource, which inherit the option.
func (n *node) isProtected() bool { return n.protect || n.parent != nil && n.parent.isProtected() }

// onExplicitProvider is also true of the children of such a resource, and of a get of its object.
func (n *node) onExplicitProvider() bool {
	if n.gets.of != nil {
		return n.gets.of.onExplicitProvider()
	}
	return n.explicitProvider || n.parent != nil && n.parent.onExplicitProvider()
}

func (n *node) refersTo(other *node) bool {
	return slices.Contains([]*node{n.value.of, n.zone.of, n.tag.of, n.gets.of, n.tagsOf, n.parent, n.dependsOn, n.deletedWith}, other)
}

func (i input) yaml() string {
	if i.of != nil {
		return "${" + i.of.name + "." + i.output + "}"
	}
	return i.text
}

func (n *node) reference() string {
	if n == nil {
		return ""
	}
	return "${" + n.name + "}"
}

func (n *node) yaml() obj {
	properties := obj{"name": n.imports, "value": n.value.yaml(), "zone": n.zone.yaml()}
	if n.password != "" {
		properties["password"] = secret(n.password)
	}
	if n.tagsOf != nil {
		properties["tags"] = input{of: n.tagsOf, output: "tags"}.yaml()
	} else if tag := n.tag.yaml(); tag != "" {
		properties["tags"] = obj{"team": tag}
	}
	options := obj{
		"parent": n.parent.reference(), "deletedWith": n.deletedWith.reference(), "import": n.imports,
		"protect": n.protect, "retainOnDelete": n.retainOnDelete, "deleteBeforeReplace": n.deleteBeforeReplace,
	}
	// The YAML language does not order resources by deletedWith.
	var dependsOn []string
	for _, other := range append([]*node{n.dependsOn, n.deletedWith}, n.waitsFor...) {
		if other != nil && !slices.Contains(dependsOn, other.reference()) {
			dependsOn = append(dependsOn, other.reference())
			options["dependsOn"] = dependsOn
		}
	}
	for option, item := range map[string]string{"ignoreChanges": n.ignoreChanges, "replaceOnChanges": n.replaceOnChanges} {
		if item != "" {
			options[option] = []string{item}
		}
	}
	if n.formerURN != "" && n.formerURN != n.urn() && !n.isGet() {
		options["aliases"] = []string{n.formerURN}
	}
	if n.token != site && n.onExplicitProvider() {
		options["provider"] = "${west}"
	}
	isUnset := func(_ string, value any) bool { return value == "" || value == false }
	maps.DeleteFunc(properties, isUnset)
	maps.DeleteFunc(options, isUnset)
	resource := res(n.token, properties, options)
	if n.isGet() {
		resource["get"] = obj{"id": n.gets.yaml()}
	}
	return resource
}

// model is a whole program.
type model struct {
	nodes []*node
	// providerToken is a setting of the explicit provider, whose change replaces nothing.
	providerToken string
}

func (m *model) yaml() (resources, outputs obj) {
	resources, outputs = obj{}, obj{}
	for i, n := range m.nodes {
		resources[n.name] = n.yaml()
		if n.explicitProvider {
			resources["west"] = res("pulumi:providers:aws", obj{"region": "us-west-2", "token": secret(m.providerToken)})
		}
		if n.password != "" {
			outputs[n.name] = input{of: n, output: "password"}.yaml()
		} else if n.isManaged() && n.token != bucketPolicy && i%3 == 1 {
			outputs[n.name] = input{of: n, output: "tags"}.yaml()
		} else if n.token != site && i%2 == 0 {
			outputs[n.name] = input{of: n, output: "arn"}.yaml()
		}
	}
	return resources, outputs
}

// withDependents returns a resource and all that refer to it, directly or not.
func (m *model) withDependents(first *node) []*node {
	found := []*node{first}
	for _, n := range m.nodes {
		if slices.ContainsFunc(found, n.refersTo) {
			found = append(found, n)
		}
	}
	return found
}

// canBeReplaced is false where stock Pulumi might refuse to replace the resource, or one that follows from it.
func (m *model) canBeReplaced(n *node) bool {
	return n.isManaged() && !slices.ContainsFunc(m.withDependents(n), func(n *node) bool { return n.isProtected() || n.imports != "" })
}

// hasName reports whether the simulated provider names the type.
func hasName(token string) bool { return token == queue || token == topic || token == role }
