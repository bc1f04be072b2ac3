package geo

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxTableBytes = 64 << 20
	// maxLeadingRows is how far down the header may stand.
	maxLeadingRows = 50
	maxNamedErrors = 10
)

// A column is the meaning of one column of the table.
type column int

const (
	firstColumn column = iota // A whole range, or its first address.
	lastColumn
	regionColumn
	carrierColumn
)

// headings lists what each column may be called, once case, punctuation and the words "IP" and "address" are removed.
var headings = map[column][]string{
	firstColumn:   {"", "range", "ranges", "cidr", "network", "prefix", "subnet", "block", "start", "first", "from", "begin", "rangestart"},
	lastColumn:    {"end", "last", "to", "rangeend"},
	regionColumn:  {"region", "province", "state", "area", "location", "country"},
	carrierColumn: {"carrier", "isp", "operator", "provider"},
}

// A layout says where the columns stand.
type layout struct {
	index   map[column]int
	width   int
	topLine int // The first line that holds a range.
}

func readTable(path string) (source, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	return ParseTable(file)
}

// ParseTable reads a calibration table as a spreadsheet saves it: the columns range, region and carrier, or start,
// end, region and carrier. With a header they may stand in any order, among others. A range is a CIDR block, two
// addresses with a dash between them, or one address. Where ranges nest, the narrowest wins.
//
// Commas, semicolons, tabs or bars separate the cells. Titles above the header, empty rows and comments, which start
// with "#", are skipped. Names that differ only in letter case take their first spelling. The error names each bad line.
func ParseTable(r io.Reader) (*Table, error) {
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(r, maxTableBytes+1), textunicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	if len(data) > maxTableBytes {
		return nil, fmt.Errorf("the table is over %d MiB; convert it to a MaxMind-format database", maxTableBytes>>20)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	if strings.HasPrefix(text, "PK\x03\x04") || strings.Contains(text, "\x00") {
		return nil, errors.New(`this is not a text file; save the sheet as "CSV UTF-8"`)
	}
	for _, separator := range ",;\t|" {
		if columns, ok := findLayout(newReader(text, separator)); ok {
			return parseRows(text, separator, columns)
		}
	}
	return nil, errors.New("line 1: found neither a header with the columns range, region and carrier, nor a row such as 192.0.2.0/24,North,Acme")
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

// formulaError matches what a spreadsheet saves in place of a formula that failed.
var formulaError = regexp.MustCompile(`^#(N/A\b|(REF|VALUE|DIV/0|NUM|NULL|SPILL|ERROR)!|NAME\?)`)

func isFormulaError(cell string) bool {
	return strings.HasPrefix(cell, "#") && formulaError.MatchString(cell)
}

func isComment(row string) bool { return strings.HasPrefix(row, "#") && !isFormulaError(row) }

// findLayout looks for a header, or else for a row whose first cell is a range. A header that starts with "#", as a
// comment or with a column of row numbers, counts if no other follows it.
func findLayout(reader *csv.Reader) (layout, bool) {
	reader.LazyQuotes = true
	firstFullRow := 0 // Without a header, only a row of one cell can be told from a mistyped range.
	var commented *layout
	for rows := 0; rows < maxLeadingRows; {
		cells, err := reader.Read()
		if err != nil {
			break
		}
		line, _ := reader.FieldPos(0)
		columns, isHeader := headerLayout(cells)
		columns.topLine = line + 1
		if isComment(cells[0]) {
			if isHeader && len(columns.index) >= 3 {
				commented = &columns
			}
			continue
		}
		rows++
		if isHeader {
			return columns, true
		}
		if commented != nil {
			if _, err := parseSpan(commented.cell(cells, firstColumn)); err == nil {
				return *commented, true
			}
		}
		if firstFullRow == 0 && len(cells) > 1 && !blank(cells[1:]) {
			firstFullRow = line
		}
		if _, err := parseSpan(cells[0]); err != nil || len(cells) < 3 {
			continue
		}
		if _, err := parseSpan(cells[1]); err == nil {
			return layout{map[column]int{firstColumn: 0, lastColumn: 1, regionColumn: 2, carrierColumn: 3}, max(4, len(cells)), firstFullRow}, true
		}
		return layout{map[column]int{firstColumn: 0, regionColumn: 1, carrierColumn: 2}, len(cells), firstFullRow}, true
	}
	return layout{}, false
}

// headerLayout takes for each column the cell whose name comes first in headings, so "Region" beats "Country".
func headerLayout(cells []string) (layout, bool) {
	columns := layout{index: map[column]int{}, width: len(cells)}
	for meaning, names := range headings {
		for _, name := range slices.Backward(names) {
			if i := slices.IndexFunc(cells, func(cell string) bool { return isHeading(cell, name) }); i >= 0 {
				columns.index[meaning] = i
			}
		}
	}
	_, first := columns.index[firstColumn]
	_, region := columns.index[regionColumn]
	_, carrier := columns.index[carrierColumn]
	return columns, first && (region || carrier)
}

var headingNoise = strings.NewReplacer("ip", "", "addresses", "", "address", "", "name", "")

func isHeading(cell, name string) bool {
	cell, _, _ = strings.Cut(strings.ToLower(cell), "(")
	letters := strings.Join(strings.FieldsFunc(cell, func(r rune) bool { return !unicode.IsLetter(r) }), "")
	return letters != "" && letters != "name" && headingNoise.Replace(letters) == name
}

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

func parseRows(text string, separator rune, columns layout) (*Table, error) {
	for _, needed := range []column{regionColumn, carrierColumn} {
		if _, ok := columns.index[needed]; !ok {
			return nil, fmt.Errorf("line %d: the header has no column named %s; add one, even if it stays empty", columns.topLine-1, headings[needed][0])
		}
	}
	const shortRow = len("192.0.2.0/24,a,b\n") // Empty rows must not claim room.
	rows := make([]row, 0, min(strings.Count(text, "\n"), len(text)/shortRow)+1)
	var errs []error
	names := spellings{}
	reader := newReader(text, separator)
	reader.ReuseRecord = true
	for len(errs) < maxNamedErrors {
		rest := strings.TrimLeft(text[reader.InputOffset():], "\n")
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			// A comment may hold stray quotes, unless they swallow the next row.
			if syntax.Line >= columns.topLine && (!isComment(rest) || syntax.Line > syntax.StartLine) {
				errs = append(errs, fmt.Errorf("line %d: %w", syntax.StartLine, syntax.Err))
			}
			continue
		}
		line, _ := reader.FieldPos(0)
		if line < columns.topLine || blank(cells) || isComment(cells[0]) {
			continue
		}
		r, err := columns.parseRow(cells, names)
		if err == nil {
			r.line = line
			rows = append(rows, r)
		} else if _, repeatedHeader := headerLayout(cells); !repeatedHeader {
			errs = append(errs, fmt.Errorf("line %d: %w", line, err))
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return newTable(rows)
}

func (l layout) cell(cells []string, meaning column) string {
	if i, ok := l.index[meaning]; ok && i < len(cells) {
		return strings.Join(strings.Fields(cells[i]), " ")
	}
	return ""
}

func (l layout) parseRow(cells []string, names spellings) (row, error) {
	text := l.cell(cells, firstColumn)
	if last := l.cell(cells, lastColumn); last != "" {
		text += "-" + last
	}
	addresses, err := parseSpan(text)
	region, carrier := l.cell(cells, regionColumn), l.cell(cells, carrierColumn)
	switch {
	case err != nil:
		return row{}, err
	case len(cells) > l.width && !blank(cells[l.width:]):
		return row{}, fmt.Errorf("it has %d cells where the table has %d; put a name that holds the separator in quotes", len(cells), l.width)
	case !utf8.ValidString(region) || !utf8.ValidString(carrier):
		return row{}, errors.New(`the text is not UTF-8; save the sheet as "CSV UTF-8"`)
	case isFormulaError(region) || isFormulaError(carrier):
		return row{}, fmt.Errorf("a formula gave %s", cmp.Or(formulaError.FindString(region), formulaError.FindString(carrier)))
	case region == "" && carrier == "":
		return row{}, errors.New("it names neither a region nor a carrier")
	}
	return row{span: addresses, place: Place{names.first(regionColumn, region), names.first(carrierColumn, carrier)}}, nil
}

// spellings holds the first spelling of each name in a column.
type spellings map[spelling]string

type spelling struct {
	column
	lower string
}

func (s spellings) first(meaning column, name string) string {
	key := spelling{meaning, strings.ToLower(name)}
	if _, ok := s[key]; !ok {
		s[key] = strings.Clone(name)
	}
	return s[key]
}
