package listers

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plunge-iac/plunge/internal/catalog"
)

// awsCloud is the [cloud] of the aws and aws-native providers, which lists objects by their ARNs.
type awsCloud struct {
	// bridged is set for the provider that is bridged from Terraform, where each resource may name a region of its own.
	bridged bool
}

func (awsCloud) parse(arn string, scope Scope) (string, Scope) {
	fields := strings.SplitN(arn, ":", 6)
	if len(fields) != 6 || fields[0] != "arn" || fields[5] == "" {
		return "", scope
	}
	return fields[2] + ":" + fields[5], Scope{Partition: fields[1], Region: fields[3], Account: cmp.Or(fields[4], scope.Account)}
}

func (c awsCloud) homeOf(input Input, scope Scope) Scope {
	if c.bridged {
		scope.Region = cmp.Or(input("region"), scope.Region)
	}
	return scope
}

func (c awsCloud) input(_ catalog.Part, name string, input Input) string {
	switch value := input(name); name {
	case "cluster":
		return value[strings.LastIndex(value, "/")+1:] // It may be an ARN.
	case "path":
		return cmp.Or(value, "/")
	case "eventBusName":
		return c.customBus(value)
	default:
		return value
	}
}

// customBus returns an event rule's bus as it is written in the rule's ID. For the default bus it returns "", so that
// the form with a bus cannot be filled and the next form, which has none, is used.
func (c awsCloud) customBus(nameOrARN string) string {
	if _, name, isARN := strings.Cut(nameOrARN, ":event-bus/"); isARN && !c.bridged {
		nameOrARN = name
	}
	if nameOrARN == "default" {
		return ""
	}
	return nameOrARN
}

// finish adds the suffix by which the Terraform provider imports from a region other than its own.
func (c awsCloud) finish(id string, home, scope Scope) string {
	if c.bridged && id != "" && home.Region != "" && scope.Region != "" && home.Region != scope.Region {
		return id + "@" + home.Region
	}
	return id
}

// maxJoined is the most segments of an ARN that are tried as the parts of one ID.
const maxJoined = 3

// guesses returns the ARN, its last segment, and all that follows the kind of resource. An ARN with several names, as a child's has, also gives
// those names joined in either order, with each of the separators that the provider uses.
func (c awsCloud) guesses(arn, name string) []string {
	_, resource, _ := strings.Cut(name, ":")
	resource = strings.TrimPrefix(resource, "/")
	segments := strings.FieldsFunc(resource, func(r rune) bool { return r == '/' || r == ':' })
	if len(segments) == 0 {
		return []string{arn}
	}
	guesses := []string{arn, segments[len(segments)-1], resource[strings.IndexAny(resource, "/:")+1:]}
	// The names either alternate with words, as in mesh/a/virtualNode/b, or all follow one word, as in nodegroup/a/b.
	var alternate []string
	for i := 1; i < len(segments); i += 2 {
		alternate = append(alternate, segments[i])
	}
	names := segments[1:]
	if len(segments)%2 == 0 && len(segments) > 2 {
		names = alternate
	}
	if len(names) < 2 || len(names) > maxJoined {
		return guesses
	}
	backwards, separators := slices.Clone(names), []string{"|"}
	if slices.Reverse(backwards); c.bridged {
		separators = []string{"/", ",", ":"}
	}
	for _, separator := range separators {
		guesses = append(guesses, strings.Join(names, separator), strings.Join(backwards, separator))
	}
	return append(guesses, names[0])
}

// wholeARN returns the shape of the ARNs of a form.
func wholeARN(form catalog.Form) catalog.Shape {
	where := ":{REGION}:{ACCOUNT}:"
	if form.NoRegion {
		where = "::{ACCOUNT}:"
	}
	return catalog.Shape("arn:{PARTITION}:" + strings.Replace(string(form.Listed), ":", where, 1))
}

// AWSGlobalKind returns, for an AWS type whose objects are in no region, their ARNs' service and kind of
// resource, such as "iam:role". For any other type it returns "".
func (t Type) AWSGlobalKind() string {
	r, ok := t.rules().(formRules)
	// A bucket's ARN names no region, but the bucket is in one.
	if !ok || !r.Listed || len(r.Forms) == 0 || !r.Forms[0].NoRegion || strings.HasPrefix(string(r.Forms[0].Listed), "s3:") {
		return ""
	}
	kind, _, _ := strings.Cut(string(r.Forms[0].Listed), "{")
	kind, _, _ = strings.Cut(kind, "/")
	return strings.TrimSuffix(kind, ":")
}

// awsDomains has the partitions whose hosts are not under amazonaws.com.
var awsDomains = map[string]string{
	"aws-cn":    "amazonaws.com.cn",
	"aws-eusc":  "amazonaws.eu",
	"aws-iso":   "c2s.ic.gov",
	"aws-iso-b": "sc2s.sgov.gov",
	"aws-iso-e": "cloud.adc-e.uk",
	"aws-iso-f": "csp.hci.ic.gov",
}

func awsDomainOf(partition string) string { return cmp.Or(awsDomains[partition], "amazonaws.com") }
