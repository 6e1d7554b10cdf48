// Package listers defines how a cloud is asked for the live objects that carry a stack's marker, and how a listed
// object maps to the ID by which its provider reads it. Each cloud has a sub-package with a [List].
//
// This package is imported by the host, which has no cloud credentials. So it does no I/O, and must not import a
// cloud's SDK.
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
	// Stack is the value of the stack marker.
	Stack string `json:"stack"`
	// Namespaces are those that the stack is known to use, for a Kubernetes user who may not list them all.
	Namespaces []string `json:"namespaces,omitempty"`
	// Types are the native types of interest. One that is [Type.ListedApart] is listed only if it is here.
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
	// Ref is the cloud's own name for it, such as an ARN.
	Ref string `json:"ref"`
	// Markers are its tags or labels whose keys begin with "plunge-".
	Markers map[string]string `json:"markers"`
}

// Gap is a part of the cloud that could not be listed.
type Gap struct {
	// Types are the native types that could not be listed. It is empty if none could.
	Types []string `json:"types,omitempty"`
	// Permission names the missing permission, if that is why the cloud refused.
	Permission string `json:"permission,omitempty"`
	Why        string `json:"why"`
	// Partial is set where the types were listed in the stack's and the provider's namespaces, and in no other.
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
