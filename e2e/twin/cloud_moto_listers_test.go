package twin

import (
	"fmt"
	"strings"
)

// motoLister lists the objects that some Terraform types make or change. Of each object it has the fields that a
// program can set, and not those that AWS fills in at random, such as addresses and times.
type motoLister struct {
	types []string
	list  func(motoCloud) []object
}

var motoListers = []motoLister{
	{[]string{"aws_vpc", "aws_default_vpc", "aws_subnet", "aws_security_group", "aws_security_group_rule", "aws_ec2_tag", "aws_instance"}, listNetworks},
	{[]string{"aws_vpc_peering_connection", "aws_vpc_peering_connection_accepter"}, listPeeringConnections},
	{[]string{"aws_instance"}, listInstances},
	{[]string{"aws_iam_role", "aws_iam_role_policy_attachment", "aws_iam_instance_profile"}, listRoles},
	{[]string{"aws_sns_topic", "aws_sns_topic_subscription"}, listTopics},
	{[]string{"aws_cloudwatch_log_group"}, listLogGroups},
}

func ec2Object(kind string, e element, id string, fields ...string) object {
	return object{kind: kind, id: e.text(id), tags: e.at("tagSet").pairs("key", "value"), fields: e.fields(fields...)}
}

func listNetworks(m motoCloud) (objects []object) {
	for _, e := range m.query("ec2", "DescribeVpcs").at("vpcSet").Children {
		o := ec2Object("VPC", e, "vpcId", "cidrBlock", "instanceTenancy")
		if e.text("isDefault") == "true" {
			o.role = "the default VPC"
		}
		objects = append(objects, o)
	}
	for _, e := range m.query("ec2", "DescribeSubnets").at("subnetSet").Children {
		o := ec2Object("subnet", e, "subnetId", "vpcId", "cidrBlock", "availabilityZone")
		if e.text("defaultForAz") == "true" {
			o.role = "the default subnet of " + e.text("availabilityZone")
		}
		objects = append(objects, o)
	}
	for _, e := range m.query("ec2", "DescribeSecurityGroups").at("securityGroupInfo").Children {
		o := ec2Object("security group", e, "groupId", "vpcId", "groupName", "groupDescription")
		o.fields["ingress"], o.fields["egress"] = rules(e.at("ipPermissions")), rules(e.at("ipPermissionsEgress"))
		if name := e.text("groupName"); name == "default" {
			o.role = "a default security group"
		} else {
			o.names = []string{name}
		}
		objects = append(objects, o)
	}
	return objects
}

// rules has one member for each source of each permission.
func rules(permissions element) (all set) {
	for _, p := range permissions.Children {
		for _, source := range append(p.at("ipRanges").each("cidrIp"), p.at("groups").each("groupId")...) {
			all = append(all, fmt.Sprintf("%s %s-%s %s", p.text("ipProtocol"), p.text("fromPort"), p.text("toPort"), source))
		}
	}
	return all
}

func listPeeringConnections(m motoCloud) (objects []object) {
	for _, e := range m.query("ec2", "DescribeVpcPeeringConnections").at("vpcPeeringConnectionSet").Children {
		o := ec2Object("peering connection", e, "vpcPeeringConnectionId")
		o.fields = obj{"from": e.text("requesterVpcInfo", "vpcId"), "to": e.text("accepterVpcInfo", "vpcId"), "status": e.text("status", "code")}
		if o.fields["status"] != "deleted" {
			objects = append(objects, o)
		}
	}
	return objects
}

func listInstances(m motoCloud) (objects []object) {
	for _, reservation := range m.query("ec2", "DescribeInstances").at("reservationSet").Children {
		for _, e := range reservation.at("instancesSet").Children {
			o := ec2Object("instance", e, "instanceId", "instanceType", "imageId", "subnetId")
			o.fields["groups"], o.fields["devices"] = e.at("groupSet").each("groupId"), e.at("blockDeviceMapping").each("deviceName")
			if e.text("instanceState", "name") != "terminated" {
				objects = append(objects, o)
			}
		}
	}
	return objects
}

func listRoles(m motoCloud) (objects []object) {
	for _, e := range m.query("iam", "ListRoles").at("ListRolesResult", "Roles").Children {
		name := e.text("RoleName")
		o := object{kind: "role", id: name, arn: e.text("Arn"), birth: e.text("RoleId"), fields: e.fields("RoleName", "Path", "Description", "AssumeRolePolicyDocument")}
		o.tags = m.query("iam", "ListRoleTags", "RoleName", name).at("ListRoleTagsResult", "Tags").pairs("Key", "Value")
		attached := m.query("iam", "ListAttachedRolePolicies", "RoleName", name)
		o.fields["policies"] = attached.at("ListAttachedRolePoliciesResult", "AttachedPolicies").each("PolicyArn")
		objects = append(objects, o)
	}
	for _, e := range m.query("iam", "ListInstanceProfiles").at("ListInstanceProfilesResult", "InstanceProfiles").Children {
		o := object{
			kind: "instance profile", id: e.text("InstanceProfileName"), arn: e.text("Arn"), birth: e.text("InstanceProfileId"),
			tags: e.at("Tags").pairs("Key", "Value"), fields: e.fields("InstanceProfileName", "Path"),
		}
		o.fields["roles"] = e.at("Roles").each("RoleName")
		objects = append(objects, o)
	}
	return objects
}

func listTopics(m motoCloud) (objects []object) {
	for _, e := range m.query("sns", "ListTopics").at("ListTopicsResult", "Topics").Children {
		arn := e.text("TopicArn")
		attributes := m.query("sns", "GetTopicAttributes", "TopicArn", arn).at("GetTopicAttributesResult", "Attributes").pairs("key", "value")
		objects = append(objects, object{
			kind: "topic", id: arn, names: []string{arn[strings.LastIndex(arn, ":")+1:]},
			tags:   m.query("sns", "ListTagsForResource", "ResourceArn", arn).at("ListTagsForResourceResult", "Tags").pairs("Key", "Value"),
			fields: obj{"arn": arn, "displayName": attributes["DisplayName"], "policy": attributes["Policy"]},
		})
	}
	for _, e := range m.query("sns", "ListSubscriptions").at("ListSubscriptionsResult", "Subscriptions").Children {
		arn := e.text("SubscriptionArn")
		objects = append(objects, object{
			kind: "subscription", id: arn, names: []string{arn[strings.LastIndex(arn, ":")+1:]}, fields: e.fields("TopicArn", "Protocol", "Endpoint"),
		})
	}
	return objects
}

func listLogGroups(m motoCloud) (objects []object) {
	for _, group := range m.call("logs", "Logs_20140328.DescribeLogGroups", obj{})["logGroups"].([]any) {
		group := group.(obj)
		name := group["logGroupName"].(string)
		o := object{
			kind: "log group", id: name, birth: fmt.Sprint(group["creationTime"]), tags: map[string]string{},
			fields: obj{"name": name, "retentionInDays": group["retentionInDays"]},
		}
		tags, _ := m.call("logs", "Logs_20140328.ListTagsLogGroup", obj{"logGroupName": name})["tags"].(obj)
		for key, value := range tags {
			o.tags[key] = value.(string)
		}
		objects = append(objects, o)
	}
	return objects
}
