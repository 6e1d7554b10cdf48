package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
)

// iamKind holds the calls that list one kind of IAM object and read one object's tags. IAM's lists do not include the
// tags.
type iamKind struct {
	// singular and plural spell the permissions that a failure names: iam:List<singular>Tags and iam:List<plural>.
	singular, plural string
	list             func(context.Context, *iam.Client) (arns []*string, err error)
	// tags reads only one page, since an object has at most 50 tags.
	tags func(ctx context.Context, client *iam.Client, arn, name *string) ([]types.Tag, error)
}

var fullPage = new(int32(1000))

// orEmpty replaces the nil output of a failed call with an empty one, so that its fields can be read before the error
// is checked.
func orEmpty[Output any](output *Output, err error) (*Output, error) {
	if err != nil {
		return new(Output), err
	}
	return output, nil
}

var iamKinds = map[string]iamKind{
	"iam:instance-profile": {
		singular: "InstanceProfile", plural: "InstanceProfiles",
		list: func(ctx context.Context, client *iam.Client) (arns []*string, err error) {
			pages := iam.NewListInstanceProfilesPaginator(client, &iam.ListInstanceProfilesInput{MaxItems: fullPage})
			err = eachPage(ctx, pages, func(page *iam.ListInstanceProfilesOutput) {
				for _, item := range page.InstanceProfiles {
					arns = append(arns, item.Arn)
				}
			})
			return arns, err
		},
		tags: func(ctx context.Context, client *iam.Client, _, name *string) ([]types.Tag, error) {
			page, err := orEmpty(client.ListInstanceProfileTags(ctx, &iam.ListInstanceProfileTagsInput{InstanceProfileName: name}))
			return page.Tags, err
		},
	},
	"iam:oidc-provider": {
		singular: "OpenIDConnectProvider", plural: "OpenIDConnectProviders",
		list: func(ctx context.Context, client *iam.Client) (arns []*string, err error) {
			page, err := orEmpty(client.ListOpenIDConnectProviders(ctx, &iam.ListOpenIDConnectProvidersInput{}))
			for _, item := range page.OpenIDConnectProviderList {
				arns = append(arns, item.Arn)
			}
			return arns, err
		},
		tags: func(ctx context.Context, client *iam.Client, arn, _ *string) ([]types.Tag, error) {
			page, err := orEmpty(client.ListOpenIDConnectProviderTags(ctx, &iam.ListOpenIDConnectProviderTagsInput{OpenIDConnectProviderArn: arn}))
			return page.Tags, err
		},
	},
	"iam:policy": {
		singular: "Policy", plural: "Policies",
		list: func(ctx context.Context, client *iam.Client) (arns []*string, err error) {
			pages := iam.NewListPoliciesPaginator(client, &iam.ListPoliciesInput{Scope: types.PolicyScopeTypeLocal, MaxItems: fullPage})
			err = eachPage(ctx, pages, func(page *iam.ListPoliciesOutput) {
				for _, item := range page.Policies {
					arns = append(arns, item.Arn)
				}
			})
			return arns, err
		},
		tags: func(ctx context.Context, client *iam.Client, arn, _ *string) ([]types.Tag, error) {
			page, err := orEmpty(client.ListPolicyTags(ctx, &iam.ListPolicyTagsInput{PolicyArn: arn}))
			return page.Tags, err
		},
	},
	"iam:role": {
		singular: "Role", plural: "Roles",
		list: func(ctx context.Context, client *iam.Client) (arns []*string, err error) {
			pages := iam.NewListRolesPaginator(client, &iam.ListRolesInput{MaxItems: fullPage})
			err = eachPage(ctx, pages, func(page *iam.ListRolesOutput) {
				for _, item := range page.Roles {
					arns = append(arns, item.Arn)
				}
			})
			return arns, err
		},
		tags: func(ctx context.Context, client *iam.Client, _, name *string) ([]types.Tag, error) {
			page, err := orEmpty(client.ListRoleTags(ctx, &iam.ListRoleTagsInput{RoleName: name}))
			return page.Tags, err
		},
	},
	"iam:saml-provider": {
		singular: "SAMLProvider", plural: "SAMLProviders",
		list: func(ctx context.Context, client *iam.Client) (arns []*string, err error) {
			page, err := orEmpty(client.ListSAMLProviders(ctx, &iam.ListSAMLProvidersInput{}))
			for _, item := range page.SAMLProviderList {
				arns = append(arns, item.Arn)
			}
			return arns, err
		},
		tags: func(ctx context.Context, client *iam.Client, arn, _ *string) ([]types.Tag, error) {
			page, err := orEmpty(client.ListSAMLProviderTags(ctx, &iam.ListSAMLProviderTagsInput{SAMLProviderArn: arn}))
			return page.Tags, err
		},
	},
	"iam:server-certificate": {
		singular: "ServerCertificate", plural: "ServerCertificates",
		list: func(ctx context.Context, client *iam.Client) (arns []*string, err error) {
			pages := iam.NewListServerCertificatesPaginator(client, &iam.ListServerCertificatesInput{MaxItems: fullPage})
			err = eachPage(ctx, pages, func(page *iam.ListServerCertificatesOutput) {
				for _, item := range page.ServerCertificateMetadataList {
					arns = append(arns, item.Arn)
				}
			})
			return arns, err
		},
		tags: func(ctx context.Context, client *iam.Client, _, name *string) ([]types.Tag, error) {
			page, err := orEmpty(client.ListServerCertificateTags(ctx, &iam.ListServerCertificateTagsInput{ServerCertificateName: name}))
			return page.Tags, err
		},
	},
	"iam:user": {
		singular: "User", plural: "Users",
		list: func(ctx context.Context, client *iam.Client) (arns []*string, err error) {
			pages := iam.NewListUsersPaginator(client, &iam.ListUsersInput{MaxItems: fullPage})
			err = eachPage(ctx, pages, func(page *iam.ListUsersOutput) {
				for _, item := range page.Users {
					arns = append(arns, item.Arn)
				}
			})
			return arns, err
		},
		tags: func(ctx context.Context, client *iam.Client, _, name *string) ([]types.Tag, error) {
			page, err := orEmpty(client.ListUserTags(ctx, &iam.ListUserTagsInput{UserName: name}))
			return page.Tags, err
		},
	},
}
