package twin

import "testing"

func TestAFinishedJobDoesNotRunAgain(t *testing.T) {
	t.Parallel()
	tw := newTwin(t, simulated, alsoAsGoogle, alsoAsAzure)
	jobs := obj{
		"emr":          res("aws:emr/cluster:Cluster"),
		"dataflow":     res("gcp:dataflow/job:Job"),
		"script":       res("azure:core/resourceDeploymentScriptAzureCli:ResourceDeploymentScriptAzureCli"),
		"nativeScript": res("azure-native:resources:AzureCliScript"),
	}
	tw.program(jobs)
	tw.up(noNextPreview)
	for name := range jobs {
		tw.remove(name)
	}
	tw.up()
}
