package twin

import (
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/sandbox"
	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// Some of the simulated cloud's types.
const (
	queue        = "aws:sqs/queue:Queue"
	topic        = "aws:sns/topic:Topic"
	role         = "aws:iam/role:Role"
	vpc          = "aws:ec2/vpc:Vpc"
	bucketPolicy = "aws:s3/bucketPolicy:BucketPolicy"
)

const region = sandbox.Region

type simulatedCloud struct {
	simcloud.Cloud
	side *side
}

// simulated is a setup that gives a side the simulated cloud, whose provider is installed as aws.
func simulated(s *side) {
	c := simulatedCloud{Cloud: simcloud.Cloud(s.mkdir("cloud")), side: s}
	s.cloud, s.env[simcloud.AutonameVariable] = c, "true"
	sandbox.UseSimulatedCloud(s.t, s.env, c.Cloud)
	alsoAs("aws")(s)
}

// alsoAs is a setup that installs the simulated cloud's provider under another name, such as gcp.
func alsoAs(pkg string) func(*side) {
	return func(s *side) { s.install(binaries.Path("provider"), pkg, "1.0.0") }
}

func (s *side) simcloud() simcloud.Cloud { return s.cloud.(simulatedCloud).Cloud }

func (c simulatedCloud) objects() (objects []object) {
	live, err := c.Objects()
	require.NoError(c.side.t, err)
	for _, o := range live {
		objects = append(objects, c.describe(o))
	}
	return objects
}

func (c simulatedCloud) describe(o simcloud.Object) object {
	birth, err := c.Removals(o)
	require.NoError(c.side.t, err)
	// Every field of the object is compared, whichever the simulated cloud has.
	fields := parse[obj](c.side.t, encode(c.side.t, o))
	delete(fields, "tags")
	return object{
		kind: o.Kind, id: o.ID, arn: "arn:sim:" + o.Kind + ":" + o.Region + ":" + o.ID, names: []string{o.Name},
		birth: strconv.Itoa(birth), tags: o.Tags, fields: fields,
	}
}

// simulatedObject returns the object that a resource holds.
func (s *side) simulatedObject(resource string) simcloud.Object {
	held := s.held(resource)
	o, err := s.simcloud().Get(held.fields["region"].(string), held.kind, held.id)
	require.NoError(s.t, err)
	if o.Tags == nil {
		o.Tags = map[string]string{}
	}
	return *o
}

// edit changes, from outside, the simulated object that a resource holds.
func (tw *twin) edit(resource string, change func(*simcloud.Object)) {
	tw.outside(func(s *side) {
		o := s.simulatedObject(resource)
		change(&o)
		require.NoError(tw.t, s.simcloud().Put(o))
	})
}

// remove deletes, from outside, the simulated object that a resource holds.
func (tw *twin) remove(resource string) {
	tw.outside(func(s *side) { require.NoError(tw.t, s.simcloud().Remove(s.simulatedObject(resource))) })
}

// faults replaces the ways in which both simulated clouds misbehave.
func (tw *twin) faults(faults ...simcloud.Fault) {
	tw.each(func(s *side) { require.NoError(tw.t, s.simcloud().SetRules(simcloud.Rules{Faults: faults})) })
}
