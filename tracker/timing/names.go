package timing

import (
	"encoding/binary"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxNameBytes is the longest name of any kind.
const MaxNameBytes = 256

// CleanName makes any string fit to be a name: valid UTF-8, with no control or text-direction characters, and at
// most MaxNameBytes long. It returns a clean name as it is.
func CleanName(name string) string {
	if isPlainName(name) {
		return name
	}
	// Look at no more than could be kept, so that a huge name costs no more than a long one.
	name = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, name[:min(len(name), 3*MaxNameBytes+utf8.UTFMax)])
	if len(name) <= MaxNameBytes {
		return name
	}
	const ellipsis = "…"
	end := MaxNameBytes - len(ellipsis)
	for !utf8.RuneStart(name[end]) {
		end--
	}
	return name[:end] + ellipsis
}

func isPlainName(name string) bool {
	if len(name) > MaxNameBytes {
		return false
	}
	// Eight bytes at a time. One outside ' ' to '~' has its top bit set as it is, less 0x20, or plus one.
	const ones = 0x0101010101010101
	for ; len(name) >= 8; name = name[8:] {
		word := binary.LittleEndian.Uint64([]byte(name[:8]))
		if (word|(word-' '*ones)|(word+ones))&(0x80*ones) != 0 {
			return false
		}
	}
	for i := range len(name) {
		if name[i] < ' ' || name[i] > '~' {
			return false
		}
	}
	return true
}

// SpreadsheetText returns a CSV cell that a spreadsheet shows as text and never runs as a formula.
func SpreadsheetText(cell string) string {
	if trimmed := strings.TrimLeft(cell, " "); trimmed != "" && strings.ContainsRune("=+-@\t\r\n", rune(trimmed[0])) {
		return "'" + cell
	}
	return cell
}

// Label returns how a call is shown: its name, after its backend if it has one, as in "IndexServer.Get" or
// "postgres: SELECT * FROM mail".
func Label(backend, name string) string {
	switch {
	case backend == "":
		return name
	case name == "":
		return backend
	case strings.ContainsAny(name, " /"):
		return backend + ": " + name
	}
	return backend + "." + name
}
