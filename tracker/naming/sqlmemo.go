package naming

import (
	"hash/maphash"
	"math/rand/v2"
	"strings"
	"sync/atomic"
)

// memos holds recent names by the hash of their statement, so it keeps no literal alive.
// Each hash has two slots, so that two busy statements seldom evict each other.
var (
	memos    [4096]atomic.Pointer[memo]
	memoSeed = maphash.MakeSeed()
)

type memo struct {
	hash uint64
	name string
}

func slotsOf(hash uint64) [2]*atomic.Pointer[memo] {
	const count = uint64(len(memos))
	return [2]*atomic.Pointer[memo]{&memos[hash%count], &memos[hash>>32%count]}
}

func recall(hash uint64) (string, bool) {
	for _, slot := range slotsOf(hash) {
		if known := slot.Load(); known != nil && known.hash == hash {
			return known.name, true
		}
	}
	return "", false
}

func remember(hash uint64, name string) {
	slots, choice := slotsOf(hash), 0
	if slots[0].Load() != nil {
		choice = rand.N(2)
	}
	slots[choice].Store(&memo{hash, name})
}

// hashWithoutLiterals gives one hash to statements that differ only in numbers, plain strings, comments and
// the numbers of generated names. It is quick because it skips the words between them. In doubt, it gives the exact hash.
func hashWithoutLiterals(s string, exact uint64) uint64 {
	var hash maphash.Hash
	hash.SetSeed(memoSeed)
	hashed := 0
	for i := 0; i < len(s); i++ {
		if classes[s[i]]&mayStartLiteral == 0 {
			continue
		}
		end, stub := plainLiteralAt(s, i)
		if end < 0 {
			return exact
		}
		if stub != "" {
			hash.WriteString(s[hashed:i])
			hash.WriteString(stub)
			hashed = end
		}
		i = end - 1
	}
	hash.WriteString(s[hashed:])
	return hash.Sum64()
}

// zeros stands in for the digits of a generated name, whose length still counts.
var zeros = strings.Repeat("0", maxWordBytes+1)

// plainLiteralAt returns the end of what starts at s[i], or -1 if that is unsure. For a literal, it gives a stand-in.
func plainLiteralAt(s string, i int) (end int, stub string) {
	switch c := s[i]; {
	case isDigit(c):
		end = i + 1
		for isDigit(byteAt(s, end)) {
			end++
		}
		switch {
		case i == 0 || !isWordByte(s[i-1]):
			return end, "0"
		case end-i >= generatedDigits:
			return end, zeros[:min(end-i, len(zeros))]
		}
		return end, ""
	case c == '$' && isDigit(byteAt(s, i+1)):
		return i + 1, ""
	case c == '$', c == '-' && i >= 8 && isUUID(s[i-8:]): // the lengths of its numbers make a UUID
		return -1, ""
	}
	switch kind, length := scanToken(s[i:]); {
	case kind == tokenUnsure:
		return -1, ""
	case kind == tokenComment:
		return i + length, "\x00" // no statement spells this
	case s[i] == '\'':
		return i + length, "'?'"
	default:
		return i + length, ""
	}
}
