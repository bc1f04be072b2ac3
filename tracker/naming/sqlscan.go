package naming

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenNone    tokenKind = iota
	tokenComment           // says nothing about the statement, and may hold anything
	tokenUnsure            // dialects disagree on where it ends, so nothing after it can be trusted
	tokenValue             // a literal or a parameter
	tokenWord
	tokenQuoted // in double quotes: a name in most dialects, a string in MySQL and at times in SQLite
	tokenOperator
	tokenPunctuation
)

// A byteClass is a set of facts about a byte, or about any byte of a word.
type byteClass uint8

const (
	inWord byteClass = 1 << iota
	beyondASCII
	startsOperator
	extendsOperator
	mayStartLiteral // or a comment, or a name in quotes
	takesNoSpace    // after it, in a name
)

var classes = func() (table [256]byteClass) {
	for class, members := range map[byteClass]string{
		inWord:          "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$",
		takesNoSpace:    "([{.:",
		startsOperator:  "<>=!~^&|*%+-/#@:",
		extendsOperator: "<>=~&|",
		mayStartLiteral: "0123456789'\"`$#/-[",
	} {
		for _, c := range members {
			table[c] |= class
		}
	}
	for c := utf8.RuneSelf; c < len(table); c++ {
		table[c] = inWord | beyondASCII
	}
	return table
}()

// scanToken returns the kind and length of the token that starts s, which is not empty and starts with no space.
func scanToken(s string) (tokenKind, int) {
	c := s[0]
	if isWordByte(c) {
		switch {
		case isUUID(s):
			return tokenValue, uuidLength
		case isDigit(c):
			return tokenValue, numberLength(s)
		case c == '$':
			return scanDollar(s)
		}
		return scanWord(s)
	}
	next := byteAt(s, 1)
	switch c {
	case '\'', '"', '`':
		return scanQuoted(s)
	case '(', ')', ']', '{', '}', ',', ';':
		return tokenPunctuation, 1
	case '.':
		if isDigit(next) {
			return tokenValue, numberLength(s)
		}
		return tokenPunctuation, 1
	case '[':
		return scanBracket(s)
	case '?':
		length, _ := wordLength(s[1:])
		return tokenValue, 1 + length
	case ':', '@':
		switch {
		case c == ':' && next == ':':
			return tokenPunctuation, 2
		case c == '@' && next == '@' && isWordByte(byteAt(s, 2)):
			kind, length := scanWord(s[2:])
			return kind, 2 + length
		case isDigit(next):
			return tokenValue, 1 + numberLength(s[1:])
		case isWordByte(next) && next != '$':
			kind, length := scanWord(s[1:])
			if kind == tokenWord {
				kind = tokenValue
			}
			return kind, 1 + length
		}
	case '-':
		if next == '-' {
			return scanLineComment(s, isSpace(byteAt(s, 2)))
		}
	case '/':
		if next == '*' {
			return scanBlockComment(s)
		}
		if next == '/' {
			return scanLineComment(s, false)
		}
	case '#':
		if next != '>' {
			return scanLineComment(s, false)
		}
	}
	return scanOperator(s)
}

func scanOperator(s string) (tokenKind, int) {
	if classes[s[0]]&startsOperator == 0 {
		return tokenUnsure, 0
	}
	length := 1
	for length < min(len(s), 3) && classes[s[length]]&extendsOperator != 0 {
		length++
	}
	return tokenOperator, length
}

func scanWord(s string) (tokenKind, int) {
	length, holds := wordLength(s)
	word := s[:length]
	switch byteAt(s, length) {
	case '\'', '"':
		if !isStringPrefix(word) {
			return tokenUnsure, 0 // Oracle's q'[it's]', or a sign that the quotes were misread
		}
		if kind, quoted := scanQuoted(s[length:]); kind != tokenUnsure {
			return tokenValue, length + quoted
		}
		return tokenUnsure, 0
	case '&':
		if word == "U" || word == "u" {
			return tokenComment, length + 1
		}
	}
	if holds&beyondASCII != 0 && !isPlainName(word) {
		return tokenUnsure, 0
	}
	return tokenWord, length
}

// isStringPrefix matches the marks of national, escaped, binary, hex and raw strings, and MySQL's character sets.
func isStringPrefix(word string) bool {
	return word[0] == '_' || len(word) <= 2 && strings.Trim(word, "nNeEbBxXrR") == ""
}

func scanQuoted(s string) (tokenKind, int) {
	quote := s[0]
	if byteAt(s, 1) == quote && byteAt(s, 2) == quote {
		return tokenUnsure, 0 // opens a long string in BigQuery and Spanner
	}
	end := 1
	for {
		found := strings.IndexByte(s[end:], quote)
		if found < 0 {
			return tokenUnsure, 0
		}
		// In MySQL a backslash escapes the quote; in standard SQL the string ends here.
		if text := s[end : end+found]; s[end+found-1] == '\\' && (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1 {
			return tokenUnsure, 0
		}
		if end += found + 1; byteAt(s, end) != quote {
			break
		}
		end++
	}
	switch {
	case quote == '\'' || !isPlainName(s[1:end-1]):
		return tokenValue, end
	case quote == '"':
		return tokenQuoted, end
	}
	return tokenWord, end
}

// scanDollar reads $1, $name, the money literal $1.50, and PostgreSQL's $tag$string$tag$.
func scanDollar(s string) (tokenKind, int) {
	if isDigit(byteAt(s, 1)) {
		return tokenValue, 1 + numberLength(s[1:])
	}
	length := 1
	for length < len(s) && s[length] != '$' && isWordByte(s[length]) {
		length++
	}
	if byteAt(s, length) != '$' {
		return tokenValue, length
	}
	tag := s[:length+1]
	body := strings.Index(s[len(tag):], tag)
	if body < 0 {
		return tokenUnsure, 0
	}
	return tokenValue, body + 2*len(tag)
}

// scanBracket reads an array's "[", unless it may open a name with a stray quote in it, as SQL Server allows.
func scanBracket(s string) (tokenKind, int) {
	const longestName = 130
	inside, _, closed := strings.Cut(s[:min(len(s), longestName)], "]")
	if closed && (strings.Count(inside, "'")%2 == 1 || strings.Count(inside, `"`)%2 == 1) {
		return tokenUnsure, 0
	}
	return tokenPunctuation, 1
}

// scanLineComment skips to the end of the line. Where only some dialects see a comment, others may open a string in it.
func scanLineComment(s string, inEveryDialect bool) (tokenKind, int) {
	line, _, _ := strings.Cut(s, "\n")
	if strings.Contains(strings.TrimRight(line, "\r"), "\r") {
		inEveryDialect = false
	}
	if !inEveryDialect && (strings.ContainsAny(line, "'\"`$") || strings.Contains(line, "/*")) {
		return tokenUnsure, 0
	}
	return tokenComment, len(line)
}

// scanBlockComment gives up on nested comments, which only some dialects have, and on strings in MySQL's /*! code */.
func scanBlockComment(s string) (tokenKind, int) {
	end := strings.Index(s[2:], "*/")
	if end < 0 {
		return tokenUnsure, 0
	}
	body := s[2 : 2+end+1]
	code := strings.HasPrefix(body, "!") || strings.HasPrefix(body, "M!")
	if strings.Contains(body, "/*") || code && strings.ContainsAny(body, `'"`) {
		return tokenUnsure, 0
	}
	return tokenComment, end + len("/**/")
}

// numberLength covers 1.5e-3, 0xFF and 1_000.
func numberLength(s string) int {
	length := 1
	for length < len(s) && isDigit(s[length]) {
		length++
	}
	for ; length < len(s); length++ {
		c := s[length]
		exponentSign := (c == '-' || c == '+') && s[length-1]|0x20 == 'e' && isDigit(byteAt(s, length+1))
		if c == '$' || !isWordByte(c) && c != '.' && !exponentSign {
			break
		}
	}
	if c := byteAt(s, length); (c == '\'' || c == '"') && !isDigit(s[length-1]) {
		return length - 1 // leave a string its prefix
	}
	return length
}

// wordLength also returns the classes of all the word's bytes.
func wordLength(s string) (length int, holds byteClass) {
	for ; length < len(s) && isWordByte(s[length]); length++ {
		holds |= classes[s[length]]
	}
	return length, holds
}

const uuidLength = len("123e4567-e89b-12d3-a456-426614174000")

// isUUID matches the unquoted UUIDs of CQL.
func isUUID(s string) bool {
	return len(s) >= uuidLength && s[8] == '-' && s[13] == '-' && isHexAndDashes(s[:uuidLength])
}

func isHexAndDashes(s string) bool { return strings.Trim(s, "0123456789abcdefABCDEF-") == "" }

func isPlainName(name string) bool {
	for _, r := range name {
		if r < utf8.RuneSelf && !isWordByte(byte(r)) || r >= utf8.RuneSelf && !unicode.IsLetter(r) {
			return false
		}
	}
	return name != ""
}

func isWordByte(c byte) bool { return classes[c]&inWord != 0 }

func isSpace(c byte) bool { return c == ' ' || c-'\t' <= '\r'-'\t' }

func byteAt(s string, i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}
