package autoname

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/markers"
)

const prefix = "urn:pulumi:floci::corpus-aws-ts::"

func nameOf(native, tail string) string {
	urn := resource.URN(prefix + tail)
	return uniqueNames[native].Name(urn, Hash(urn))
}

func TestNames(t *testing.T) {
	require.Equal(t, "events-76012a7", nameOf("aws_sqs_queue", "aws:sqs/queue:Queue::events"))
	require.Equal(t, "docs-notify-313a6f6", nameOf("aws_sns_topic", "corpus:index:Site$aws:sns/topic:Topic::docs-notify"))

	urn := resource.URN(prefix + "aws:sqs/queue:Queue::events")
	require.NotEqual(t, Hash(urn), Hash("urn:pulumi:prod::corpus-aws-ts::aws:sqs/queue:Queue::events"))
	// Live objects have these names, so the formula may never change.
	require.Equal(t, "9876616", SuccessorHash(urn, "events-76012a7"))
	require.Equal(t, "deadbeef-"+SuccessorHash(urn, "deadbeef-76012a7.fifo")+".fifo", SuccessorName(urn, "deadbeef-76012a7.fifo"))
}

func TestFitting(t *testing.T) {
	for _, c := range []struct {
		rule       Rule
		name, want string
	}{
		{Rule{others: "-"}, "a (b)#[0]*", "a-b-0-1234567"},
		{Rule{others: "-_./"}, "/app/web_1.log", "/app/web_1.log-1234567"},
		{Rule{maxLength: 12, others: "-", lower: true}, "Web-Server", "web-1234567"},
		{Rule{maxLength: 12}, "Web-Server", "WebSe1234567"},
		{Rule{others: "-"}, "日本", "r-1234567"},
	} {
		require.Equal(t, c.want, c.rule.Name(resource.URN(prefix+"a:b:C::"+c.name), "1234567"))
	}
}

func TestAnyNameFitsEachRuleAndKeepsItsHash(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	pieces := []string{"a", "B", "-", "_", ".", "/", " ", "é", "$", "::", strings.Repeat("x", 40)}
	for native, rule := range uniqueNames {
		allowed := regexp.MustCompile(`^[a-zA-Z0-9` + strings.ReplaceAll(rule.others, "-", `\-`) + `]+$`)
		for range 50 {
			name := "n"
			for range r.IntN(30) {
				name += pieces[r.IntN(len(pieces))]
			}
			urn := resource.URN(prefix + "a:b:C::" + name)
			for _, spelling := range rule.Spellings() {
				got := spelling.Name(urn, Hash(urn))
				require.Regexp(t, allowed, got, native)
				require.LessOrEqual(t, len(got), rule.maxLength, native)
				require.True(t, strings.HasSuffix(got, Hash(urn)) && (!rule.lower || got == strings.ToLower(got)), got)
			}
		}
	}
}

func TestCover(t *testing.T) {
	named := markers.NameInput{Path: "name"}
	identifying := markers.NameInput{Path: "name", MaxLength: 12, Identifies: true}
	for _, c := range []struct {
		pkg       tokens.Type
		described markers.Type
		lost      bool
		want      string
	}{
		{"aws", markers.Type{Native: "aws_sqs_queue", Name: named}, false, ""},
		{"aws-native", markers.Type{Native: "AWS::Logs::LogGroup", Name: identifying}, false, ""},
		{"aws-native", markers.Type{Native: "AWS::SNS::Topic", Name: named}, false, whyNotUnique},
		{"aws-native", markers.Type{Native: "AWS::S3::Bucket", Name: identifying}, false, whyReserved},
		{"kubernetes", markers.Type{Name: named}, false, whyFamily},
		{"aws", markers.Type{Native: "aws_sqs_queue"}, false, whyNoName},
		{"aws", markers.Type{Native: "aws_lb_target_group", Name: named}, false, whyInUse},
		{"aws", markers.Type{Native: "aws_sqs_queue", Name: named, WhyNot: "no tags"}, false, whyNoMarkers},
		{"aws", markers.Type{Native: "aws_sqs_queue", Name: named}, true, whyUnfindable},
	} {
		rule, whyNot := RuleFor(markers.FamilyOf(c.pkg), c.described, !c.lost)
		require.Equal(t, c.want, whyNot)
		if c.want == "" && c.described.Name.Identifies {
			require.Equal(t, "abcd-1234567", rule.Name(prefix+"a:b:C::abcdefg", "1234567"))
		}
	}
}

func TestRandomPattern(t *testing.T) {
	const queue = "aws:sqs/queue:Queue"
	for setting, want := range map[string]string{
		``:                                "",
		`{"pattern": "${name}-${stack}"}`: "",
		`{"pattern": "${name}-${uuid}"}`:  "${name}-${uuid}",
		`{"pattern": "${hex(4)}", "providers": {"aws": {"mode": "verbatim"}}}`:                                        "",
		`{"pattern": "${num(4)}", "providers": {"gcp": {"mode": "verbatim"}, "aws": {"resources": {}}}}`:              "${num(4)}",
		`{"providers": {"aws": {"pattern": "${name}", "resources": {"` + queue + `": {"pattern": "${string(2)}"}}}}}`: "${string(2)}",
	} {
		require.Equal(t, want, RandomPattern(setting, queue), setting)
	}
}
