package commands

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/policy"
	"github.com/plunge-iac/plunge/records"
)

func newPolicyCommand(a *process.App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cloud-policy aws|kubernetes",
		Short: "Print a cloud policy that keeps a role to one stack",
		Long: `Print a policy with which the cloud itself keeps a role from changing other stacks' objects or their markers. plunge's own
checks apply only to its own runs; this applies to any tool that uses the role. It is for you to read and apply. No cloud is called, and no store is opened.`,
		Example: `  plunge cloud-policy aws --stack shop/prod
  plunge cloud-policy kubernetes --stack shop/prod --user deployer`,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the cloud: plunge cloud-policy aws, or plunge cloud-policy kubernetes")
			}
			return fmt.Errorf("there is a policy for aws and for kubernetes, and none for %q. Azure and Google Cloud cannot grant "+
				"access by a marker, so there give each stack a resource group or a project of its own", args[0])
		},
	}
	cmd.FParseErrWhitelist.UnknownFlags = true
	cmd.AddCommand(newAWSPolicyCommand(a), newKubernetesPolicyCommand(a))
	return cmd
}

func newAWSPolicyCommand(a *process.App) *cobra.Command {
	var excepted []string
	cmd := makePolicyCommand(a, &cobra.Command{
		Use:   "aws",
		Short: "Print an IAM policy for the role that deploys the stack",
		Long: `Print an IAM policy to attach to the role that deploys the stack, beside those that grant it access.
It denies all but reads on an object with another stack's marker, and the writing of such a marker.
It has an effect only where a service gives IAM an object's tags.`,
		Example: `  plunge cloud-policy aws --stack shop/prod >policy.json
  plunge cloud-policy aws --except ec2:RunInstances,ec2:CreateSecurityGroup`,
	}, func(stacks []records.Stack) (string, error) { return policy.AWS(stacks, excepted) })
	cmd.Flags().StringSliceVar(&excepted, "except", nil, "`actions` that the role may still take on other stacks' objects, such as a shared subnet")
	return cmd
}

func newKubernetesPolicyCommand(a *process.App) *cobra.Command {
	var deployer, controllers policy.Subjects
	cmd := makePolicyCommand(a, &cobra.Command{
		Use:   "kubernetes",
		Short: "Print a ValidatingAdmissionPolicy and its binding",
		Long: `Print a ValidatingAdmissionPolicy and its binding, for Kubernetes 1.30 or later. Only the identity that
deploys the stack, and the cluster's controllers, can then change or delete an object with the stack's markers,
or write them. That identity can touch no other stack's object. Each flag but --stack may be repeated.`,
		Example: `  plunge cloud-policy kubernetes --stack shop/prod --user system:serviceaccount:ci:shop | kubectl apply -f -
  plunge cloud-policy kubernetes --group shop-deployers --controller-group system:serviceaccounts:cert-manager`,
	}, func(stacks []records.Stack) (string, error) { return policy.Kubernetes(stacks, deployer, controllers) })
	flags := cmd.Flags()
	flags.StringArrayVar(&deployer.Users, "user", nil, "the `name` of a user or service account that deploys the stack")
	flags.StringArrayVar(&deployer.Groups, "group", nil, "the `name` of a group that deploys the stack")
	flags.StringArrayVar(&controllers.Users, "controller-user", nil, "the `name` of a further controller, which the policy allows")
	flags.StringArrayVar(&controllers.Groups, "controller-group", nil, "the `name` of a group of controllers that the policy allows")
	return cmd
}

// makePolicyCommand completes a subcommand of `cloud-policy`, which prints what write returns for the stacks that it is
// given.
func makePolicyCommand(a *process.App, cmd *cobra.Command, write func([]records.Stack) (string, error)) *cobra.Command {
	t := target{App: a}
	var also []string
	t.addFlags(cmd)
	cmd.Flags().StringArrayVar(&also, "also", nil, "another `stack` that the same identity deploys, or this one's former name")
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		stacks, err := t.resolveWith(cmd.Context(), also)
		if err != nil {
			return err
		}
		text, err := write(stacks)
		if err == nil {
			_, err = fmt.Fprint(cmd.OutOrStdout(), text)
		}
		return err
	}
	return cmd
}

// resolveWith returns the target's stack and then the others. It needs a store's URL only to find the selected one.
func (t *target) resolveWith(ctx context.Context, others []string) (stacks []records.Stack, _ error) {
	p, err := t.prepare("cloud-policy")
	if err != nil {
		return nil, err
	}
	var job agent.Job
	if t.stack == "" && t.Settings.Env.Get("PULUMI_STACK") == "" && p.Project.Project != nil {
		if err = p.ChooseStore(ctx); err == nil {
			job, err = p.Job()
		}
		if err != nil {
			return nil, fmt.Errorf("name the stack with --stack, since the selected one cannot be found: %w", err)
		}
	}
	for _, name := range append([]string{t.stack}, others...) {
		stack, err := process.ParseStackName(cmp.Or(name, p.SelectedStack(job)), p.Project)
		if err != nil {
			return nil, err
		}
		stacks = append(stacks, stack)
	}
	return stacks, nil
}
