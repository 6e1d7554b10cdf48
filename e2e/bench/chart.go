//go:build linux

package main

import (
	"fmt"
	"strings"
)

// charted is the work that the chart shows.
var charted = []string{"600: create", "600: no change", "600: destroy"}

// chart draws, as SVG, each side's time as a share of the slowest's.
func (r *results) chart() string {
	const width, left, longest, barHeight, line, gap = 720, 190, 450, 16, 20, 16
	sides := []struct {
		side
		colour string
	}{{stockSide, "#9aa3ad"}, {plunge, "#1f6feb"}, {floor, "#d0d7de"}}
	var body strings.Builder
	y := 2 * line
	for _, work := range charted {
		slowest := 0.0
		for _, s := range sides {
			slowest = max(slowest, r.median(work, s.side).Wall.Seconds())
		}
		fmt.Fprintf(&body, "<text x='12' y='%d' font-weight='bold'>%s</text>\n", y+barHeight-3, work)
		for _, s := range sides {
			if seconds := r.median(work, s.side).Wall.Seconds(); seconds > 0 {
				length := longest * seconds / slowest
				fmt.Fprintf(&body, "<text x='%d' y='%d' text-anchor='end'>%s</text>", left-6, y+barHeight-3, s.name)
				fmt.Fprintf(&body, "<rect x='%d' y='%d' width='%.1f' height='%d' fill='%s'/>", left, y, length, barHeight, s.colour)
				fmt.Fprintf(&body, "<text x='%.1f' y='%d'>%.1f s</text>\n", left+length+6, y+barHeight-3, seconds)
			}
			y += line
		}
		y += gap
	}
	return fmt.Sprintf("<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='13' fill='#1f2328'>\n"+
		"<rect width='100%%' height='100%%' fill='white'/>\n"+
		"<text x='12' y='%d'>Resources of 3 KB in a file store. The floor is DIY with no checkpoints. Each group has its own scale.</text>\n%s</svg>\n",
		width, y, line, &body)
}
