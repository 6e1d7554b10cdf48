package playground

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/e2e/simcloud"
)

// patience bounds `cloud wait`, whose create never comes if the update has failed.
const patience = 90 * time.Second

// Cloud is the simulated cloud's own command line, which goes round Pulumi and plunge. It returns an exit code.
func Cloud(args []string) int {
	dir := os.Getenv(simcloud.DirVariable)
	if dir == "" {
		fmt.Fprintln(os.Stderr, "cloud: this command works only inside plunge-playground")
		return 1
	}
	command := cloudCommand(simcloud.Cloud(dir))
	command.SetArgs(args)
	if command.Execute() != nil {
		return 1
	}
	return 0
}

func cloudCommand(cloud simcloud.Cloud) *cobra.Command {
	root := &cobra.Command{
		Use: CloudName, Short: "Look at the playground's simulated cloud, and change it by hand", SilenceUsage: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	add := func(use, short string, count int, run func(args []string) error) {
		root.AddCommand(&cobra.Command{
			Use: use, Short: short, Args: cobra.ExactArgs(count),
			RunE: func(_ *cobra.Command, args []string) error { return run(args) },
		})
	}
	add("ls", "List the objects, with their tags", 0, func([]string) error { return list(cloud, root.OutOrStdout()) })
	add("tag <id> <key>=<value>", "Set a tag on an object, or with an empty value remove it", 2,
		func(args []string) error { return tag(cloud, args[0], args[1]) })
	add("stall <resource>", "Have the create of a resource make its object, and then hang", 1, func(args []string) error {
		return cloud.SetRules(simcloud.Rules{Faults: []simcloud.Fault{{Method: "Create", Name: args[0], Effect: simcloud.HoldReply}}})
	})
	add("wait <resource>", "Wait until there is an object for a resource", 1, func(args []string) error { return await(cloud, args[0]) })
	add("resume", "Let a create that hangs return", 0, func([]string) error { return cloud.SetRules(simcloud.Rules{}) })
	return root
}

func list(cloud simcloud.Cloud, out io.Writer) error {
	objects, err := cloud.Objects()
	if err != nil {
		return err
	}
	slices.SortFunc(objects, func(a, b simcloud.Object) int { return strings.Compare(a.ID, b.ID) })
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tTAGS")
	for _, object := range objects {
		var tags []string
		for _, key := range slices.Sorted(maps.Keys(object.Tags)) {
			tags = append(tags, key+"="+object.Tags[key])
		}
		if len(tags) == 0 {
			tags = []string{"(none)"}
		}
		fmt.Fprintf(table, "%s\t%s\n", object.ID, strings.Join(tags, " "))
	}
	return table.Flush()
}

func tag(cloud simcloud.Cloud, id, setting string) error {
	key, value, ok := strings.Cut(setting, "=")
	if !ok || key == "" {
		return fmt.Errorf("give the tag as <key>=<value>, and not as %q", setting)
	}
	objects, err := cloud.Objects()
	if err != nil {
		return err
	}
	index := slices.IndexFunc(objects, func(object simcloud.Object) bool { return object.ID == id })
	if index < 0 {
		return fmt.Errorf("no object has the ID %q; `cloud ls` lists them", id)
	}
	object := objects[index]
	if object.Tags == nil {
		object.Tags = map[string]string{}
	}
	if object.Tags[key] = value; value == "" {
		delete(object.Tags, key)
	}
	return cloud.Put(object)
}

// await goes by the ID, which is the resource's name and a number unless the program names the object.
func await(cloud simcloud.Cloud, resource string) error {
	isIts := func(object simcloud.Object) bool {
		return object.ID == resource || strings.TrimRight(object.ID, "0123456789") == resource+"-"
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if objects, err := cloud.Objects(); err != nil || slices.ContainsFunc(objects, isIts) {
			return err
		}
	}
	return fmt.Errorf("no object was created for %q in %v; see whether the update has failed", resource, patience)
}
