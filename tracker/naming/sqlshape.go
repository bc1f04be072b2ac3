package naming

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

const (
	maxSQLBytes     = 200
	maxShapeBytes   = 4096 // room to get past a long column list, and to see a long row repeat
	maxWordBytes    = 64
	generatedDigits = 4  // in a name, show that a program made it
	jointsTried     = 32 // bounds the work per token
)

// A shape is the name of a statement while it is built. It drops each part that repeats the part before it.
type shape struct {
	text      []byte
	joints    []extent // the separators in text, but for those in closed brackets
	groups    []group  // the open brackets
	isQuery   bool     // a SELECT or DELETE has begun at this depth
	lastValue int      // where the last "?" ends
	columns   extent   // the first column list
}

type extent struct{ start, end int }

// A group holds what to go back to when a bracket closes.
type group struct {
	joints  int
	isQuery bool
}

func (s *shape) full() bool { return len(s.text) > maxShapeBytes }

func (s *shape) endsWith(c byte) bool { return len(s.text) > 0 && s.text[len(s.text)-1] == c }

// write adds a token, after a space if it wants one and the text before allows it.
func (s *shape) write(token string, spaced bool) {
	if spaced && len(s.text) > 0 && classes[s.text[len(s.text)-1]]&takesNoSpace == 0 {
		s.text = append(s.text, ' ')
	}
	if len(token) == 1 { // as half of all tokens are, and then no copy is called
		s.text = append(s.text, token[0])
	} else {
		s.text = append(s.text, token...)
	}
}

func (s *shape) writeValue() {
	s.write("?", true)
	s.lastValue = len(s.text)
	s.collapse()
}

// writeName hides the number in generated names: partitions, tenants' schemas, savepoints.
func (s *shape) writeName(name string) {
	digits := 0
	for i := range len(name) {
		if isDigit(name[i]) {
			digits++
		}
	}
	switch {
	case len(name) > maxWordBytes:
		s.write("?", true)
	case digits < generatedDigits:
		s.write(name, true)
	default:
		first := strings.IndexAny(name, "0123456789")
		if underscore := strings.LastIndexByte(name[:first], '_'); underscore >= 0 {
			first = underscore + 1
		}
		s.write(name[:first], true)
		s.write("?", false)
		if quote := name[len(name)-1:]; quote == `"` || quote == "`" {
			s.write(quote, false)
		}
	}
}

// joint marks the text from start on as a separator.
func (s *shape) joint(start int) { s.joints = append(s.joints, extent{start, len(s.text)}) }

func (s *shape) widenJoint() { s.joints[len(s.joints)-1].end = len(s.text) }

func (s *shape) open() {
	s.groups = append(s.groups, group{len(s.joints), s.isQuery})
	s.isQuery = false
}

func (s *shape) close() {
	if last := len(s.groups) - 1; last >= 0 {
		s.collapse()
		s.joints, s.isQuery = s.joints[:s.groups[last].joints], s.groups[last].isQuery
		s.groups = s.groups[:last]
	}
}

// collapse turns a text that ends in "X separator X" into one that ends in "X", provided that X holds a value.
func (s *shape) collapse() {
	first := max(0, len(s.joints)-jointsTried)
	if len(s.groups) > 0 {
		first = max(first, s.groups[len(s.groups)-1].joints)
	}
	for i := len(s.joints) - 1; i >= first; i-- {
		joint := s.joints[i]
		if joint.end >= s.lastValue || joint.start == 0 || s.text[joint.start-1] != s.text[len(s.text)-1] {
			continue
		}
		before, item := s.text[:joint.start], s.text[joint.end+1:]
		if !bytes.HasSuffix(before, item) {
			continue
		}
		if at := len(before) - len(item); at > 0 && isWordByte(before[at-1]) && item[0] != '(' {
			continue
		}
		s.lastValue -= len(s.text) - len(before)
		s.text, s.joints = before, s.joints[:i]
		if s.columns.end > len(before) || s.columns.start > len(before) {
			s.columns = extent{}
		}
	}
}

func (s *shape) startColumns() {
	if s.columns.start == 0 && len(s.groups) == 0 {
		s.columns.start = len(s.text)
	}
}

func (s *shape) endColumns() {
	if s.columns.start > 0 && s.columns.end == 0 && len(s.groups) == 0 {
		s.columns.end = len(s.text)
	}
}

// name finishes the text and cuts it to size. Tables and conditions tell statements apart better than columns do.
func (s *shape) name() string {
	s.collapse()
	s.text = bytes.TrimRight(s.text, ";")
	if len(s.text) == 0 {
		return "(empty)"
	}
	if columns := s.columns; len(s.text) > maxSQLBytes && columns.end-columns.start > len(" "+ellipsis) {
		tail := s.text[min(columns.end, len(s.text)):]
		s.text = s.text[:columns.start]
		s.write(ellipsis, true)
		s.text = append(s.text, tail...)
	}
	if len(s.text) > maxSQLBytes {
		end := maxSQLBytes - len(ellipsis)
		for !utf8.RuneStart(s.text[end]) {
			end--
		}
		s.text = append(s.text[:end], ellipsis...)
	}
	return string(s.text)
}
