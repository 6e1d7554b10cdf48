package policy

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/markers"
	"github.com/plunge-iac/plunge/records"
)

var shop = []records.Stack{{Project: "shop", Name: "prod"}}

// denies evaluates a printed policy as the IAM User Guide says. It knows only the guide's keys and operators that
// the policy should use, and fails on any other.
func denies(t *testing.T, policy, action string, onObject, inRequest markers.Tags) bool {
	var parsed struct {
		Statement []struct {
			Effect, Resource  string
			Action, NotAction []string
			Condition         map[string]map[string]any
		}
	}
	require.NoError(t, json.Unmarshal([]byte(policy), &parsed))
	names := func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(action))
		return matched
	}
	for _, s := range parsed.Statement {
		require.Equal(t, []string{"Deny", "*"}, []string{s.Effect, s.Resource})
		holds := slices.ContainsFunc(s.Action, names) || s.NotAction != nil && !slices.ContainsFunc(s.NotAction, names)
		for operator, tests := range s.Condition {
			for key, wanted := range tests {
				source, tag, _ := strings.Cut(key, "/")
				context := map[string]markers.Tags{"aws:ResourceTag": onObject, "aws:RequestTag": inRequest}
				require.Contains(t, context, source)
				value, present := context[source][tag]
				switch operator {
				case "Null":
					holds = holds && fmt.Sprint(!present) == wanted
				case "StringNotEquals":
					holds = holds && (!present || !slices.Contains(wanted.([]any), any(value)))
				default:
					t.Fatalf("unknown operator %s", operator)
				}
			}
		}
		if holds {
			return true
		}
	}
	return false
}

func TestWhatTheAWSPolicyDenies(t *testing.T) {
	policy, err := AWS(append(shop, records.Stack{Project: "shop", Name: "former"}), []string{"ec2:RunInstances"})
	require.NoError(t, err)
	of := func(project, stack string) markers.Tags {
		tags, err := markers.AWSTags.For(records.Stack{Project: project, Name: stack}.RootURN())
		require.NoError(t, err)
		return tags
	}
	ours, former, theirs := of("shop", "prod"), of("shop", "former"), of("shop", "prod2")
	for name, c := range map[string]struct {
		action              string
		onObject, inRequest markers.Tags
		denied              bool
	}{
		"create ours":                    {"sqs:CreateQueue", nil, ours, false},
		"change ours":                    {"sqs:SetQueueAttributes", ours, nil, false},
		"delete ours":                    {"sqs:DeleteQueue", ours, nil, false},
		"claim an unmarked object":       {"sqs:TagQueue", markers.Tags{"team": "blue"}, ours, false},
		"release ours":                   {"sqs:UntagQueue", ours, nil, false},
		"blank ours":                     {"sqs:TagQueue", ours, markers.Tags{markers.StackKey: ""}, false},
		"blank theirs":                   {"sqs:TagQueue", theirs, markers.Tags{markers.StackKey: ""}, true},
		"mark anew after a rename":       {"sqs:TagQueue", former, ours, false},
		"delete a record-owned object":   {"route53:DeleteHostedZone", nil, nil, false},
		"read their markers":             {"sqs:ListQueueTags", theirs, nil, false},
		"decrypt with their key":         {"kms:Decrypt", theirs, nil, false},
		"an excepted action on theirs":   {"ec2:RunInstances", theirs, ours, false},
		"change theirs":                  {"sqs:SetQueueAttributes", theirs, nil, true},
		"delete theirs":                  {"sqs:DeleteQueue", theirs, nil, true},
		"delete their key":               {"kms:ScheduleKeyDeletion", theirs, nil, true},
		"delete theirs in any service":   {"glue:DeleteJob", theirs, nil, true},
		"take their markers off":         {"sqs:UntagQueue", theirs, nil, true},
		"write ours over theirs":         {"sqs:TagQueue", theirs, ours, true},
		"forge theirs on a new object":   {"sqs:CreateQueue", nil, theirs, true},
		"forge theirs on ours":           {"sqs:TagQueue", ours, theirs, true},
		"forge theirs where excepted":    {"ec2:RunInstances", nil, theirs, true},
		"a name that differs in case":    {"sqs:DeleteQueue", of("shop", "Prod"), nil, true},
		"a stack of one name, elsewhere": {"sqs:DeleteQueue", of("bank", "prod"), nil, true},
	} {
		require.Equal(t, c.denied, denies(t, policy, c.action, c.onObject, c.inRequest), name)
	}
}

func TestBadInputMakesNoPolicy(t *testing.T) {
	for _, name := range []string{"*", "pro?", "${aws:username}", `a"b`, "a\nb", ""} {
		stacks := append(shop, records.Stack{Project: "shop", Name: name})
		_, err := AWS(stacks, nil)
		require.ErrorContains(t, err, "cannot name a project or a stack")
		_, err = Kubernetes(stacks, Subjects{Users: []string{"ci"}}, Subjects{})
		require.ErrorContains(t, err, "cannot name a project or a stack")
	}
	for _, action := range []string{"*", "*:Delete*", "ec2", "ec2:${x}", ""} {
		_, err := AWS(shop, []string{action})
		require.ErrorContains(t, err, "is not an IAM action")
	}
	_, err := AWS(shop, []string{"ec2:" + strings.Repeat("A", managedPolicySize)})
	require.ErrorContains(t, err, "IAM takes 6144")
	for problem, deployer := range map[string]Subjects{
		"with --user or --group":    {},
		`"" cannot name a user`:     {Users: []string{""}},
		`"\xff" cannot name a user`: {Groups: []string{"\xff"}},
		"cluster's own controllers": {Groups: []string{"system:authenticated"}},
	} {
		_, err = Kubernetes(shop, deployer, Subjects{})
		require.ErrorContains(t, err, problem)
	}
}

func TestMotoTakesTheLongestNames(t *testing.T) {
	longest := strings.Repeat("x", 100)
	policy, err := AWS([]records.Stack{{Project: longest, Name: longest}}, []string{"glue:Get*"})
	require.NoError(t, err)
	client := iam.New(iam.Options{
		BaseEndpoint: new(rig.Moto(t)), Region: "us-east-1", Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
	})
	_, err = client.CreatePolicy(t.Context(), &iam.CreatePolicyInput{PolicyName: new("good"), PolicyDocument: &policy})
	require.NoError(t, err)
	_, err = client.CreatePolicy(t.Context(), &iam.CreatePolicyInput{PolicyName: new("bad"), PolicyDocument: new(strings.ReplaceAll(policy, "NotEquals", "Unlike"))})
	require.ErrorContains(t, err, "MalformedPolicyDocument", "it does check the operators")
}
