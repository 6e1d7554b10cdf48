package policy

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

// managedPolicySize is the most characters that IAM takes in a managed policy, apart from white space.
const managedPolicySize = 6144

// These are the actions that the policy does not deny on other stacks' objects. IAM has no wildcard for a service, so
// the reads are named service by service. Not every service has all three verbs, but a pattern that matches no action
// does no harm.
var (
	readVerbs    = []string{"Describe*", "Get*", "List*"}
	readServices = strings.Fields(`acm autoscaling cloudformation cloudfront cloudwatch dynamodb ec2 ecr ecs eks elasticache
		elasticfilesystem elasticloadbalancing events iam kinesis kms lambda logs rds s3 secretsmanager sns sqs ssm states`)
	// The bucket that holds plunge's records, and a stack's secrets, are often encrypted with another stack's key.
	keyUses = []string{"kms:Decrypt", "kms:Encrypt", "kms:GenerateDataKey*"}

	validAction = regexp.MustCompile(`^[A-Za-z0-9-]+:[A-Za-z0-9*?]+$`)
)

type document struct {
	Version   string
	Statement []statement
}

type statement struct {
	Sid       string
	Effect    string
	Action    []string `json:",omitempty"`
	NotAction []string `json:",omitempty"`
	Resource  string
	Condition condition
}

// condition is an IAM condition that holds if a key is in the request's context and has none of some values. It needs
// the Null test, since StringNotEquals alone also holds for a key that is absent.
type condition struct {
	Null            map[string]string
	StringNotEquals map[string][]string
}

func noneOf(key string, values []string) condition {
	return condition{Null: map[string]string{key: "false"}, StringNotEquals: map[string][]string{key: values}}
}

// AWS returns the JSON of an IAM policy for the role that deploys the stacks. On an object that is tagged as another
// stack's, it denies every action but the reads of common services, the use of a KMS key, and the actions in excepted,
// such as ec2:RunInstances for a shared subnet. It also denies any request that would tag an object as another stack's,
// whatever is in excepted. It grants nothing, so the role needs other policies for its access.
func AWS(stacks []records.Stack, excepted []string) (string, error) {
	ours, err := stackMarkers(markers.AWSTags, stacks)
	if err != nil {
		return "", err
	}
	// An empty marker names no stack, and `plunge release` may write one while it takes the markers off.
	ours = append(ours, "")
	var notDenied []string
	for _, service := range readServices {
		for _, verb := range readVerbs {
			notDenied = append(notDenied, service+":"+verb)
		}
	}
	for _, action := range excepted {
		if !validAction.MatchString(action) {
			return "", fmt.Errorf("%q is not an IAM action; write it as in ec2:RunInstances or 'glue:Get*'", action)
		}
	}
	notDenied = lists.AppendNew(append(notDenied, keyUses...), excepted...)
	policy := document{Version: "2012-10-17", Statement: []statement{{
		Sid: "LeaveOtherStacksObjectsAlone", Effect: "Deny", NotAction: notDenied, Resource: "*",
		Condition: noneOf("aws:ResourceTag/"+markers.StackKey, ours),
	}, {
		Sid: "WriteNoOtherStacksMarker", Effect: "Deny", Action: []string{"*"}, Resource: "*",
		Condition: noneOf("aws:RequestTag/"+markers.StackKey, ours),
	}}}
	text, err := json.MarshalIndent(policy, "", "  ")
	if size := len(strings.Join(strings.Fields(string(text)), "")); size > managedPolicySize {
		return "", fmt.Errorf("the policy has %d characters, and IAM takes %d; name fewer stacks, or shorten the actions with wildcards", size, managedPolicySize)
	}
	return string(text) + "\n", err
}
