package naming_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/timetrack/timetrack/tracker/naming"
)

func TestSQL(t *testing.T) {
	columns := strings.Repeat("first_column, second_column, ", 20) + "id"
	for statement, want := range map[string]string{
		"select count(*)\n  from mail m where m.id=-7.5e-3;":                "select count(*) from mail m where m.id = ?",
		"-- name: Get :one, don't\nSELECT a, a.b FROM t /* ann */ LIMIT 1":  "SELECT a, a.b FROM t LIMIT ?",
		"SELECT a - 1, b->>'k', c #> '{x}', d::text FROM t WHERE e @> $1":   "SELECT a - ?, b ->> ?, c #> ?, d::text FROM t WHERE e @> ?",
		"UPDATE t SET a = :a, b = @p2, c = ?3, d = NULL WHERE e IS NULL":    "UPDATE t SET a = ?, b = ?, c = ?, d = ? WHERE e IS NULL",
		"INSERT INTO t(a,b) VALUES(1,NULL),(DEFAULT,'x'),(-2,true)":         "INSERT INTO t(a, b) VALUES (?)",
		"SELECT `a` FROM `t` WHERE `b` = \"ann\"":                           "SELECT `a` FROM `t` WHERE `b` = ?",
		`SELECT "t"."a" FROM "t" WHERE "b" = $1 AND c = "ann"`:              `SELECT "t"."a" FROM "t" WHERE "b" = ? AND c = ?`,
		`INSERT INTO "s"."t" ("a","b") VALUES ("ann","bob")`:                `INSERT INTO "s"."t" ("a", "b") VALUES (?)`,
		`SELECT trim("x" FROM "ann") FROM t WHERE a IS DISTINCT FROM "bob"`: "SELECT trim(? FROM ?) FROM t WHERE a IS DISTINCT FROM ?",
		"SELECT [a] FROM [dbo].[t] WHERE b = N'x' AND c = $1.50":            "SELECT [a] FROM [dbo].[t] WHERE b = ? AND c = ?",
		`INSERT INTO t (SELECT "ann" FROM u WHERE b = "bob")`:               "INSERT INTO t (SELECT ? FROM u WHERE b = ?)",
		"SELECT @@version": "SELECT @@version",
		"SELECT * FROM events_2027_01, t2, \"tenant_a81f22c9\".x":             `SELECT * FROM events_?, t2, "tenant_?".x`,
		"SELECT größe FROM t WHERE id = e23e4567-e89b-12d3-a456-42661417400a": "SELECT größe FROM t WHERE id = ?",
		`SELECT a FROM t WHERE b = 'c:\' AND d = 'x'`:                         "SELECT a FROM t WHERE b = ...",
		`SELECT a FROM t WHERE b = 'c:\\' AND d = 'x'`:                        "SELECT a FROM t WHERE b = ? AND d = ?",
		"ALTER USER ann IDENTIFIED BY tiger":                                  "ALTER USER ann IDENTIFIED ...",
		"SET app.owner TO ann":                                                "SET app.owner TO ...",
		"PRAGMA key = tiger":                                                  "PRAGMA key = ...",
		"COPY t FROM STDIN":                                                   "COPY t FROM STDIN",
		"COPY t FROM stdin;\nann\tbob":                                        "COPY t FROM stdin ...",
		"INSERT INTO t FORMAT CSV ann,bob":                                    "INSERT INTO t FORMAT ...",
		"SELECT " + columns + " FROM t WHERE a = 1":                           "SELECT ... FROM t WHERE a = ?",
		"INSERT INTO t (" + columns + ") VALUES (1) RETURNING id":             "INSERT INTO t (...) VALUES (?) RETURNING id",
		"INSERT INTO t (a, b) VALUES ($1, $2), ($3, NULL)":                    "INSERT INTO t (a, b) VALUES (?)",
		"DELETE FROM t WHERE id = 1 OR id = 2 /* for ann */":                  "DELETE FROM t WHERE id = ?",
		`SELECT "a" FROM "t" WHERE "b" = $1 AND c = "ann"`:                    `SELECT ? FROM "t" WHERE "b" = ? AND c = ?`,
		" -- ping": "(empty)",
		strings.Repeat("-", 36) + " for ann\nSELECT 1": "SELECT ?",
	} {
		if got := naming.SQL(statement); got != want {
			t.Errorf("SQL(%q)\n got %s\nwant %s", statement, got, want)
		}
	}
}

func TestSQLListsOfAnyLengthMakeOneName(t *testing.T) {
	for _, list := range []struct{ before, item, separator, after string }{
		{"SELECT a FROM t WHERE id IN (", "%d", ",", ") ORDER BY a"},
		{"SELECT a FROM t WHERE id IN (", "$%d::uuid", ", ", ")"},
		{"SELECT a FROM t WHERE id IN (", "CAST(:p%d AS int)", ", ", ")"},
		{"SELECT a FROM t WHERE day IN (", "DATE '%d'", ", ", ")"},
		{"SELECT a FROM t WHERE id = ANY(ARRAY[", "-%d", ", ", "])"},
		{"SELECT a FROM t WHERE (a, b) IN (", "(%d, 'x')", ", ", ")"},
		{"INSERT INTO t VALUES", "(%d, now(), lower('x'))", ",", " ON CONFLICT DO NOTHING"},
		{"SELECT a FROM t WHERE ", "id = %d", " OR ", " LIMIT 5"},
		{"SELECT a FROM t WHERE ", "(a = %d AND b = 2)", " OR ", ""},
		{"SELECT a FROM t WHERE ", "a = %d AND b = 2", " OR ", ""},
		{"UPDATE t SET a = CASE id ", "WHEN %d THEN 'x'", " ", " END"},
		{"INSERT INTO t ", "SELECT %d, 'x'", " UNION ALL ", ""},
		{"", "UPDATE t SET a = %d, b = 1 WHERE c = 2", ";\n", ";"},
	} {
		var one string
		for _, length := range []int{1, 2, 3, 5000} {
			items := make([]string, length)
			for i := range items {
				items[i] = fmt.Sprintf(list.item, i+1)
			}
			name := naming.SQL(list.before + strings.Join(items, list.separator) + list.after)
			if length == 1 {
				one = name
			}
			if name != one || strings.HasSuffix(name, "...") {
				t.Errorf("%d items give %q; one gives %q", length, name, one)
			}
		}
	}
}

// quotings holds each way in which a common dialect embeds any text in a statement.
var quotings = map[string][]func(text string) string{
	"postgres": {
		standardString, lineComment,
		func(s string) string { return "E" + backslashed("'", s) },
		func(s string) string { return "U&" + standardString(s) },
		func(s string) string { return "$tag$" + strings.ReplaceAll(s, "$tag", "") + " $tag$" },
		func(s string) string { return "$$" + strings.ReplaceAll(s, "$", "") + "$$" },
		func(s string) string { return "/* /* */ " + strings.ReplaceAll(s, "*", "") + " */ 1" },
		func(s string) string { return "ARRAY[" + standardString(s) + "]" },
		func(s string) string { return "1 # length(" + standardString(s) + ")" },
	},
	"mysql": {
		lineComment, blockComment,
		func(s string) string { return backslashed("'", s) },
		func(s string) string { return backslashed(`"`, s) },
		func(s string) string { return "_utf8mb4" + backslashed("'", s) },
		func(s string) string { return "1--" + backslashed("'", s) },
		func(s string) string { return "/*!50000 " + backslashed("'", s) + " */" },
		func(s string) string { return "# " + strings.ReplaceAll(s, "\n", "") + "\n1" },
		func(s string) string { return "`it's` + " + backslashed("'", s) },
	},
	"sqlite": {
		standardString, lineComment, blockComment,
		func(s string) string { return `"` + strings.ReplaceAll(s, `"`, `""`) + `"` },
	},
	"sqlserver": {
		standardString, lineComment,
		func(s string) string { return "N" + standardString(s) },
		func(s string) string { return "[the 'name] + " + standardString(s) },
	},
	"oracle": {
		standardString, blockComment,
		func(s string) string { return "q'[" + strings.ReplaceAll(s, "]", "") + "]'" },
	},
	"bigquery": {
		func(s string) string {
			return "'''" + strings.ReplaceAll(strings.ReplaceAll(s, `\`, ""), "''", "") + " '''"
		},
		func(s string) string { return "b" + backslashed(`"`, s) },
	},
}

func standardString(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

func backslashed(quote, s string) string {
	return quote + strings.NewReplacer(`\`, `\\`, quote, `\`+quote).Replace(s) + quote
}

func lineComment(s string) string {
	return "-- " + strings.NewReplacer("\n", "", "\r", "").Replace(s) + "\n1"
}

func blockComment(s string) string { return "/* " + strings.ReplaceAll(s, "*/", "* /") + " */ 1" }

const secret = "Secret"

func checkNoLeak(t *testing.T, first, second string) {
	t.Helper()
	for dialect, forms := range quotings {
		for _, a := range forms {
			for _, b := range forms {
				statement := "SELECT a FROM t WHERE b = " + a(first) + " AND c IN (" + b(second) + ", " + a(secret) + ")"
				if name := naming.Normalize(statement); strings.Contains(name, secret) {
					t.Fatalf("%s: SQL(%q) = %q", dialect, statement, name)
				}
			}
		}
	}
}

func TestSQLLeavesNoLiteralInAnyDialect(t *testing.T) {
	pieces := []string{"'", "'", `"`, `\`, "`", "$$", "$a$", "--", "/*", "*/", "#", "\n", "\r", " ", "[", "]", ",", ".", "\xff", secret, " " + secret + " "}
	random := rand.New(rand.NewPCG(3, 4))
	text := func() string {
		var b strings.Builder
		for range random.IntN(6) {
			b.WriteString(pieces[random.IntN(len(pieces))])
		}
		return b.String()
	}
	for range 150 {
		checkNoLeak(t, text(), text())
	}
}

// Statements from few pieces often differ only in what looks like a literal.
func TestRememberedNameIsTheStatementsOwn(t *testing.T) {
	pieces := []string{"'", "'", "'", "a", "b", " ", " ", "1", "23", "4567", "8901", "_", `"`, "`", `\`, "$", "--", "/*", "*/", "#", "\n", "[", "]", ".", ":", "-", "e"}
	random := rand.New(rand.NewPCG(5, 6))
	for range 30_000 {
		var statement strings.Builder
		for range random.IntN(9) {
			statement.WriteString(pieces[random.IntN(len(pieces))])
		}
		if got, want := naming.SQL(statement.String()), naming.Normalize(statement.String()); got != want {
			t.Fatalf("SQL(%q) = %q, want %q", &statement, got, want)
		}
	}
}

func TestABareUUIDIsNotTakenForOtherNumbers(t *testing.T) {
	naming.SQL("SELECT 1e4567-e89b-1d3-a456-4")
	if got := naming.SQL("SELECT 123e4567-e89b-12d3-a456-426614174000"); got != "SELECT ?" {
		t.Errorf("got %q", got)
	}
}

func FuzzSQLLiterals(f *testing.F) {
	f.Add(`a\`, "it's", "*/")
	f.Fuzz(func(t *testing.T, a, b, c string) { checkNoLeak(t, a+secret+b, c+secret+a) })
}

func FuzzSQL(f *testing.F) {
	f.Add("SELECT a, (1,2),(1,2) FROM \"t\" WHERE b IN ($1::x, 'y') OR c=-1 UNION ALL SELECT $a$ $a$; INSERT INTO t (é) /* */")
	f.Fuzz(func(t *testing.T, statement string) {
		name := naming.SQL(statement)
		if name == "" || len(name) > 200 || !utf8.ValidString(name) || strings.ContainsAny(name, "'\n\x00") {
			t.Fatalf("SQL(%q) = %q", statement, name)
		}
	})
}

func ExampleSQL() {
	fmt.Println(naming.SQL("SELECT * FROM mail WHERE owner = 'ann' AND id IN (1, 2, 3)"))
	// Output: SELECT * FROM mail WHERE owner = ? AND id IN (?)
}
