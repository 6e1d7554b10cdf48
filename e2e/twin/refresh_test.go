package twin

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// These scenarios are about the refresh that plunge turns on, and that stock Pulumi does not do.

const (
	awsVPC       = "aws:index/vpc:Vpc"
	awsGroup     = "aws:index/securityGroup:SecurityGroup"
	awsGroupRule = "aws:index/securityGroupRule:SecurityGroupRule"
)

func inlineRule(port int, ranges ...string) obj {
	return obj{
		"protocol": "tcp", "fromPort": port, "toPort": port, "cidrBlocks": ranges,
		"description": "", "self": false, "ipv6CidrBlocks": []string{}, "prefixListIds": []string{}, "securityGroups": []string{},
	}
}

func groupRule(group string, port int, ranges ...string) obj {
	return res(awsGroupRule, obj{
		"type": "ingress", "securityGroupId": "${" + group + ".id}", "protocol": "tcp", "fromPort": port, "toPort": port, "cidrBlocks": ranges,
	})
}

// changeRule authorizes or revokes one range of a security group.
func changeRule(s *side, action, group string, port int, cidr string) {
	s.moto().query("ec2", action+"SecurityGroupIngress", "GroupId", s.held(group).id, "IpPermissions.1.IpProtocol", "tcp",
		"IpPermissions.1.FromPort", strconv.Itoa(port), "IpPermissions.1.ToPort", strconv.Itoa(port), "IpPermissions.1.IpRanges.1.CidrIp", cidr)
}

func TestTheDefaultRefreshOnTheRealAWSProvider(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, onMoto("aws_vpc", "aws_ec2_tag", "aws_security_group", "aws_security_group_rule", "aws_instance"))
	instance := res("aws:index/instance:Instance", obj{
		"ami": "ami-12c6146b", "instanceType": "m5.large", "availabilityZone": region + "a", "securityGroups": []string{"${first.name}"},
		"ebsBlockDevices": []obj{{"deviceName": "/dev/sdf", "volumeSize": 1}},
	})
	tw.program(obj{
		"network": res(awsVPC, obj{"cidrBlock": "10.0.0.0/16", "tags": obj{"team": "a"}}),
		"cost":    res("aws:index/ec2Tag:Ec2Tag", obj{"resourceId": "${network.id}", "key": "cost", "value": "42"}),
		"web":     res(awsGroup, obj{"vpcId": "${network.id}", "ingresses": []obj{inlineRule(80, "10.0.0.0/16")}}),
		"https":   groupRule("web", 443, "10.0.0.0/16"),
		"first":   res(awsGroup),
		"second":  res(awsGroup),
		"admin":   groupRule("second", 22, "10.1.0.0/16", "10.2.0.0/16"),
		"server":  instance,
		"storage": instance,
	})
	tw.up(noNextPreview)

	// Rules and tags from elsewhere stay, an edited tag is put back, and neither instance is replaced.
	tw.outside(func(s *side) {
		aws := s.moto()
		aws.query("ec2", "CreateTags", "ResourceId.1", s.held("network").id, "Tag.1.Key", "team", "Tag.1.Value", "edited", "Tag.2.Key", "added", "Tag.2.Value", "by hand")
		changeRule(s, "Authorize", "web", 8080, "10.0.0.0/16")
		aws.query("ec2", "ModifyInstanceAttribute", "InstanceId", s.held("server").id, "GroupId.1", s.held("second").id)
		volume := aws.query("ec2", "CreateVolume", "AvailabilityZone", region+"a", "Size", "1").text("volumeId")
		aws.query("ec2", "AttachVolume", "VolumeId", volume, "InstanceId", s.held("storage").id, "Device", "/dev/sdg")
	})
	r := tw.up(repairs("network/tags/team"))
	assert.Regexp(t, `(?s)server.*--refresh`, r.plunge.all(), "a warning names the instance, and the flag that would replace it")

	// The rule now reads as gone, and AWS refuses to make it again, since its other range is still there.
	tw.outside(func(s *side) { changeRule(s, "Revoke", "second", 22, "10.2.0.0/16") })
	failed := tw.onPlunge("up", "--yes")
	require.NotZero(t, failed.code, failed.all())
	assert.Contains(t, failed.all(), "--refresh=false")
	advised := tw.onPlunge("up", "--yes", "--refresh=false", "--expect-no-changes")
	require.Zero(t, advised.code, advised.all())
	require.Empty(t, tw.compareObjects(nil))
}

func TestNewMarkersDoNotLeadToTheRemovalOfWhatOthersHaveAdded(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, onMoto("aws_vpc", "aws_ec2_tag", "aws_security_group", "aws_security_group_rule"))
	program := func(network, web string, port int) {
		tw.program(obj{
			network: res(awsVPC, obj{"cidrBlock": "10.0.0.0/16", "tags": obj{"team": "a"}}, obj{"aliases": []string{urn(awsVPC, "network")}}),
			"cost":  res("aws:index/ec2Tag:Ec2Tag", obj{"resourceId": "${" + network + ".id}", "key": "cost", "value": "42"}),
			web: res(awsGroup, obj{"name": "web", "vpcId": "${" + network + ".id}", "ingresses": []obj{inlineRule(port, "10.0.0.0/16")}},
				obj{"aliases": []string{urn(awsGroup, "web")}}),
			"https": groupRule(web, 443, "10.0.0.0/16"),
		})
	}
	program("network", "web", 80)
	tw.up(noNextPreview)

	// Stock Pulumi calls no provider for a rename, and plunge has both objects updated for their markers.
	program("main", "site", 80)
	tw.up()
	tw.up()
	tw.up("--refresh=false")

	// The provider can still work from the outputs that are recorded.
	program("main", "site", 81)
	tw.up(noNextPreview)
}

func TestTargetingAnObjectThatWasDeletedByHand(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated)
	tw.program(obj{"jobs": res(queue), "reader": res(queue, obj{"value": "${jobs.arn}"}), "writer": res(queue)})
	tw.up(noNextPreview)

	tw.remove("jobs")
	tw.up("--replace", urn(queue, "jobs"))

	tw.remove("reader")
	tw.up("--target-replace", urn(queue, "reader"))

	tw.remove("writer")
	r := tw.up("--target", urn(queue, "writer"), leavesDrift)
	require.Contains(t, r.plunge.all(), "is gone, and is not created again")
}

func TestASavedPlanWithDriftElsewhere(t *testing.T) {
	t.Parallel()
	savedPlanWithDriftElsewhere(newTwin(t, simulated))
}

func savedPlanWithDriftElsewhere(tw *twin) {
	tw.each(func(s *side) { s.env["PULUMI_EXPERIMENTAL"] = "true" })
	plan := func(invoices string) {
		tagged := res(queue, obj{"tags": obj{"team": "a"}})
		tw.program(obj{"invoices": res(queue, obj{"value": invoices}), "orders": tagged, "refunds": tagged, "shipments": tagged, "returns": tagged})
		tw.prepare("preview", "--save-plan", "plan.json")
	}
	drift := func(edited, deleted string) {
		tw.edit(edited, func(o *simcloud.Object) { o.Tags["team"] = "edited" })
		tw.remove(deleted)
	}
	plan("first")
	tw.up(noNextPreview)

	plan("second")
	drift("orders", "refunds")
	tw.up("--plan", "plan.json", leavesDrift)

	// This plan shows the repairs, so those are applied too.
	plan("third")
	tw.up("--plan", "plan.json", repairs("orders/tags/team"), repairs("refunds"), noNextPreview)

	// An update that has no preview keeps to the plan too.
	plan("fourth")
	drift("shipments", "returns")
	tw.up("--plan", "plan.json", "--skip-preview", leavesDrift)
}

func TestThePreviewOfAnUnchangedStackAsJSON(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated)
	tw.program(obj{"jobs": res(queue), "reader": res(topic, obj{"value": "${jobs.arn}"})})
	tw.up(noNextPreview)

	type preview struct {
		Steps         []struct{ Op, URN string }
		ChangeSummary map[string]int
	}
	r := tw.step("preview", "--json")
	require.Equal(t, parse[preview](t, r.stock.stdout), parse[preview](t, r.plunge.stdout))
}

func TestAReferencedStackIsRenamed(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated)
	tw.program(obj{"shared": res(queue)}, obj{"outputs": obj{"arn": "${shared.arn}"}})
	tw.prepare("stack", "init", "base", "--no-select")
	tw.up("--stack", "base", noNextPreview)
	refersTo := func(stack string) {
		tw.program(obj{
			"other":  res("pulumi:pulumi:StackReference", obj{"name": "organization/shop/" + stack}),
			"reader": res(queue, obj{"value": `${other.outputs["arn"]}`}),
		})
	}
	refersTo("base")
	tw.up(noNextPreview)

	tw.prepare("stack", "rename", "core", "--stack", "base")
	tw.prepare("stack", "select", "dev")
	refersTo("core")
	tw.up()
}

func TestTheDefaultRefreshOnRealKubernetes(t *testing.T) {
	t.Parallel()
	rig.Part(t, "kubernetes")
	tw := newTwin(t, onKubernetes(rig.Kubernetes(t)))
	app := obj{"app": "web"}
	tw.program(obj{"web": res("kubernetes:apps/v1:Deployment", obj{
		// The cluster has no nodes, so no pod ever becomes ready.
		"metadata": obj{"labels": app, "annotations": obj{"pulumi.com/skipAwait": "true"}},
		"spec": obj{
			"replicas": 2, "selector": obj{"matchLabels": app},
			"template": obj{"metadata": obj{"labels": app}, "spec": obj{"containers": []obj{{"name": "app", "image": "app"}}}},
		},
	})}, obj{"outputs": obj{"name": "${web.metadata.name}"}})
	tw.up(noNextPreview)

	tw.outside(func(s *side) {
		s.kubernetes().patch("web", obj{"metadata": obj{"labels": obj{"added": "elsewhere"}}, "spec": obj{"minReadySeconds": 5}})
	})
	tw.up(noNextPreview)

	tw.outside(func(s *side) { s.kubernetes().patch("web", obj{"spec": obj{"replicas": 5}}) })
	// The field now has another manager, as it would under an autoscaler, and the repair does not force it.
	r := tw.up(leavesDrift)
	require.Contains(t, r.plunge.all(), "could not be undone. The run went on")
}
