package naming

import (
	"hash/maphash"
	"strings"
	"sync"
)

// SQL names a statement by its shape, without being told the dialect:
//
//	SELECT * FROM mail WHERE owner = 'ann' AND id IN (1, 2, 3)   becomes
//	SELECT * FROM mail WHERE owner = ? AND id IN (?)
//
// Literals and parameters become "?", comments go, and spacing is made uniform. Repeats become one: values, rows, OR
// and WHEN chains, unions and batches. A name with four or more digits, such as a daily table, is cut at the first.
// Text in double quotes stays only where it cannot be a string.
//
// Where dialects disagree on the end of a string or comment, as in 'a\', the name ends there with "...". A name has
// at most 200 bytes of valid UTF-8; a long one loses its column list first. Time is linear in the statement's length.
// Recent names are remembered, so a statement that comes again, even with other literals, costs little.
func SQL(statement string) string {
	exact := maphash.String(memoSeed, statement)
	if name, ok := recall(exact); ok {
		return name
	}
	loose := hashWithoutLiterals(statement, exact)
	name, ok := recall(loose)
	if !ok {
		name = normalize(statement)
		remember(exact, name)
		remember(loose, name)
	}
	return name
}

func normalize(statement string) string {
	n := normalizers.Get().(*normalizer)
	*n = normalizer{shape: shape{text: n.text[:0], joints: n.joints[:0], groups: n.groups[:0]}, statement: statement}
	n.run()
	name := n.name()
	n.statement = ""
	normalizers.Put(n)
	return name
}

var normalizers = sync.Pool{New: func() any { return new(normalizer) }}

// A normalizer decides what each token of a statement adds to its shape.
type normalizer struct {
	shape
	statement string
	read      int // bytes of the statement

	verb          keyword // the statement's first word
	last          keyword // the previous token, if it was a keyword
	lastKind      tokenKind
	beforeTable   bool // the next name is a table's
	afterTable    bool // the previous name was an INSERT's table
	inColumns     bool // within an INSERT's column list
	quotesAreName bool // a table was named in double quotes, so this is not MySQL
}

func (n *normalizer) rest() string { return n.statement[n.read:] }

// run takes token after token, until the statement ends or the rest of it must not be read.
func (n *normalizer) run() {
	for s := n.statement; ; {
		start := n.read
		for start < len(s) && isSpace(s[start]) {
			start++
		}
		if start == len(s) {
			return
		}
		kind, length := scanToken(s[start:])
		if kind == tokenUnsure || n.full() {
			break
		}
		token, spaced, word := s[start:start+length], start > n.read, notKeyword
		n.read = start + length
		switch kind {
		case tokenComment:
			continue
		case tokenValue:
			n.writeValue()
		case tokenQuoted:
			if kind = tokenWord; n.isQuotedName() {
				n.word(token, notKeyword)
			} else {
				kind = tokenValue
				n.writeValue()
			}
		case tokenWord:
			if word = keywordOf(token); n.isValueWord(word) {
				kind, word = tokenValue, notKeyword
				n.writeValue()
			} else {
				n.word(token, word)
			}
		case tokenOperator:
			if n.isSign(token) {
				continue
			}
			n.write(token, true)
		default:
			n.punctuation(token, spaced)
		}
		if (word != notKeyword || n.verb == keywordSet || n.verb == keywordPragma) && n.bareDataFollows(token, word) {
			break
		}
		n.follow(token, kind, word)
	}
	n.write(ellipsis, true)
}

func (n *normalizer) word(token string, word keyword) {
	start := len(n.text)
	switch word {
	case keywordFrom, keywordWhere:
		n.endColumns()
	case keywordWhen:
		n.joint(start)
	}
	isType := n.endsWith(':')
	n.writeName(token)
	switch {
	case word == keywordAnd, word == keywordOr, word == keywordUnion:
		n.joint(start)
	case word == keywordAll && n.last == keywordUnion:
		n.widenJoint()
	case word == keywordSelect:
		n.isQuery, n.inColumns = true, false // the bracket after an INSERT's table may hold a query
		n.startColumns()
	case word == keywordDelete:
		n.isQuery = true
	case word == keywordSet:
		n.startColumns()
	case isType, n.lastKind == tokenWord && word == notKeyword:
		n.collapse()
	}
}

func (n *normalizer) punctuation(token string, spaced bool) {
	switch token[0] {
	case '(', '[', '{':
		n.write(token, spaced || n.endsWith(',') || n.lastKind == tokenOperator || n.last != notKeyword)
		if n.inColumns = n.afterTable; n.inColumns {
			n.startColumns()
		}
		n.open()
	case ')', ']', '}':
		n.close()
		if n.inColumns {
			n.inColumns = false
			n.endColumns()
		}
		n.write(token, false)
		n.collapse()
	case ',', ';':
		n.collapse()
		start := len(n.text)
		n.write(token, false)
		n.joint(start)
	default:
		n.write(token, false)
	}
}

// follow notes what the token tells about the next one.
func (n *normalizer) follow(token string, kind tokenKind, word keyword) {
	switch {
	case token == ";":
		n.verb = notKeyword
	case n.verb == notKeyword && kind == tokenWord:
		n.verb = max(word, keywordOther)
	}
	qualifies := token == "." || kind == tokenWord && n.lastKind == tokenPunctuation && !n.inColumns
	n.afterTable = n.last == keywordInto && kind == tokenWord || n.afterTable && qualifies
	// FROM also stands before values: TRIM(x FROM y), IS DISTINCT FROM y.
	n.beforeTable = word == keywordInto || word == keywordJoin || word == keywordTable || word == keywordUpdate ||
		word == keywordFrom && n.last != keywordDistinct && n.isQuery
	n.last, n.lastKind = word, kind
}

// isQuotedName reports whether the text in double quotes just read stands where no dialect takes a string.
func (n *normalizer) isQuotedName() bool {
	if n.beforeTable || n.endsWith('.') || byteAt(n.rest(), 0) == '.' {
		n.quotesAreName = true
		return true
	}
	if n.inColumns || !n.quotesAreName {
		return n.inColumns
	}
	// SQLite takes "x" as a string if it names no column, but nobody compares a string with a value.
	operand := strings.TrimLeft(n.rest(), " ")
	value := strings.TrimLeft(operand, "=<>!")
	c := byteAt(strings.TrimLeft(value, " "), 0)
	return len(value) < len(operand) && (isDigit(c) || c == '?' || c == '$' || c == ':' || c == '@' || c == '\'')
}

func (n *normalizer) isValueWord(word keyword) bool {
	switch word {
	case keywordConstant:
		return n.last != keywordIs && n.last != keywordNot
	case keywordDefault:
		return n.endsWith('(') || n.endsWith(',')
	}
	return false
}

// isSign reports whether an operator is part of the number after it, so that 5 and -5 give one name.
func (n *normalizer) isSign(operator string) bool {
	next := byteAt(n.rest(), 0)
	return (operator == "-" || operator == "+") && (isDigit(next) || next == '.') && (n.lastKind == tokenOperator ||
		n.last != notKeyword || n.endsWith('(') || n.endsWith('[') || n.endsWith(','))
}

// bareDataFollows reports whether the statement may go on with values that have no quotes: a password, a setting, rows.
func (n *normalizer) bareDataFollows(token string, word keyword) bool {
	switch {
	case word == keywordIdentified, word == keywordStdin:
		return strings.TrimSpace(n.rest()) != ""
	case n.verb == keywordSet, n.verb == keywordPragma:
		return token == "=" || token == "(" || word == keywordTo
	case n.verb == keywordInsert:
		return word == keywordFormat && len(n.groups) == 0 && isSpace(byteAt(n.rest(), 0))
	}
	return false
}
