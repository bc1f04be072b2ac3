package index

import (
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DefaultTable is the text of the built-in field table.
//
//go:embed fields.csv
var DefaultTable string

type fieldType uint8

const (
	stringType fieldType = iota
	longType
	bitType
)

var (
	typeNames        = [...]string{stringType: "string", longType: "long", bitType: "bit"}
	typesByName      = map[string]fieldType{"string": stringType, "long": longType, "bit": bitType}
	columns          = []string{"kind_number", "kind", "field_number", "field", "type"}
	spreadsheetError = regexp.MustCompile(`^"?#(n/a|[a-z/0]+[!?])`) // Such a row must not pass for a comment.
	validName        = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
)

// A Table names the kinds of data and the fields of their rows.
type Table struct{ kinds map[string]*kind }

type kind struct {
	name     string
	number   uint8
	byName   map[string]field
	byNumber map[uint64]field
}

type field struct {
	name   string
	number uint64
	typ    fieldType
}

// ParseTable reads lines of five cells: kind number, kind, field number, field and type.
// Under a header with the names in [DefaultTable], they may stand in any order, with other columns beside them.
// Commas, semicolons, tabs, bars or spaces separate the cells, and letter case does not matter.
// Empty lines, comments after "#", and titles above the first field are skipped.
func ParseTable(text string) (*Table, error) {
	text, _, err := transform.String(utf.BOMOverride(encoding.Nop.NewDecoder()), text)
	if err != nil {
		return nil, fmt.Errorf("field table: %w", err)
	}
	table := &Table{kinds: map[string]*kind{}}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.ToLower(text))
	var header []string
	for i, line := range strings.Split(text, "\n") {
		if !spreadsheetError.MatchString(line) {
			line, _, _ = strings.Cut(line, "#")
		}
		cells := strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;|"`, r) })
		if isHeader(cells) {
			header = cells
			continue
		}
		if len(cells) == 0 || header == nil && len(table.kinds) == 0 && isTitle(cells) {
			continue
		}
		if err := table.add(inColumnOrder(cells, header)); err != nil {
			return nil, fmt.Errorf("field table, line %d: %w", i+1, err)
		}
	}
	if len(table.kinds) == 0 {
		return nil, errors.New("field table: no line has the five cells kind number, kind, field number, field and type")
	}
	return table, nil
}

func isHeader(cells []string) bool {
	return !slices.ContainsFunc(columns, func(column string) bool { return !slices.Contains(cells, column) })
}

// inColumnOrder returns the cells as they are when they do not fit the header, for add to refuse.
func inColumnOrder(cells, header []string) (ordered []string) {
	if header == nil || len(header) == len(columns) && len(cells) > len(columns) {
		return cells
	}
	for _, column := range columns {
		i := slices.Index(header, column)
		if i >= len(cells) {
			return cells
		}
		ordered = append(ordered, cells[i])
	}
	return ordered
}

// isTitle is strict, so that a first field with one mistake in it is reported and not skipped.
func isTitle(cells []string) bool {
	_, err := strconv.Atoi(cells[0])
	_, typed := typesByName[cells[len(cells)-1]]
	return err != nil && !typed
}

func (t *Table) add(cells []string) error {
	if len(cells) != 5 {
		return fmt.Errorf("found %d cells, but need five without spaces in them: kind number, kind, field number, field and type", len(cells))
	}
	kindNumber, err := strconv.ParseUint(cells[0], 10, 8)
	if err != nil {
		return fmt.Errorf("kind number %q is not a whole number from 0 to 255", cells[0])
	}
	number, err := strconv.ParseUint(cells[2], 10, 16)
	if err != nil {
		return fmt.Errorf("field number %q is not a whole number from 0 to 65535", cells[2])
	}
	kindName, name := cells[1], cells[3]
	if !validName.MatchString(kindName) || !validName.MatchString(name) || name == idField {
		return fmt.Errorf("%s.%s: a name is letters, digits and underscores, and every row has an id already", kindName, name)
	}
	typ, ok := typesByName[cells[4]]
	if !ok {
		return fmt.Errorf("type %q is not string, long or bit", cells[4])
	}
	for _, other := range t.kinds {
		if (other.name == kindName) != (other.number == uint8(kindNumber)) {
			return fmt.Errorf("kind %d %s clashes with kind %d %s", kindNumber, kindName, other.number, other.name)
		}
	}
	k := t.kinds[kindName]
	if k == nil {
		k = &kind{kindName, uint8(kindNumber), map[string]field{}, map[uint64]field{}}
		t.kinds[kindName] = k
	}
	if other, taken := k.byNumber[number]; taken {
		return fmt.Errorf("field number %d of %s already belongs to %s", number, kindName, other.name)
	}
	if _, taken := k.byName[name]; taken {
		return fmt.Errorf("%s already has a field %s", kindName, name)
	}
	k.byName[name], k.byNumber[number] = field{name, number, typ}, field{name, number, typ}
	return nil
}
