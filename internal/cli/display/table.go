package display

import (
	"strings"
	"unicode/utf8"
)

// Cell is text and its colour.
type Cell struct {
	Text   string
	Colour Colour
}

// Table is rows under a header.
type Table struct {
	Header []string
	rows   [][]Cell
}

// Add adds a row, which has a cell for each column.
func (t *Table) Add(cells ...Cell) { t.rows = append(t.rows, cells) }

// Tables writes those that have rows, with an empty line between them.
func (s *Screen) Tables(tables ...Table) {
	var texts []string
	for _, table := range tables {
		if len(table.rows) > 0 {
			texts = append(texts, table.format(s.out))
		}
	}
	s.write(strings.Join(texts, "\n"))
}

// format pads by hand, because a tabwriter would count the colours as text.
func (t *Table) format(out stream) string {
	header := make([]Cell, len(t.Header))
	for i, title := range t.Header {
		header[i] = Cell{Text: title, Colour: bold}
	}
	rows := append([][]Cell{header}, t.rows...)
	widths := make([]int, len(header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], cell.width())
		}
	}
	var text strings.Builder
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(out.paint(cell.Colour, cell.Text) + strings.Repeat(" ", widths[i]-cell.width()+3))
		}
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return text.String()
}

func (c Cell) width() int { return utf8.RuneCountInString(escape(c.Text)) }
