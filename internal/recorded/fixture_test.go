package recorded

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"

	"github.com/plunge-iac/plunge/records"
)

const (
	queueType    tokens.Type = "aws:sqs/queue:Queue"
	topicType    tokens.Type = "aws:sns/topic:Topic"
	groupType    tokens.Type = "azure-native:resources:ResourceGroup"
	providerType tokens.Type = "pulumi:providers:aws"
)

type object = map[string]any

func urnOf(resourceType tokens.Type, name string) resource.URN {
	return resource.NewURN("dev", "shop", "", resourceType, name)
}

func queue(name string) resource.URN { return urnOf(queueType, name) }

// stateOf returns the state of a custom resource, with the changes made to it.
func stateOf(urn resource.URN, id resource.ID, changes ...func(*records.State)) *records.State {
	state := &records.State{ResourceV3: apitype.ResourceV3{URN: urn, Type: urn.Type(), ID: id, Custom: true}}
	for _, change := range changes {
		change(state)
	}
	return state
}

func awaitsDelete(s *records.State) { s.Delete = true }
func deletedFirst(s *records.State) { s.PendingReplacement = true }
func onlyRead(s *records.State)     { s.External = true }
func component(s *records.State)    { s.Custom = false }

func childOf(parent resource.URN) func(*records.State) {
	return func(s *records.State) { s.Parent = parent }
}

func dependsOn(urns ...resource.URN) func(*records.State) {
	return func(s *records.State) { s.Dependencies = urns }
}

// under gives a state the provider "main" with that ID.
func under(providerID string) func(*records.State) {
	return func(s *records.State) { s.Provider = "urn:pulumi:dev::shop::pulumi:providers:aws::main::" + providerID }
}

func recordWith(states ...*records.State) *records.Record {
	return &records.Record{Kind: records.KindResource, URN: states[0].URN, States: states, Ownership: &records.Ownership{By: records.ByMarker}}
}

// creating returns a record that has nothing but a pending create.
func creating(state *records.State) *records.Record {
	record := recordWith(state)
	record.States, record.Pending = nil, []records.Operation{{Type: apitype.OperationTypeCreating, Resource: state}}
	return record
}

func indexOf(all ...*records.Record) Index { return NewIndex(all) }

// encrypted returns a secret as a state stores it.
func encrypted() object { return object{sig.Key: sig.Secret, "ciphertext": "v1:abc"} }
