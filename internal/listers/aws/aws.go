// Package aws lists a stack's marked objects on AWS: those whose plunge-stack tag names the stack. It finds its
// credentials and endpoints as the Pulumi provider would, so that it looks in the same account.
//
// It only reads. It must not know what the stack's state holds, or what is done with a listing.
package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	tagging "github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi"
	"github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi/schemas"
	taggingtypes "github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/transport/http/protocol/awsjson"
	"golang.org/x/time/rate"

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/survey"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/markers"
)

// List is the [listers.List] of the aws and aws-native providers.
//
// It asks the Resource Groups Tagging API in the provider's region and in each requested one. The requested types that
// belong to no region get calls of their own: IAM's go to IAM, and the others to the tagging API of one fixed region.
// What cannot be listed is reported as a [listers.Gap], beside whatever the other calls found.
func List(ctx context.Context, request listers.Request) listers.Listing {
	return survey.Run(ctx, request, func(ctx context.Context, found *survey.Survey, settings settings) error {
		found.AddSecrets(settings.secrets()...)
		config, err := settings.load(ctx, request.Package)
		// The scope is set before the error is checked, since even a failed listing reports as much of it as is known.
		scope := listers.Scope{Partition: partitionOf(config.Region).name, Region: config.Region}
		found.SetScope(scope)
		if err != nil {
			return err
		}
		if err := signIn(ctx, config, found); err != nil {
			return err
		}
		l := lister{config: config, stack: request.Stack, found: found}
		var calls sync.WaitGroup
		if !settings.SkipRequestingAccountID.IsOn() {
			calls.Go(func() { found.AddError(l.findAccount(ctx, scope, settings.STSRegion)) })
		}
		regions := lists.Union([]string{config.Region}, request.Regions)
		for _, region := range regions {
			calls.Go(func() { found.AddError(l.listByTag(ctx, region)) })
		}
		kindsByHome, typesByHome := map[string][]string{}, map[string][]string{}
		for kind, types := range globalKinds(request) {
			if home := partitionOf(config.Region).homeFor(kind, config.Region); strings.HasPrefix(kind, "iam:") {
				calls.Go(func() { found.AddError(l.listIAM(ctx, kind), types...) })
			} else if !slices.Contains(regions, home) {
				kindsByHome[home], typesByHome[home] = append(kindsByHome[home], kind), append(typesByHome[home], types...)
			}
		}
		for home, kinds := range kindsByHome {
			calls.Go(func() {
				found.AddError(l.listByTag(ctx, home, slices.Sorted(slices.Values(kinds))...), typesByHome[home]...)
			})
		}
		calls.Wait()
		return nil
	})
}

// globalKinds returns the requested types that belong to no region, grouped by kind. A kind is the service and the
// resource type in an ARN, such as "iam:role". Several Pulumi types can share one.
func globalKinds(request listers.Request) map[string][]string {
	kinds := map[string][]string{}
	for _, native := range request.Types {
		if kind := (listers.Type{Package: request.Package, Native: native}).AWSGlobalKind(); kind != "" {
			kinds[kind] = append(kinds[kind], native)
		}
	}
	return kinds
}

type lister struct {
	config sdk.Config
	stack  string
	found  *survey.Survey
}

// findAccount asks STS which account the credentials are for, and adds it to the listing's scope.
func (l lister) findAccount(ctx context.Context, scope listers.Scope, stsRegion string) error {
	caller, err := newSTS(l.config, stsRegion).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return describeFailure(err, "sts:GetCallerIdentity")
	}
	scope.Account = sdk.ToString(caller.Account)
	l.found.SetScope(scope)
	return nil
}

// pagesPerSecond is just below the tagging API's quota for GetResources, which is 15 calls a second in each region.
const pagesPerSecond = 14

// listByTag lists the marked objects of a region with the tagging API. kinds limits that to some kinds of ARN, such as
// "route53:hostedzone".
func (l lister) listByTag(ctx context.Context, region string, kinds ...string) error {
	client := tagging.NewFromConfig(l.config, func(o *tagging.Options) {
		// The SDK prefers CBOR, which emulators do not speak.
		o.Region, o.Protocol = region, awsjson.New11(schemas.ResourceGroupsTaggingAPI_20170126)
	})
	pages := tagging.NewGetResourcesPaginator(client, &tagging.GetResourcesInput{
		TagFilters:          []taggingtypes.TagFilter{{Key: new(markers.StackKey), Values: []string{l.stack}}},
		ResourceTypeFilters: kinds,
		ResourcesPerPage:    new(int32(100)),
	})
	// A large account has hundreds of pages, even if most have nothing in them. Keeping below the quota is quicker than being throttled.
	pace := rate.NewLimiter(pagesPerSecond, 1)
	next := func(ctx context.Context) (*tagging.GetResourcesOutput, error) {
		if pace.Wait(ctx) != nil {
			return nil, cmp.Or(ctx.Err(), context.DeadlineExceeded)
		}
		return pages.NextPage(ctx)
	}
	return describeFailure(survey.EachPage(ctx, pages.HasMorePages, next, func(page *tagging.GetResourcesOutput) {
		for _, resource := range page.ResourceTagMappingList {
			tags := map[string]string{}
			for _, tag := range resource.Tags {
				tags[sdk.ToString(tag.Key)] = sdk.ToString(tag.Value)
			}
			l.found.AddObject(sdk.ToString(resource.ResourceARN), tags)
		}
	}), "tag:GetResources")
}

type paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// eachPage is [survey.EachPage] for the AWS SDK, whose NextPage also takes options.
func eachPage[Page, Options any](ctx context.Context, pages paginator[Page, Options], visit func(Page)) error {
	return survey.EachPage(ctx, pages.HasMorePages, func(ctx context.Context) (Page, error) { return pages.NextPage(ctx) }, visit)
}

// describeFailure turns the error of an action into the reason for a gap. It drops the SDK's own text, whose request ID
// would keep equal failures from being merged.
func describeFailure(err error, action string) error {
	missing, lacksEndpoint := errors.AsType[noEndpoint](err)
	answer, answered := errors.AsType[smithy.APIError](err)
	switch {
	case lacksEndpoint:
		return missing
	case !answered:
		return err
	case strings.HasPrefix(answer.ErrorCode(), "AccessDenied"):
		return &survey.Denied{Permission: action, Why: "AWS denied " + action + ": " + answer.ErrorMessage()}
	case answer.ErrorCode() == "SignatureDoesNotMatch" || answer.ErrorCode() == "InvalidSignatureException":
		// AWS's message is left out, since it quotes the request with its session token.
		return fmt.Errorf("%s failed: %s", action, answer.ErrorCode())
	}
	return fmt.Errorf("%s failed: %s: %s", action, answer.ErrorCode(), answer.ErrorMessage())
}
