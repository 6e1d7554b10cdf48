package simcloud

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Program is a large one, for the instant provider.
type Program struct {
	Queues int
	// Padding is the length of a value that each queue has, as an input and as an output.
	Padding int
	// Chain has each queue depend on the one before.
	Chain bool
	// Edition goes into the first queue's inputs, and no other's.
	Edition int
}

// YAML is the Pulumi.yaml of a project named shop.
func (p Program) YAML() string {
	// Letters at random compress no better than real values do.
	padding, random := make([]byte, p.Padding), rand.New(rand.NewPCG(1, 1))
	for i := range padding {
		padding[i] = 'a' + byte(random.IntN(26))
	}
	var text strings.Builder
	fmt.Fprintf(&text, "name: shop\nruntime: yaml\nvariables:\n  padding: v%s\nresources:\n", padding)
	for i := range p.Queues {
		fmt.Fprintf(&text, "  q%d:\n    type: aws:sqs/queue:Queue\n    properties:\n      value: ${padding}", i)
		if i == 0 {
			fmt.Fprint(&text, p.Edition)
		} else if p.Chain {
			fmt.Fprintf(&text, "\n    options:\n      dependsOn: [\"${q%d}\"]", i-1)
		}
		text.WriteString("\n")
	}
	text.WriteString("outputs:\n  first: ${q0.name}\n")
	return text.String()
}
