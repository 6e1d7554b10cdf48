package help

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/plunge-iac/plunge/internal/refusal"
	"github.com/plunge-iac/plunge/internal/settings"
)

// topics are the pages of help that belong to no command.
var topics = []struct {
	name, short string
	write       func(*page)
}{
	{"terms", "The words that plunge uses", func(p *page) { p.table("The words that plunge uses", terms) }},
	{"stores", "Each kind of store's URL, credentials and permissions", writeStores},
	{"variables", "The environment variables that plunge reads", writeVariables},
	{"exit-codes", "What each exit code means", func(p *page) { p.table("Exit codes", exitCodes); p.prose(exitCodesInScripts) }},
}

// Topics returns a command for each topic. cobra knows one for a topic by its having nothing to run.
func Topics() (all []*cobra.Command) {
	for _, topic := range topics {
		all = append(all, &cobra.Command{Use: topic.name, Short: topic.short})
	}
	return all
}

func topicRows() (rows []row) {
	for _, topic := range topics {
		rows = append(rows, row{topic.name, topic.short})
	}
	return rows
}

var terms = []row{
	{"stock Pulumi", "The unmodified Pulumi CLI, run without plunge."},
	{"store", "The folder, bucket, database or Kubernetes namespace in which plunge keeps your stacks. It is plunge's state backend."},
	{"record", "The stored state of one resource. Stock Pulumi keeps all of a stack's in one file, its checkpoint."},
	{"object", "The thing in the cloud that a resource stands for, such as a queue."},
	{"markers", "The tags or labels plunge-stack, plunge-urn and plunge-store, which name an object's owner. \"plunge claim\" writes them."},
	{"record-owned", "Said of an object that gets no markers, as when its type has no tags. Its record is enough for plunge to delete it."},
	{"vet", "To read an object's markers before a delete, and refuse unless they name this stack and resource."},
	{"bind", "To give a resource the object that has its markers already, in place of creating a second one."},
	{"orphan", "An object that has a stack's markers and no record."},
	{"drift", "A difference between an object and its record, made outside Pulumi."},
	{"run", "One command at work on a stack, such as an update."},
	{"reservation", "A run's lock on one record, while it changes that resource."},
	{"lease", "A small file in the store that a run keeps renewing, to show that it is alive. When it lapses, so do the run's reservations."},
	{"guard", "A flag that refuses a risky run, such as --no-replace or --max-deletes."},
	{"hold", "What \"plunge hold\" puts on a stack, to keep updates off it during a repair."},
	{"refusal", "An error with a name, such as DeleteRefusedError, by which plunge declines to go on."},
	{"plunged", "An optional server that has the store's credentials, so that CI jobs need none. See \"plunged --help\"."},
}

var exitCodes = []row{
	{"0", "Success. A Pulumi command or a script that plunge does not object to ends with its own code."},
	{"1", "An error that has no name, such as a bad setting or a store that cannot be reached; or a failed check of \"plunge doctor\"."},
	{"2", "\"plunge audit\" has findings, or \"plunge find\" has found nothing."},
	{strconv.Itoa(refusal.ExitPlan), "A saved plan no longer applies. Make it again."},
	{strconv.Itoa(refusal.ExitConflict), "A conflict with another run. Running the command again may clear it, which --wait does for you."},
	{strconv.Itoa(refusal.ExitRefused), "Any other refusal. The message names it, and says what to do."},
	{"126, 127", "The command given to \"plunge run\" could not be started, or was not found."},
}

const exitCodesInScripts = "In a script, the Pulumi command that is refused exits with 40, 41 or 42, and \"plunge run\" exits with the script's own code."

// storeChoices lists what can name the store, in the order in which plunge looks.
var storeChoices = []string{
	"The stack's entry in plunge.yaml, beside Pulumi.yaml",
	"--backend, or else PLUNGE_BACKEND_URL",
	"PULUMI_BACKEND_URL, or else backend.url in Pulumi.yaml, if it begins with plunge+",
	"The store of the last \"plunge login\"",
	"Your Pulumi login, if it is to a DIY backend and the default store has no stack",
	"The default store: the folder \"store\" in PLUNGE_HOME",
}

func writeStores(p *page) {
	p.prose(`A store's URL is "plunge+" and the URL of a Pulumi DIY backend. "plunge doctor" checks a store, and says how to fix what is ` +
		`wrong. A bucket has to have versioning on, and public access blocked.`)
	for _, store := range [][]row{
		{{"A folder, for one machine", ""}, {"URL", "plunge+file:///srv/state"}, {"Create it", "mkdir, or add ?create_dir=true to the URL"}},
		{
			{"S3", ""}, {"URL", "plunge+s3://bucket/folder?region=eu-west-1"},
			{"Credentials", "The AWS SDK's usual ones. A URL with an endpoint takes only AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or a profile with keys."},
			{"To read", "s3:ListBucket, s3:GetObject"},
			{"To write", "Also s3:PutObject, s3:DeleteObject, s3:GetBucketVersioning, s3:GetLifecycleConfiguration, s3:GetBucketPublicAccessBlock"},
			{"Old versions", "s3:ListBucketVersions, s3:GetObjectVersion, s3:GetBucketVersioning, s3:GetLifecycleConfiguration"},
			{"With KMS", "kms:Decrypt to read, and kms:GenerateDataKey to write"},
		},
		{
			{"Cloud Storage", ""}, {"URL", "plunge+gs://bucket/folder"},
			{"Credentials", "GOOGLE_CREDENTIALS, GOOGLE_OAUTH_ACCESS_TOKEN, or the application default"},
			{"To read", "storage.objects.get, storage.objects.list"},
			{"To write", "Also storage.objects.create, storage.objects.delete, storage.buckets.get"}, {"Old versions", "storage.buckets.get"},
		},
		{
			{"Azure Blob", ""}, {"URL", "plunge+azblob://container/folder?storage_account=acme"},
			{"Credentials", "az login or a service principal. AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN works too, but cannot read the account's settings."},
			{"To read", "Storage Blob Data Reader on the container"},
			{"To write", "Storage Blob Data Contributor on the container, and Reader on the account, with subscription_id and resource_group in the URL"},
			{"Old versions", "Reader on the account, as for writing"},
		},
		{
			{"PostgreSQL", ""}, {"URL", "plunge+postgres://deployer@db.example.com/infra"}, {"Create it", "Add ?create_table=true to the URL once"},
			{"Credentials", "PGPASSWORD, or ~/.pgpass"}, {"To read", "CONNECT on the database, USAGE on the schema, SELECT on the table"},
			{"To write", "Also INSERT, UPDATE and DELETE on the table"},
		},
		{
			{"Kubernetes, with a bucket or a folder for the list of stacks", ""}, {"URL", "plunge+k8s://namespace?metadata=s3://bucket/meta"},
			{"Credentials", "kubectl's, or the pod's service account; and those of the metadata's backend"},
			{"To read", "get and list on the namespace's Secrets"}, {"To write", "Also create, update and delete"},
		},
	} {
		p.table(store[0].name, store[1:])
	}
	p.prose(`Old versions are what "plunge stack export --at" reads, for a time that the stack's log does not cover.`)
	var choices []row
	for i, choice := range storeChoices {
		choices = append(choices, row{fmt.Sprint(i+1, "."), choice})
	}
	p.table("Unless a plunged serves the store, the first of these names it", choices)
}

func writeVariables(p *page) {
	var ofFlags, others []row
	for _, flag := range settings.Flags {
		ofFlags = append(ofFlags, row{flag.Variable, "The same as --" + flag.Name})
	}
	for _, variable := range settings.Variables {
		if variable.Default != "" {
			variable.Usage += " (default " + variable.Default + ")"
		}
		others = append(others, row{variable.Name, variable.Usage})
	}
	p.table("Variables that stand for a flag, which wins if both are given", ofFlags)
	p.table("Other variables", others)
}
