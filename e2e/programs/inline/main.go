// Command inline is an Automation API program that knows nothing of plunge. Like many, it works in a
// fresh folder each time. Usage: inline up|destroy [secrets-provider]
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func main() {
	if err := run(context.Background(), os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		if auto.IsConcurrentUpdateError(err) {
			fmt.Fprintln(os.Stderr, "inline: another update is in the way")
		}
		os.Exit(1)
	}
}

func program(ctx *pulumi.Context) error {
	var queue pulumi.CustomResourceState
	err := ctx.RegisterResource("aws:sqs/queue:Queue", "jobs", pulumi.Map{"password": pulumi.ToSecret("hunter2")}, &queue,
		pulumi.Version("1.0.0"))
	if err != nil {
		return err
	}
	var newer pulumi.CustomResourceState
	ctx.Export("id", queue.ID())
	ctx.Export("password", pulumi.ToSecret("hunter2"))
	return ctx.RegisterResource("aws:sqs/queue:Queue", "newer", nil, &newer, pulumi.Version("2.0.0"))
}

func run(ctx context.Context, command string, secretsProvider []string) error {
	var options []auto.LocalWorkspaceOption
	for _, url := range secretsProvider {
		options = append(options, auto.SecretsProvider(url), auto.Stacks(map[string]workspace.ProjectStack{"dev": {SecretsProvider: url}}))
	}
	stack, err := auto.UpsertStackInlineSource(ctx, "dev", "shop", program, options...)
	if err != nil {
		return err
	}
	defer os.RemoveAll(stack.Workspace().WorkDir())
	if command == "destroy" {
		result, err := stack.Destroy(ctx)
		fmt.Println(result.Summary.Kind, result.Summary.Result)
		return err
	}
	if _, err := stack.Preview(ctx); err != nil {
		return err
	}
	result, err := stack.Up(ctx)
	if err != nil {
		return err
	}
	fmt.Println(result.Summary.Kind, result.Summary.Result, *result.Summary.ResourceChanges,
		result.Outputs["id"].Value, result.Outputs["password"].Value)
	return nil
}
