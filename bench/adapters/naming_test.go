package adapters

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/timetrack/timetrack/tracker/naming"
)

// letters spells a number without digits, which naming would see past.
func letters(n uint64) string {
	var word [6]byte
	for i := range word {
		word[i], n = 'a'+byte(n%26), n/26
	}
	return string(word[:])
}

// BenchmarkNameSQL names simulated statements of growing length, none of which was seen before.
func BenchmarkNameSQL(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, list := range []struct {
		name, before, separator, after string
		item                           func(i int) string
	}{
		{"in-list", "SELECT id, subject FROM mail WHERE id IN (", ", ", ")", func(int) string { return fmt.Sprint(random.IntN(1e7)) }},
		{"bulk-insert", "INSERT INTO mail (id, sender, size, received) VALUES ", ", ", " ON CONFLICT DO NOTHING", func(i int) string {
			return fmt.Sprintf("(%d, '%s@example.com', $%d, now())", random.IntN(1e7), letters(random.Uint64()), i+1)
		}},
		{"batch", "", ";\n", "", func(int) string {
			return fmt.Sprintf("UPDATE mail SET seen = true, folder = 'read' WHERE owner = %d AND id = %d", random.IntN(1e4), random.IntN(1e7))
		}},
		{"joins", "SELECT m.id, m.subject FROM mail m ", " ", " WHERE m.owner = $1", func(int) string {
			return fmt.Sprintf("LEFT JOIN table_%s %[1]s ON %[1]s.mail_id = m.id AND %[1]s.state <> 'gone'", letters(random.Uint64()))
		}},
	} {
		for _, length := range []int{10, 1000, 100_000} {
			if list.name == "joins" && length > 1000 {
				continue
			}
			items := make([]string, length)
			for i := range items {
				items[i] = list.item(i)
			}
			statement := " " + list.before + strings.Join(items, list.separator) + list.after
			var n uint64
			b.Run(fmt.Sprint(list.name, "/", length), func(b *testing.B) {
				b.SetBytes(int64(len(statement)))
				for b.Loop() {
					n++
					naming.SQL(letters(n) + statement)
				}
			})
		}
	}
}

func BenchmarkNameURL(b *testing.B) {
	const host, path, query = "https://api.example.com", "/v1/users/4211/mail/3f2a9c1b7e.json", "?limit=50&after=eyJpZCI6NDIxMX0"
	for _, times := range []int{1, 10} {
		long := strings.Repeat(path, times)
		b.Run(fmt.Sprint("path/", times, "x"), func(b *testing.B) {
			for b.Loop() {
				naming.Path(long)
			}
		})
		address := host + long + strings.Repeat(query, times)
		b.Run(fmt.Sprint("url/", times, "x"), func(b *testing.B) {
			for b.Loop() {
				naming.URL(address)
			}
		})
	}
}
