package twin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plunge-iac/plunge/e2e/rig"
	"github.com/plunge-iac/plunge/markers"
)

// The API server gives a Job the labels of its pod template only if it has none at all.
func TestAJobWithNoLabelsOnRealKubernetes(t *testing.T) {
	t.Parallel()
	rig.Part(t, "kubernetes")
	tw := newTwin(t, onKubernetes(rig.Kubernetes(t)))
	job := func(own, template obj) obj {
		return res("kubernetes:batch/v1:Job", obj{
			// The cluster has no nodes, so no Job ever finishes.
			"metadata": obj{"labels": own, "annotations": obj{"pulumi.com/skipAwait": "true"}},
			"spec": obj{"template": obj{
				"metadata": obj{"labels": template},
				"spec":     obj{"restartPolicy": "Never", "containers": []obj{{"name": "app", "image": "app"}}},
			}},
		})
	}
	app, team := obj{"app": "web"}, obj{"team": "a"}
	tw.program(obj{"inherits": job(nil, app), "bare": job(nil, nil), "gains": job(nil, app), "loses": job(team, app), "replaced": job(team, app)})
	tw.up(noNextPreview)
	require.Equal(t, "web", tw.plunge.held("inherits").tags["app"])

	tw.program(obj{"inherits": job(nil, app), "gains": job(team, app), "loses": job(nil, app), "replaced": job(nil, team)})
	tw.up()
	require.Contains(t, tw.plunge.held("gains").tags, markers.URNKey)
}
