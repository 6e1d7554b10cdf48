package aws

import (
	"context"
	"errors"
	"fmt"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"golang.org/x/sync/errgroup"

	"github.com/plunge-iac/plunge/internal/listers/survey"
)

// tagCallsAtOnce is low because IAM's rate limit is, and the provider shares it.
const tagCallsAtOnce = 4

// listIAM lists the marked objects of one of IAM's kinds, such as "iam:role".
func (l lister) listIAM(ctx context.Context, kind string) error {
	client := iam.NewFromConfig(l.config)
	if entity, ok := map[string]types.EntityType{"iam:role": types.EntityTypeRole, "iam:user": types.EntityTypeUser}[kind]; ok {
		// This call returns the tags with the objects, which saves a call for each. A narrow deployment role may not be
		// allowed it.
		err := l.listWithTags(ctx, client, entity)
		if _, denied := errors.AsType[*survey.Denied](err); !denied {
			return err
		}
	}
	calls, ok := iamKinds[kind]
	if !ok {
		return fmt.Errorf("there is no list for %s", kind)
	}
	arns, err := calls.list(ctx, client)
	if err != nil {
		return describeFailure(err, "iam:List"+calls.plural)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(tagCallsAtOnce)
	for _, arn := range arns {
		group.Go(func() error {
			tags, err := calls.tags(ctx, client, arn, new(sdk.ToString(arn)[strings.LastIndex(sdk.ToString(arn), "/")+1:]))
			if _, gone := errors.AsType[*types.NoSuchEntityException](err); gone {
				return nil
			}
			l.addIAMObject(arn, tags)
			return describeFailure(err, "iam:List"+calls.singular+"Tags")
		})
	}
	return group.Wait()
}

// listWithTags lists the marked roles or users with GetAccountAuthorizationDetails, whose pages include the tags.
func (l lister) listWithTags(ctx context.Context, client *iam.Client, entity types.EntityType) error {
	pages := iam.NewGetAccountAuthorizationDetailsPaginator(client,
		&iam.GetAccountAuthorizationDetailsInput{Filter: []types.EntityType{entity}, MaxItems: fullPage})
	return describeFailure(eachPage(ctx, pages, func(page *iam.GetAccountAuthorizationDetailsOutput) {
		for _, role := range page.RoleDetailList {
			l.addIAMObject(role.Arn, role.Tags)
		}
		for _, user := range page.UserDetailList {
			l.addIAMObject(user.Arn, user.Tags)
		}
	}), "iam:GetAccountAuthorizationDetails")
}

// addIAMObject adds an object to the listing only if it has the stack's tag. IAM cannot filter by tag, so every object
// is passed here, and [survey.Survey.AddObject] drops the others.
func (l lister) addIAMObject(arn *string, list []types.Tag) {
	tags := map[string]string{}
	for _, tag := range list {
		tags[sdk.ToString(tag.Key)] = sdk.ToString(tag.Value)
	}
	l.found.AddObject(sdk.ToString(arn), tags)
}
