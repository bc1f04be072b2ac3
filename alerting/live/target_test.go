package live

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestMatcherAgreesWithARegularExpression(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	text := func(least int) string {
		runes := make([]rune, least+random.IntN(5))
		for i := range runes {
			runes[i] = []rune("aAbÉé**.")[random.IntN(8)]
		}
		return string(runes)
	}
	for range 3000 {
		pattern, name := text(1), text(0)
		want := regexp.MustCompile("(?i)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(name)
		if got := matcher(pattern)(name); got != want {
			t.Fatalf("%q matches %q: %v, want %v", pattern, name, got, want)
		}
	}
}
