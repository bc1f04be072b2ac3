package naming

type keyword uint8

const (
	notKeyword   keyword = iota
	keywordOther         // matters only in that a value may follow it
	keywordAll
	keywordAnd
	keywordConstant
	keywordDefault
	keywordDelete
	keywordDistinct
	keywordFormat
	keywordFrom
	keywordIdentified
	keywordInsert
	keywordInto
	keywordIs
	keywordJoin
	keywordNot
	keywordOr
	keywordPragma
	keywordSelect
	keywordSet
	keywordStdin
	keywordTable
	keywordTo
	keywordUnion
	keywordUpdate
	keywordWhen
	keywordWhere
)

var keywords = map[string]keyword{
	"all": keywordAll, "and": keywordAnd, "between": keywordOther, "default": keywordDefault, "delete": keywordDelete,
	"distinct": keywordDistinct, "else": keywordOther, "false": keywordConstant, "format": keywordFormat, "from": keywordFrom,
	"identified": keywordIdentified, "in": keywordOther, "insert": keywordInsert, "into": keywordInto, "is": keywordIs,
	"join": keywordJoin, "limit": keywordOther, "not": keywordNot, "null": keywordConstant, "or": keywordOr,
	"pragma": keywordPragma, "select": keywordSelect, "set": keywordSet, "stdin": keywordStdin, "table": keywordTable,
	"then": keywordOther, "to": keywordTo, "true": keywordConstant, "union": keywordUnion, "update": keywordUpdate,
	"values": keywordOther, "when": keywordWhen, "where": keywordWhere,
}

type spelling struct {
	lower string
	keyword
}

// spellings holds the keywords by length and first letter, which rules most words out without reading them.
var spellings = func() (index [len("identified") + 1][32][]spelling) {
	for lower, word := range keywords {
		alike := &index[len(lower)][lower[0]%32]
		*alike = append(*alike, spelling{lower, word})
	}
	return index
}()

func keywordOf(word string) keyword {
	if len(word) >= len(spellings) {
		return notKeyword
	}
	for _, candidate := range spellings[len(word)][word[0]%32] {
		same := 0
		for same < len(word) && word[same]|0x20 == candidate.lower[same] {
			same++
		}
		if same == len(word) {
			return candidate.keyword
		}
	}
	return notKeyword
}
