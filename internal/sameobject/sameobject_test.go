package sameobject

import (
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/deletevet"
	"github.com/plunge-iac/plunge/records"
)

// The expected answers follow the rules of package deletevet.

type obj = map[string]any

var noon = time.Date(2025, time.March, 1, 12, 0, 0, 0, time.UTC)

// option changes a state that a test builds.
type option func(*records.State)

// kind returns a builder of states of a type and ID. By default they share a URN and a provider, and have no
// properties and no creation time.
func kind(resourceType tokens.Type, id resource.ID) func(...option) *records.State {
	return func(options ...option) *records.State {
		state := &records.State{ResourceV3: apitype.ResourceV3{
			URN:  resource.NewURN("dev", "app", "", resourceType, "a"),
			Type: resourceType, ID: id, Provider: "urn:pulumi:dev::app::pulumi:providers:cloud::default::first",
		}}
		for _, apply := range options {
			apply(state)
		}
		return state
	}
}

var (
	queue     = kind("aws:sqs/queue:Queue", "jobs")
	topic     = kind("aws:sns/topic:Topic", "jobs")
	group     = kind("azure-native:resources:ResourceGroup", "/subscriptions/S/resourceGroups/Main")
	network   = kind("gcp:compute/network:Network", "projects/p/global/networks/main")
	pod       = kind("kubernetes:core/v1:Pod", "default/web")
	patch     = kind("kubernetes:core/v1:PodPatch", "default/web")
	dynamic   = kind("pulumi-nodejs:dynamic:Resource", "x")
	password  = kind("random:index/randomPassword:RandomPassword", "none")
	component = kind("app:index:Service", "")

	groupInLowerCase = withID("/subscriptions/s/resourcegroups/main")
)

func withID(id resource.ID) option { return func(s *records.State) { s.ID = id } }
func inputs(values obj) option     { return func(s *records.State) { s.Inputs = values } }
func outputs(values obj) option    { return func(s *records.State) { s.Outputs = values } }
func arn(value any) option         { return outputs(obj{"arn": value}) }
func created(at time.Time) option  { return func(s *records.State) { s.Created = &at } }
func renamed(s *records.State)     { s.URN = s.URN.Rename("b") }
func secret(ciphertext string) obj { return obj{sig.Key: sig.Secret, "ciphertext": ciphertext} }

func otherProvider(s *records.State) {
	s.Provider = "urn:pulumi:dev::app::pulumi:providers:cloud::default::second"
}

func renamedProvider(s *records.State) {
	s.Provider = "urn:pulumi:dev::app::pulumi:providers:cloud::renamed::first"
}

func TestTwoStatesAreOfDifferentObjectsPossiblyOfOneOrCertainlyOfOne(t *testing.T) {
	type answers struct{ possibly, certainly bool }
	different, inDoubt, same := answers{}, answers{possibly: true}, answers{possibly: true, certainly: true}
	small, large := obj{"size": 1}, obj{"size": 2}
	uid := func(value string) option { return outputs(obj{"metadata": obj{"uid": value}}) }
	managedBy := func(name string) option { return outputs(obj{"__fieldManager": name, "metadata": obj{"uid": "1"}}) }
	pointingAt := func(target string) *records.State { return queue(inputs(obj{"arn": target}), arn(target)) }

	for name, c := range map[string]struct {
		a, b *records.State
		want answers
	}{
		"two types":                       {queue(arn("1")), topic(arn("1")), different},
		"two IDs":                         {queue(arn("1")), queue(arn("1"), withID("mail")), different},
		"AWS IDs in two letter cases":     {queue(), queue(withID("Jobs")), different},
		"two ARNs":                        {queue(inputs(small), arn("1")), queue(inputs(small), arn("2")), different},
		"two Kubernetes UIDs":             {pod(uid("1")), pod(uid("2")), different},
		"two patches of one object":       {patch(managedBy("a")), patch(managedBy("b")), different},
		"two regions":                     {queue(outputs(obj{"region": "a"})), queue(outputs(obj{"region": "b"})), different},
		"two dynamic providers":           {dynamic(outputs(obj{"__provider": "a"})), dynamic(outputs(obj{"__provider": "b"})), different},
		"nothing but an ID":               {queue(), queue(), inDoubt},
		"an ARN in only one":              {queue(arn("1")), queue(), inDoubt},
		"the ARNs of two other things":    {pointingAt("1"), pointingAt("2"), inDoubt},
		"two ciphertexts for an ARN":      {queue(arn(secret("1"))), queue(arn(secret("2"))), inDoubt},
		"one provider and other values":   {queue(inputs(small), outputs(small)), queue(inputs(large), outputs(large)), inDoubt},
		"alike under two providers":       {queue(inputs(small), outputs(small)), queue(inputs(small), outputs(small), otherProvider), inDoubt},
		"an ID made of a shared input":    {queue(inputs(obj{"name": "jobs", "size": 1})), queue(inputs(obj{"name": "jobs", "size": 2})), inDoubt},
		"alike random passwords":          {password(inputs(small)), password(inputs(small)), inDoubt},
		"alike components":                {component(inputs(small)), component(inputs(small)), inDoubt},
		"one ARN under two providers":     {queue(arn("1")), queue(arn("1"), otherProvider, renamed), same},
		"one UID under two providers":     {pod(uid("1")), pod(uid("1"), otherProvider), same},
		"Azure paths in two letter cases": {group(), group(groupInLowerCase, otherProvider), same},
		"one Google path":                 {network(), network(otherProvider), same},
		"one provider and equal inputs":   {queue(inputs(small), outputs(small)), queue(inputs(small), outputs(large)), same},
		"one provider and equal outputs":  {queue(inputs(small), outputs(small)), queue(inputs(large), outputs(small)), same},
		"alike under a renamed provider":  {queue(inputs(small)), queue(inputs(small), renamedProvider), same},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, answers{Possibly(c.a, c.b), Certainly(c.a, c.b)})
			require.Equal(t, c.want, answers{Possibly(c.b, c.a), Certainly(c.b, c.a)}, "in the other order")
		})
	}
}

func TestAnObjectIsFollowedAcrossAnEditByItsIDAndCreationTime(t *testing.T) {
	early, late := created(noon), created(noon.Add(time.Nanosecond))
	for name, c := range map[string]struct {
		was, is *records.State
		want    bool
	}{
		"renamed":                            {queue(early), queue(early, renamed), true},
		"moved under another provider":       {queue(early), queue(early, renamed, otherProvider), true},
		"one instant in two time zones":      {queue(early), queue(created(noon.In(time.FixedZone("east", 3600)))), true},
		"created again with its old ID":      {queue(early, arn("1")), queue(late, arn("1")), false},
		"one time and two IDs":               {queue(early), queue(early, withID("mail")), false},
		"one time and two ARNs":              {queue(early, arn("1")), queue(early, arn("2")), false},
		"a time in only one":                 {queue(early), queue(renamed), true},
		"no times":                           {queue(), queue(renamed), true},
		"no times and two ARNs":              {queue(arn("1")), queue(arn("2")), false},
		"a renamed component":                {component(early), component(early, renamed), true},
		"two components":                     {component(early), component(late, renamed), false},
		"components with a time in only one": {component(early), component(renamed), false},
		"a renamed random password":          {password(early), password(early, renamed), true},
		"two random passwords":               {password(early), password(late, renamed), false},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, AfterRename(c.was, c.is))
			require.Equal(t, c.want, AfterRename(c.is, c.was), "with the edit undone")
		})
	}
}

// readOf returns what a provider's Read would say of a state's object.
func readOf(t *testing.T, state *records.State) deletevet.Description {
	t.Helper()
	live, err := structpb.NewStruct(state.Outputs)
	require.NoError(t, err)
	return deletevet.Description{Type: state.Type, ID: string(state.ID), Outputs: live}
}

func TestAStateIsFoundForAReadObjectUnlessItShowsAnotherObject(t *testing.T) {
	for name, c := range map[string]struct {
		stored, live *records.State
		want         bool
	}{
		"one ARN":                         {queue(arn("1")), queue(arn("1")), true},
		"nothing but an ID":               {queue(), queue(), true},
		"outputs that have drifted":       {queue(outputs(obj{"size": 1})), queue(outputs(obj{"size": 2})), true},
		"an ARN that is stored encrypted": {queue(arn(secret("x"))), queue(arn("1")), true},
		"Azure paths in two letter cases": {group(), group(groupInLowerCase), true},
		"two IDs":                         {queue(), queue(withID("mail")), false},
		"two ARNs":                        {queue(arn("1")), queue(arn("2")), false},
		"two regions":                     {queue(outputs(obj{"region": "a"})), queue(outputs(obj{"region": "b"})), false},
		"an ID that all passwords have":   {password(), password(), false},
		"an empty ID":                     {queue(withID("")), queue(withID("")), false},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, Find([]*records.State{c.stored}, readOf(t, c.live)) != nil)
		})
	}
}

func TestFindPassesOverOtherObjectsAndReturnsTheFirstStateThatFits(t *testing.T) {
	first := queue(arn("1"))
	states := []*records.State{queue(withID("mail")), queue(arn("2")), first, queue(arn("1"), renamed)}
	require.Same(t, first, Find(states, readOf(t, first)))
}

// A wrong yes lets an object lose its record without a warning.
func TestASnapshotHoldsAnObjectUnderItsOwnResourceOrOnEvidence(t *testing.T) {
	early, late, small := created(noon), created(noon.Add(time.Second)), inputs(obj{"size": 1})
	for name, c := range map[string]struct {
		was, is *records.State
		want    bool
	}{
		"unchanged":                             {queue(early), queue(early), true},
		"without its creation time":             {queue(early), queue(), true},
		"with its Azure path in another case":   {group(), group(groupInLowerCase), true},
		"its URN with another ID":               {queue(early), queue(early, withID("mail")), false},
		"its URN and ID with another ARN":       {queue(early, arn("1")), queue(early, arn("2")), false},
		"replaced through another provider":     {queue(early, small), queue(late, small, otherProvider), false},
		"imported again under its URN":          {queue(early, arn("1")), queue(late, arn("1")), true},
		"imported under another URN":            {queue(early, arn("1")), queue(late, arn("1"), renamed, otherProvider), true},
		"renamed, with no ARN":                  {queue(early, small), queue(early, small, renamed), true},
		"a twin that may be in another account": {queue(early, small), queue(early, small, renamed, otherProvider), false},
		"its ID under another type":             {queue(early), topic(early), false},
		"an unchanged password":                 {password(), password(), true},
		"a renamed password":                    {password(early), password(early, renamed), true},
		"a replaced password":                   {password(early, small), password(late, small), false},
		"another password":                      {password(early, small), password(late, small, renamed), false},
		"another password with no time":         {password(early, small), password(small, renamed), false},
		"two passwords with no times":           {password(small), password(small, renamed), false},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, NewIndex([]*records.State{c.is}).HoldsObjectOf(c.was))
		})
	}
}

func TestAnIndexKeepsEveryStateThatSharesAnID(t *testing.T) {
	index := NewIndex([]*records.State{queue(arn("1")), queue(arn("2"), renamed)})
	require.True(t, index.HoldsObjectOf(queue(arn("1"))))
	require.True(t, index.HoldsObjectOf(queue(arn("2"))))
	require.False(t, index.HoldsObjectOf(queue(arn("3"))))
}
