package commands

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/agent"
	"github.com/plunge-iac/plunge/internal/cli/process"
	"github.com/plunge-iac/plunge/internal/link"
	"github.com/plunge-iac/plunge/internal/parallel"
	"github.com/plunge-iac/plunge/internal/report"
	"github.com/plunge-iac/plunge/records"
)

// wholeStore has the flags that `plunge find`, `plunge graph` and `plunge reindex` share.
type wholeStore struct {
	target
	json bool
}

func (w *wholeStore) addFlagsTo(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVarP(&w.cwd, "cwd", "C", "", "run as if started in this `directory`")
	cmd.Flags().BoolVarP(&w.json, "json", "j", false, "print the result as JSON")
	return cmd
}

// askStore makes one call to the host for a command, and returns its result with the heading of the report.
func askStore[Argument, Result any](
	ctx context.Context, w *wholeStore, command string, method link.Method[Argument, Result], argument Argument,
) (result Result, _ report.Heading, _ error) {
	p, err := w.prepare(command)
	if err != nil {
		return result, report.Heading{}, err
	}
	p.UseStockBackendAsStore()
	err = p.Ask(ctx, func(ctx context.Context, job agent.Job) error {
		p.WarnOfOtherStores()
		return job.Ask(ctx, func(l *link.Link) (err error) {
			result, err = method.Call(ctx, l, argument)
			return err
		})
	})
	if err != nil {
		return result, report.Heading{}, err
	}
	return result, p.Heading(), nil
}

func newFindCommand(a *process.App) *cobra.Command {
	w := &wholeStore{target: target{App: a}}
	return w.addFlagsTo(&cobra.Command{
		Use:   "find <ID, ARN, name or type>",
		Short: "Find the stack and the resource that own an object",
		Long: `Look through every stack of the store for the resources that manage an object with this ID, ARN, name, type or URN.
It only reads the store: it needs no program, no passphrase and no cloud.

The exit code is 0 if something is found, 2 if nothing is, and 1 if a stack could not be read.`,
		Example: `  plunge find vpc-0a1b2c3d
  plunge find arn:aws:sqs:eu-west-1:123456789012:orders
  plunge find aws:s3/bucket:Bucket --json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || strings.TrimSpace(args[0]) == "" {
				return errors.New("give one ID, ARN, name or type to look for, as in: plunge find vpc-0a1b2c3d")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			found, heading, err := askStore(cmd.Context(), w, "find", link.Find, args[0])
			if err != nil {
				return err
			}
			found.Heading, a.Exit.Code = heading, found.ExitCode()
			adaptFailures(a, found.Failures)
			return a.Show(found, w.json)
		},
	})
}

func newGraphCommand(a *process.App) *cobra.Command {
	w := &wholeStore{target: target{App: a}}
	var mermaid bool
	cmd := w.addFlagsTo(&cobra.Command{
		Use:   "graph",
		Short: "Show which stacks use which others' outputs",
		Long: `Show each stack of the store, with the stacks that it has a StackReference to and the outputs that it uses.
It only reads the store. For the resources of one stack, see Pulumi's "plunge stack graph".`,
		Example: `  plunge graph
  plunge graph --mermaid > stacks.mmd`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if w.json && mermaid {
				return errors.New("give --json or --mermaid, and not both")
			}
			graph, heading, err := askStore(cmd.Context(), w, "graph", link.Graph, link.None{})
			if err != nil {
				return err
			}
			graph.Heading = heading
			adaptFailures(a, graph.Failures)
			if mermaid {
				_, err = fmt.Print(graph.Mermaid())
			} else {
				err = a.Show(graph, w.json)
			}
			return errors.Join(err, notAll("read", graph.Failures))
		},
	})
	cmd.Flags().BoolVar(&mermaid, "mermaid", false, "print the graph as a Mermaid flowchart")
	return cmd
}

func newReindexCommand(a *process.App) *cobra.Command {
	w := &wholeStore{target: target{App: a}}
	return w.addFlagsTo(&cobra.Command{
		Use:   "reindex",
		Short: "Rebuild the index of which stacks use which",
		Long: `Read every stack of the store, and rebuild the index of which stacks have a StackReference to which. An update uses that
index to warn you before it breaks another stack. This changes no stack, and needs no passphrase and no cloud.`,
		Example: "  plunge reindex",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, heading, err := askStore(cmd.Context(), w, "reindex", link.Reindex, link.None{})
			if err != nil {
				return err
			}
			result.Heading = heading
			adaptFailures(a, result.Failures)
			return errors.Join(a.Show(result, w.json), notAll("indexed", result.Failures))
		},
	})
}

// adaptFailures adapts the commands in the failures' messages to the way that the user started plunge.
func adaptFailures(a *process.App, failures []report.Failure) {
	for i := range failures {
		failures[i].Error = a.Start.Adapt(failures[i].Error)
	}
}

// notAll returns the error of a command that has failed for some stacks, or nil.
func notAll(participle string, failures []report.Failure) error {
	var names []string
	for _, failure := range failures {
		names = append(names, failure.Stack)
	}
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("these stacks could not be %s, for the causes given above: %s", participle, strings.Join(names, ", "))
}

// eachStack calls do for up to limit stacks at a time, and shows how far it has got. It returns the results of those for which do has
// succeeded, and the failures of the others.
func eachStack[Result any](
	ctx context.Context, job agent.Job, label string, limit int, names []records.Stack, do func(records.Stack) (Result, error),
) (results []Result, failures []report.Failure) {
	all, errs := make([]Result, len(names)), make([]error, len(names))
	parallel.TimesWithProgress(limit, len(names), label, func(line string) { _ = job.ShowProgress(line) }, func(i int) {
		if errs[i] = ctx.Err(); errs[i] == nil {
			all[i], errs[i] = do(names[i])
		}
	})
	for i, err := range errs {
		if err != nil {
			failures = append(failures, report.FailureOf(names[i].String(), err))
		} else {
			results = append(results, all[i])
		}
	}
	return results, failures
}
