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

// Command is a command line for the user to run.
func Command(line string) Cell { return Cell{Text: "$ " + line, Colour: cyan} }

// Table is rows between a header and a footer, which may be empty.
type Table struct {
	Header []string
	Footer string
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
	rows := t.rows
	if len(header) > 0 {
		rows = append([][]Cell{header}, rows...)
	}
	widths := make([]int, len(rows[0]))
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
	if t.Footer != "" {
		text.WriteString(escape(t.Footer) + "\n")
	}
	return text.String()
}

func (c Cell) width() int { return utf8.RuneCountInString(escape(c.Text)) }
