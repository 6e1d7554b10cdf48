package report

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// table is rows under headings. To fit a narrow screen it wraps its first column and shortens one other. If that is not
// enough, it writes each row as a paragraph.
type table struct {
	headings []string
	// shortens is the column that may lose the start of its text, or 0 for none.
	shortens int
	rows     []row
}

type row struct {
	// lead comes ahead of the first cell, and guide ahead of the row's other lines.
	lead, guide string
	cells       []cell
	notes       []string
	// remark is a line below the row, cut to fit.
	remark string
}

type cell struct {
	text   string
	colour colourCode
}

const (
	gutter = "  "
	// minShortenedWidth is the narrowest that a shortened column gets. It still shows the last part of most type names.
	minShortenedWidth = 12
)

func (t table) draw(p *page) {
	widths, fits := t.widths(p.Width)
	if fits {
		var headings []cell
		for _, heading := range t.headings {
			headings = append(headings, cell{heading, bold})
		}
		t.drawRow(p, row{cells: headings}, widths)
	}
	for _, r := range t.rows {
		if fits {
			t.drawRow(p, r, widths)
		} else {
			t.drawWithoutColumns(p, r)
		}
		if remark := escape(r.remark); remark != "" {
			if p.Width > 0 {
				remark = ansi.Truncate(remark, p.Width-ansi.StringWidth(r.guide), "…")
			}
			p.line(r.guide + p.paint(faint, remark))
		}
		for _, note := range r.notes {
			p.hanging(r.guide, r.guide, yellow, note)
		}
	}
}

func (t table) widths(screen int) (widths []int, fits bool) {
	widths = make([]int, len(t.headings))
	excess, minFirstWidth := len(gutter)*(len(widths)-1)-screen, minTextWidth
	for i, heading := range t.headings {
		widths[i] = len(heading)
		for _, r := range t.rows {
			text := escape(r.cells[i].text)
			if i == 0 {
				text, minFirstWidth = r.lead+text, max(minFirstWidth, ansi.StringWidth(r.guide)+minShortenedWidth)
			}
			widths[i] = max(widths[i], ansi.StringWidth(text))
		}
		excess += widths[i]
	}
	// Take one column of the screen at a time from the first or the shortened column, the wider first.
	for ; screen > 0 && excess > 0; excess-- {
		switch canShorten := t.shortens > 0 && widths[t.shortens] > minShortenedWidth; {
		case canShorten && (widths[0] <= minFirstWidth || widths[0] < 2*widths[t.shortens]):
			widths[t.shortens]--
		case widths[0] > minFirstWidth:
			widths[0]--
		default:
			return nil, false
		}
	}
	return widths, true
}

func (t table) drawRow(p *page, r row, widths []int) {
	first := escape(r.cells[0].text)
	head := ansi.Truncate(first, widths[0]-ansi.StringWidth(r.lead), "")
	line := pad(r.lead+p.paint(r.cells[0].colour, head), widths[0])
	for i := 1; i < len(widths); i++ {
		line += gutter + pad(p.paint(r.cells[i].colour, keepRight(escape(r.cells[i].text), widths[i])), widths[i])
	}
	p.line(line)
	if rest := first[len(head):]; rest != "" {
		for _, more := range wrap(rest, widths[0]-ansi.StringWidth(r.guide)) {
			p.line(r.guide + p.paint(r.cells[0].colour, more))
		}
	}
}

func (t table) drawWithoutColumns(p *page, r row) {
	p.hanging(r.lead, r.guide, bold, r.cells[0].text)
	var facts []string
	for i := 1; i < len(r.cells); i++ {
		heading, unit, _ := strings.Cut(strings.TrimSuffix(t.headings[i], ")"), " (")
		if text := r.cells[i].text; text != "" && i == t.shortens {
			facts = append(facts, text)
		} else if text != "" {
			facts = append(facts, strings.TrimSpace(strings.ToLower(heading)+" "+text+" "+unit))
		}
	}
	if len(facts) > 0 {
		p.hanging(r.guide, r.guide, ordinary, strings.Join(facts, ", "))
	}
}
