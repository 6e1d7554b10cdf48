package autoname

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/internal/catalog"
	"github.com/plunge-iac/plunge/markers"
)

const prefix = "urn:pulumi:floci::corpus-aws-ts::"

func ruleOf(native string) Rule {
	rule, _ := RuleFor(markers.FamilyOf("aws"), markers.Type{Native: native, Name: markers.NameInput{Path: "name"}}, true)
	return rule
}

func nameOf(native, tail string) string {
	urn := resource.URN(prefix + tail)
	return ruleOf(native).Name(urn, Hash(urn))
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
	for entry := range catalog.All("") {
		native, rule := entry.Type, ruleOf(entry.Type)
		if rule.others == "" {
			continue
		}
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
		{"aws-native", markers.Type{Native: "AWS::S3::Bucket", Name: identifying}, false, ""},
		{"aws", markers.Type{Native: "aws_secretsmanager_secret", Name: named}, false, whyReserved},
		{"aws", markers.Type{Native: "aws_route53_zone", Name: named}, false, whyNotUnique},
		{"aws", markers.Type{Native: "aws_new_thing", Name: named}, false, whyNotUnique},
		{"aws", markers.Type{Native: "aws_db_subnet_group", Name: named}, false, ""},
		{"aws", markers.Type{Native: "aws_iam_policy", Name: named}, false, ""},
		{"kubernetes", markers.Type{Name: named}, false, whyFamily},
		{"aws", markers.Type{Native: "aws_sqs_queue"}, false, whyNoName},
		{"aws", markers.Type{Native: "aws_lb_target_group", Name: named}, false, ""},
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

// Live objects have the names that the first release gave, and a lost one is found again by that name.
func TestTheFirstReleasesRulesStand(t *testing.T) {
	for native, want := range map[string]Rule{
		"aws_sqs_queue":                         {maxLength: 75, others: "-_", lower: false},
		"aws_sns_topic":                         {maxLength: 251, others: "-_", lower: false},
		"aws_cloudwatch_log_group":              {maxLength: 512, others: "-_./", lower: false},
		"aws_ssm_parameter":                     {maxLength: 512, others: "-_./", lower: false},
		"aws_dynamodb_table":                    {maxLength: 255, others: "-_.", lower: false},
		"aws_cloudwatch_metric_alarm":           {maxLength: 255, others: "-_.", lower: false},
		"aws_cloudwatch_composite_alarm":        {maxLength: 255, others: "-_.", lower: false},
		"aws_cloudwatch_event_bus":              {maxLength: 255, others: "-_.", lower: false},
		"aws_glue_job":                          {maxLength: 255, others: "-_.", lower: false},
		"aws_glue_crawler":                      {maxLength: 255, others: "-_.", lower: false},
		"aws_glue_trigger":                      {maxLength: 255, others: "-_.", lower: false},
		"aws_ecs_cluster":                       {maxLength: 255, others: "-_", lower: false},
		"aws_ecs_service":                       {maxLength: 255, others: "-_", lower: false},
		"aws_cloudwatch_metric_stream":          {maxLength: 255, others: "-_", lower: false},
		"aws_ecr_repository":                    {maxLength: 256, others: "-_./", lower: true},
		"aws_kinesis_stream":                    {maxLength: 128, others: "-_.", lower: false},
		"aws_athena_workgroup":                  {maxLength: 128, others: "-_.", lower: false},
		"aws_iam_instance_profile":              {maxLength: 128, others: "-_.", lower: false},
		"aws_ssm_document":                      {maxLength: 128, others: "-_.", lower: false},
		"aws_eks_cluster":                       {maxLength: 100, others: "-_", lower: false},
		"aws_codebuild_project":                 {maxLength: 100, others: "-_", lower: false},
		"aws_codepipeline":                      {maxLength: 100, others: "-_", lower: false},
		"aws_codedeploy_app":                    {maxLength: 100, others: "-_", lower: false},
		"aws_cloudtrail":                        {maxLength: 100, others: "-_", lower: false},
		"aws_sfn_state_machine":                 {maxLength: 80, others: "-_", lower: false},
		"aws_sfn_activity":                      {maxLength: 80, others: "-_", lower: false},
		"aws_iam_role":                          {maxLength: 64, others: "-_.", lower: false},
		"aws_iam_user":                          {maxLength: 64, others: "-_.", lower: false},
		"aws_cloudwatch_event_rule":             {maxLength: 64, others: "-_.", lower: false},
		"aws_kinesis_firehose_delivery_stream":  {maxLength: 64, others: "-_.", lower: false},
		"aws_scheduler_schedule_group":          {maxLength: 64, others: "-_.", lower: false},
		"aws_pipes_pipe":                        {maxLength: 64, others: "-_.", lower: false},
		"aws_lambda_function":                   {maxLength: 64, others: "-_", lower: false},
		"aws_sagemaker_endpoint":                {maxLength: 63, others: "-", lower: false},
		"aws_sagemaker_model":                   {maxLength: 63, others: "-", lower: false},
		"aws_elb":                               {maxLength: 32, others: "-", lower: false},
		"azurerm_resource_group":                {maxLength: 90, others: "-_.", lower: false},
		"azurerm_lb":                            {maxLength: 80, others: "-_.", lower: false},
		"azurerm_application_gateway":           {maxLength: 80, others: "-_.", lower: false},
		"azurerm_application_insights":          {maxLength: 80, others: "-_.", lower: false},
		"azurerm_monitor_action_group":          {maxLength: 80, others: "-_.", lower: false},
		"azurerm_private_endpoint":              {maxLength: 64, others: "-_", lower: false},
		"azurerm_user_assigned_identity":        {maxLength: 64, others: "-_", lower: false},
		"azurerm_logic_app_workflow":            {maxLength: 64, others: "-_", lower: false},
		"azurerm_firewall":                      {maxLength: 64, others: "-_", lower: false},
		"azurerm_kubernetes_cluster":            {maxLength: 63, others: "-_", lower: false},
		"azurerm_container_group":               {maxLength: 63, others: "-", lower: true},
		"google_compute_instance":               {maxLength: 63, others: "-", lower: true},
		"google_compute_image":                  {maxLength: 63, others: "-", lower: true},
		"google_compute_snapshot":               {maxLength: 63, others: "-", lower: true},
		"google_compute_forwarding_rule":        {maxLength: 63, others: "-", lower: true},
		"google_compute_global_forwarding_rule": {maxLength: 63, others: "-", lower: true},
		"google_cloudfunctions_function":        {maxLength: 63, others: "-", lower: true},
		"google_cloudfunctions2_function":       {maxLength: 63, others: "-", lower: true},
		"azurerm_container_app":                 {maxLength: 32, others: "-", lower: true},
		"google_pubsub_topic":                   {maxLength: 255, others: "-_.", lower: false},
		"google_pubsub_subscription":            {maxLength: 255, others: "-_.", lower: false},
		"google_cloud_run_v2_service":           {maxLength: 49, others: "-", lower: true},
		"google_cloud_run_v2_job":               {maxLength: 49, others: "-", lower: true},
		"google_container_cluster":              {maxLength: 40, others: "-", lower: true},
		"google_redis_instance":                 {maxLength: 40, others: "-", lower: true},
	} {
		require.Equal(t, want, ruleOf(native), native)
	}
}

func TestANameIsLikeTheProvidersOwn(t *testing.T) {
	for _, c := range []struct{ name, example, want string }{
		{"web", "web-0a1b2c3", "web-1234567"},
		{"Web_App", "Web_App-0a1b2c3", "Web_App-1234567"},
		{"Web", "web0a1b2c3d", "web1234567"},
		{"my-db", "my-db0a1b2c3d", "my-db-1234567"},
		{"my-db", "mydb_0a1b2c3", "mydb1234567"},
		{"a-very-long-name", "a-very-0a1b2c3", "a-very-1234567"},
	} {
		rule := ruleOf("aws_db_subnet_group")
		require.True(t, rule.NeedsExample())
		require.Equal(t, c.want, rule.Like(c.example).Name(resource.URN(prefix+"a:b:C::"+c.name), "1234567"))
	}
}

func TestAGlobalNameDiffersBetweenStores(t *testing.T) {
	urn := resource.URN(prefix + "aws:s3/bucket:Bucket::assets")
	bucket, _ := RuleFor(markers.FamilyOf("aws"), markers.Type{Native: "aws_s3_bucket", Name: markers.NameInput{Path: "bucket"}}, true)
	require.NotEqual(t, bucket.In("0123456789ab").Hash(urn), bucket.In("ba9876543210").Hash(urn))
	require.NotEqual(t, Hash(urn), bucket.In("0123456789ab").Hash(urn))
	require.Equal(t, Hash(urn), ruleOf("aws_sqs_queue").In("0123456789ab").Hash(urn))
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
