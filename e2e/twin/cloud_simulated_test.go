package twin

import (
	"net/http/httptest"
	"strconv"

	"github.com/stretchr/testify/require"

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

const region = "us-east-1"

type simulatedCloud struct {
	simcloud.Cloud
	side *side
}

// simulated is a setup that gives a side the simulated cloud, whose provider is installed as aws.
func simulated(s *side) {
	c := simulatedCloud{Cloud: simcloud.Cloud(s.mkdir("cloud")), side: s}
	index := httptest.NewServer(&simcloud.Index{Cloud: c.Cloud})
	s.t.Cleanup(index.Close)
	s.cloud = c
	s.useAWSAt(index.URL)
	s.env[simcloud.DirVariable], s.env[simcloud.AutonameVariable], s.env["SIMCLOUD_REGION"] = string(c.Cloud), "true", region
	alsoAs("aws")(s)
}

// alsoAs is a setup that installs the simulated cloud's provider under another name, such as gcp.
func alsoAs(pkg string) func(*side) {
	return func(s *side) { s.install(binaries.Path("provider"), pkg, "1.0.0") }
}

// useAWSAt sends every call of AWS, a provider's or plunge's own, to a server of the test.
func (s *side) useAWSAt(url string) {
	s.env["AWS_ENDPOINT_URL"], s.env["AWS_REGION"] = url, region
	s.env["AWS_ACCESS_KEY_ID"], s.env["AWS_SECRET_ACCESS_KEY"] = "test", "test"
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
