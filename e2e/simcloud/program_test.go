package simcloud

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnEditionChangesOneQueueOfAProgram(t *testing.T) {
	program := Program{Queues: 3, Padding: 20, Chain: true}
	first := program.YAML()
	assert.Regexp(t, "padding: v[a-z]{20}\n", first)
	assert.Equal(t, 3, strings.Count(first, "type: aws:sqs/queue:Queue"))
	assert.Regexp(t, `(?s)  q2:.*dependsOn: \["\$\{q1\}"\]`, first)
	program.Edition = 7
	assert.Equal(t, strings.Replace(first, "${padding}0", "${padding}7", 1), program.YAML())
}
