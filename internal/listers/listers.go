// Package listers says how to find a stack's objects in a cloud without a state that holds their IDs.
//
// plunge puts markers on the objects that it creates: tags or labels that name the stack and the resource. A lister asks a
// cloud for the objects with a stack's marker, for instance to find what an interrupted create made. Each cloud's [List] is
// in a sub-package. This package has their request and their answer, and [Type], which works out the ID by which a provider
// reads an object, either from the cloud's name for it or from the resource's inputs.
//
// The host imports this package. That is the side of plunge that holds the state store and makes the decisions, and it may
// run apart from the providers and their credentials. So this package does no I/O, and must not import a cloud's SDK or know
// what is done with the objects that are found.
package listers

import (
	"context"
	"encoding/json"
)

// List finds the objects that carry a stack's marker, as one provider would see them. It runs in a process
// with that provider's environment and directory. It reads, and changes nothing.
type List func(context.Context, Request) Listing

// Request asks for one stack's marked objects, as one configured provider would see them.
type Request struct {
	// Package is the provider's package: aws, aws-native, azure, azure-native, gcp or kubernetes.
	Package string `json:"package"`
	// Config is the provider's configuration, as a JSON object with no secret wrappers. As the engine sends it, a value
	// that is not a string may be JSON inside a string. An unknown value keeps the engine's placeholder. Nothing is
	// then listed, since the lister might look in the wrong account or region.
	Config json.RawMessage `json:"config"`
	// Stack is the value of the plunge-stack tag or label to look for.
	Stack string `json:"stack"`
	// Namespaces are those that the stack is known to use, for a Kubernetes user who may not list them all.
	Namespaces []string `json:"namespaces,omitempty"`
	// Types are the types of interest, each as in [Type.Native]. They do not filter the listing, but one that is
	// [Type.IsListedApart] gets its own calls only if it is here.
	Types []string `json:"types,omitempty"`
	// Regions are the AWS regions, besides the provider's, that the stack's resources name as their own.
	Regions []string `json:"regions,omitempty"`
	// Projects are the Google Cloud projects, besides the provider's, that the stack's resources name as their own.
	Projects []string `json:"projects,omitempty"`
}

// Listing is what a lister found, and where it could not look.
type Listing struct {
	Objects []Object `json:"objects,omitempty"`
	Gaps    []Gap    `json:"gaps,omitempty"`
	// Scope is filled as far as it is known, also when nothing could be listed.
	Scope Scope `json:"scope"`
}

// Object is an object that a lister has found. A cloud's index may be out of date, so only the provider's Read confirms
// that it exists.
type Object struct {
	// Ref is the cloud's own name for it: an ARN, an Azure resource ID or a Google Cloud full resource name. For Kubernetes
	// it is what [KubernetesKind.Ref] returns.
	Ref string `json:"ref"`
	// Markers are its tags or labels whose keys begin with "plunge-".
	Markers map[string]string `json:"markers"`
}

// Gap is a part of the cloud that could not be listed.
type Gap struct {
	// Types are the types that could not be listed, each as in [Type.Native]. An empty list stands for all types.
	Types []string `json:"types,omitempty"`
	// Permission names the missing permission, if that is why the cloud refused.
	Permission string `json:"permission,omitempty"`
	Why        string `json:"why"`
	// Partial is set if a Kubernetes user may not list the types across the cluster, but could list them in the stack's and
	// the provider's namespaces. Only objects in other namespaces may then be missing.
	Partial bool `json:"partial,omitempty"`
}

// Scope is where a provider's objects live, as far as their IDs depend on it.
type Scope struct {
	Partition string `json:"partition,omitempty"`
	Region    string `json:"region,omitempty"`
	// Zone is the default zone of a Google Cloud object.
	Zone string `json:"zone,omitempty"`
	// Account is an AWS account, an Azure subscription or a Google Cloud project.
	Account string `json:"account,omitempty"`
	// Namespace is the default namespace of a Kubernetes object.
	Namespace string `json:"namespace,omitempty"`
}
