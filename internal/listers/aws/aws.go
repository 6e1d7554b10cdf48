// Package aws lists a stack's marked objects on AWS, with the Resource Groups Tagging API and IAM's own lists. It signs
// in as the provider would. It only reads, and must not know of records or of what is done with a listing.
package aws

import (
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

	"github.com/plunge-iac/plunge/internal/listers"
	"github.com/plunge-iac/plunge/internal/listers/survey"
	"github.com/plunge-iac/plunge/internal/lists"
	"github.com/plunge-iac/plunge/markers"
)

// List is the [listers.List] of aws and aws-native.
func List(ctx context.Context, request listers.Request) listers.Listing {
	return survey.Run(ctx, request, func(ctx context.Context, found *survey.Survey, settings settings) error {
		found.AddSecrets(settings.secrets()...)
		config, err := settings.load(ctx, request.Package)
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
		home := partitionOf(config.Region).homeFor(config.Region)
		for kind, types := range globalKinds(request) {
			if strings.HasPrefix(kind, "iam:") {
				calls.Go(func() { found.AddError(l.listIAM(ctx, kind), types...) })
			} else if !slices.Contains(regions, home) {
				calls.Go(func() { found.AddError(l.listByTag(ctx, home, kind), types...) })
			}
		}
		calls.Wait()
		return nil
	})
}

// globalKinds returns the requested types that no region holds, by their kind of ARN.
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
	return describeFailure(eachPage(ctx, pages, func(page *tagging.GetResourcesOutput) {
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
