package simulation

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/markers"
)

// The types differ in how a lost object can be found, and in what a create does with a name that is taken.
const (
	// A queue and a topic have a name, which gives their ID. A create takes over an object that has the name.
	queueType tokens.Type = "aws:sqs/queue:Queue"
	topicType tokens.Type = "aws:sns/topic:Topic"
	// A role's name is its ID, and a create fails if that is taken.
	roleType tokens.Type = "aws:iam/role:Role"
	// A VPC has no name. It can be found only through the index.
	vpcType tokens.Type = "aws:ec2/vpc:Vpc"
	// A policy has neither a name nor tags, and cannot be found at all.
	policyType tokens.Type = "aws:s3/bucketPolicy:BucketPolicy"

	componentType tokens.Type = "shop:index:Site"
	providerType  tokens.Type = "pulumi:providers:aws"
)

const (
	region, account = "us-east-1", "123456789012"
	// outsidersTopic is the object that programs read with `get`.
	outsidersTopic = "arn:aws:sns:" + region + ":" + account + ":theirs"
	// indexWait is the default of PLUNGE_INDEX_WAIT. The index lags by up to maxLag.
	indexWait, maxLag = time.Minute, 45 * time.Second
)

func hasName(kind tokens.Type) bool {
	return kind == queueType || kind == topicType || kind == roleType
}

// object is one thing in the cloud.
type object struct {
	kind    tokens.Type
	id, arn string
	// properties are the inputs of its last create or update. They are replaced whole, and never changed.
	properties *structpb.Struct
	// It is in the index from listedFrom, and stays there for a while after it has been deleted.
	listedFrom, listedUntil time.Time

	// The rest is for the checks. creator is nil for an outsider's object.
	creator   *process
	createdAs resource.URN
	// racingURNs are set if two runs of one stack have created it under different URNs, before either knew of the other's.
	racingURNs []resource.URN
	// markedBy has last changed its markers, at markedAt. It is nil if someone did so by hand.
	markedBy *process
	markedAt time.Time
	// ownTags are the tags that it had before someone changed its markers by hand.
	ownTags *structpb.Value
	// hasDouble is set if it has no name, and someone has since put its resource's markers on another object, which may pass for it.
	hasDouble bool
	// givenTo has the stacks to which a move or a rename has given it.
	givenTo []place
	// recordedAt is when a record first had it, if one ever has, and recordedBy wrote that record.
	recordedAt time.Time
	recordedBy *process
	// isLetGo is set once a command has dropped its record on purpose.
	isLetGo bool
}

func (o *object) text(name string) string { return o.properties.Fields[name].GetStringValue() }

func (o *object) markers() markers.Tags {
	tags := markers.Tags{}
	for key, value := range o.properties.Fields["tags"].GetStructValue().GetFields() {
		tags[key] = value.GetStringValue()
	}
	return tags
}

// set gives the object new properties. by is nil for a change by hand.
func (o *object) set(properties *structpb.Struct, by *process) {
	if o.properties == nil || !proto.Equal(o.properties.Fields["tags"], properties.Fields["tags"]) {
		o.markedBy, o.markedAt = by, time.Now()
	}
	o.properties = properties
}

// setByHand changes one property. A nil value removes it.
func (o *object) setByHand(name string, value *structpb.Value) {
	fields := maps.Clone(o.properties.Fields)
	if fields[name] = value; value == nil {
		delete(fields, name)
	}
	o.set(&structpb.Struct{Fields: fields}, nil)
}

// cloud is one region of one account. The world's mutex guards it.
type cloud struct {
	objects map[string]*object
	// all has every object that there has been, in order.
	all []*object
}

func newCloud() *cloud {
	c := &cloud{objects: map[string]*object{}}
	c.add(topicType, "theirs", 0).set(&structpb.Struct{Fields: map[string]*structpb.Value{"name": structpb.NewStringValue("theirs")}}, nil)
	return c
}

// addressOf returns the ID and the ARN of a new object.
func (c *cloud) addressOf(kind tokens.Type, name string) (id, arn string) {
	const scope = region + ":" + account + ":"
	switch kind {
	case queueType:
		return "https://sqs." + region + ".amazonaws.com/" + account + "/" + name, "arn:aws:sqs:" + scope + name
	case topicType:
		return "arn:aws:sns:" + scope + name, "arn:aws:sns:" + scope + name
	case roleType:
		return name, "arn:aws:iam::" + account + ":role/" + name
	case vpcType:
		id = fmt.Sprintf("vpc-%03d", len(c.all))
		return id, "arn:aws:ec2:" + scope + "vpc/" + id
	}
	return fmt.Sprintf("policy-%03d", len(c.all)), ""
}

func (c *cloud) add(kind tokens.Type, name string, lag time.Duration) *object {
	o := &object{kind: kind, listedFrom: time.Now().Add(lag)}
	o.id, o.arn = c.addressOf(kind, name)
	c.objects[o.id], c.all = o, append(c.all, o)
	return o
}

func (c *cloud) remove(id string, lag time.Duration) {
	if o := c.objects[id]; o != nil {
		o.listedUntil = time.Now().Add(lag)
		delete(c.objects, id)
	}
}

// live returns the objects that stacks have made and that exist, in the order of their creation.
func (c *cloud) live() []*object {
	return slices.DeleteFunc(slices.Clone(c.all), func(o *object) bool { return o.creator == nil || c.objects[o.id] != o })
}

// index lists the objects that have a stack's marker, as far as the index knows.
func (c *cloud) index(stack string) listers.Listing {
	listing := listers.Listing{Scope: listers.Scope{Partition: "aws", Region: region, Account: account}}
	for _, o := range c.all {
		isListed := !time.Now().Before(o.listedFrom) && (o.listedUntil.IsZero() || time.Now().Before(o.listedUntil))
		if tags := o.markers(); isListed && tags.Stack() == stack {
			listing.Objects = append(listing.Objects, listers.Object{Ref: o.arn, Markers: tags})
		}
	}
	return listing
}

// meddle makes a change by hand, to the first object of a resource. It needs the mutex.
func (w *world) meddle(m meddling) {
	live := w.cloud.live()
	i := slices.IndexFunc(live, func(o *object) bool { return letterOf(o.createdAs) == m.letter })
	if i < 0 {
		return
	}
	o := live[i]
	switch tags := o.properties.Fields["tags"]; {
	case m.kind == deleteObject:
		w.cloud.remove(o.id, 0)
	case m.kind == changeValue:
		o.setByHand("value", structpb.NewStringValue("changed by hand"))
	case tags == nil || o.ownTags != nil:
		return
	case m.kind == takeObject:
		o.ownTags = tags
		o.setByHand("tags", structpb.NewStructValue(&structpb.Struct{Fields: map[string]*structpb.Value{
			markers.StackKey: structpb.NewStringValue("other/dev"), markers.URNKey: structpb.NewStringValue("x:y:Z::theirs"),
		}}))
	default:
		o.ownTags = tags
		o.setByHand("tags", nil)
	}
	w.reach(faultGroup, "someone "+string(m.kind))
	w.trace("someone", "%s %s", m.kind, o.id)
}
