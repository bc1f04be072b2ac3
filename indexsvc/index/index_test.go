package index

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/timetrack/timetrack/indexsvc/barrel"
	"github.com/timetrack/timetrack/indexsvc/internal/rpc"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStorage(t *testing.T, cacheBytes int64) *Storage {
	storage, err := Open(t.TempDir(), Options{barrel.Options{NoSync: true}, cacheBytes})
	must(t, err)
	t.Cleanup(func() { must(t, storage.Close()) })
	return storage
}

func serverWith(t *testing.T, storage *Storage, tableText string) *Server {
	table, err := ParseTable(tableText)
	must(t, err)
	return &Server{storage, table}
}

func wantRows(t *testing.T, s *Server, kind string, want ...Row) {
	t.Helper()
	if got, err := s.Get(t.Context(), 1, kind); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%s = %v, %v; want %v", kind, got, err, want)
	}
}

func TestOldAndNewTablesShareData(t *testing.T) {
	storage, ctx := openStorage(t, 0), t.Context()
	older := serverWith(t, storage, DefaultTable)
	newer := serverWith(t, storage, DefaultTable+"1,folders,2,quota,long\n1,folders,9,shared,bit\n6,notes,1,text,string\n")

	id, err := older.Add(ctx, 1, KindFolders, Row{"name": "Work"})
	must(t, err)
	wantRows(t, newer, KindFolders, Row{"id": id, "name": "Work", "quota": int64(0), "shared": false})

	must(t, newer.Set(ctx, 1, KindFolders, id, Row{"quota": int64(math.MinInt64), "shared": true}))
	must(t, older.Set(ctx, 1, KindFolders, id, Row{"name": "Büro"}))
	other, err := older.Add(ctx, 1, KindFolders, Row{"name": "Gone"})
	must(t, errors.Join(err, older.Remove(ctx, 1, KindFolders, other)))
	wantRows(t, older, KindFolders, Row{"id": id, "name": "Büro"})
	wantRows(t, newer, KindFolders, Row{"id": id, "name": "Büro", "quota": int64(math.MinInt64), "shared": true})

	if next, err := older.Add(ctx, 1, KindFolders, nil); err != nil || next <= other {
		t.Errorf("id %d, %v follows the removed %d", next, err, other)
	}
	_, err = newer.Add(ctx, 1, "notes", Row{"text": "hi"})
	must(t, err)
	wantRows(t, newer, "notes", Row{"id": int64(1), "text": "hi"})

	if _, err := serverWith(t, storage, "1 folders 1 name long").Get(ctx, 1, KindFolders); err == nil {
		t.Error("a string was read as a long")
	}
}

func TestCallsOverHTTP(t *testing.T) {
	web := httptest.NewServer(serverWith(t, openStorage(t, 0), DefaultTable).Handler())
	defer web.Close()
	client, ctx := Client{Name: "IndexServer", Address: web.Listener.Addr().String()}, t.Context()
	mail := Mail{Folder: Inbox, Subject: "你好 \"<b>\"\n\x00\\", Size: math.MaxInt64, Read: true}
	var err error
	mail.ID, err = client.Add(ctx, 1, KindMail, mail)
	must(t, err)

	for name, call := range map[string]func() error{
		"no kind \"post\"":   func() error { _, err := client.Get(ctx, 1, "post"); return err },
		"no field \"color\"": func() error { return client.Set(ctx, 1, KindMail, 1, Row{"read": false, "color": "red"}) },
		"must be a long":     func() error { return client.Set(ctx, 1, KindMail, 1, Row{"size": 1.5}) },
		"must be a bit":      func() error { return client.Set(ctx, 1, KindMail, 1, Row{"read": "yes"}) },
	} {
		if err := call(); !errors.Is(err, rpc.ErrRefused) || !strings.Contains(err.Error(), name) {
			t.Errorf("got %v, want a refusal with %q", err, name)
		}
	}
	if err := client.Set(ctx, 1, KindMail, 2, nil); !errors.Is(err, rpc.ErrNotFound) {
		t.Errorf("missing row: %v", err)
	}
	if data, err := client.Get(ctx, 1, KindMail, KindFilters); err != nil || len(data.Mail) != 1 || data.Mail[0] != mail {
		t.Errorf("Get = %+v, %v; want %+v", data, err, mail)
	}
}

func TestPagesOfAFolderAddUpToItsMail(t *testing.T) {
	web := httptest.NewServer(serverWith(t, openStorage(t, 0), DefaultTable).Handler())
	defer web.Close()
	client, ctx, random := Client{Address: web.Listener.Addr().String()}, t.Context(), rand.New(rand.NewPCG(2, 2))
	folders, want := []string{Inbox, Junk, ""}, map[string][]Mail{}
	for i := range 40 {
		mail := Mail{Folder: folders[random.IntN(3)], Subject: Inbox, Size: int64(i)}
		var err error
		mail.ID, err = client.Add(ctx, 1, KindMail, mail)
		must(t, err)
		if i%5 == 4 {
			must(t, client.Remove(ctx, 1, KindMail, mail.ID))
			if _, err := client.Mail(ctx, 1, mail.ID); !errors.Is(err, rpc.ErrNotFound) {
				t.Errorf("a removed mail: %v", err)
			}
		} else if got, err := client.Mail(ctx, 1, mail.ID); err != nil || got != mail {
			t.Errorf("got %+v, %v; want %+v", got, err, mail)
		} else {
			want[mail.Folder] = append([]Mail{mail}, want[mail.Folder]...)
		}
	}
	for _, folder := range folders {
		for _, limit := range []int{1, 4, len(want[folder])} {
			var got []Mail
			for before, more := int64(0), true; more; before = got[len(got)-1].ID {
				page, err := client.ListMail(ctx, 1, folder, before, limit)
				if err != nil || len(page.Rows) == 0 || len(page.Rows) > limit || len(page.Values) != 3 || page.LastID != 40 {
					t.Fatalf("%q before %d: %+v, %v", folder, before, page, err)
				}
				got, more = append(got, page.Rows...), page.More
			}
			if !reflect.DeepEqual(got, want[folder]) {
				t.Errorf("%q in pages of %d = %v, want %v", folder, limit, got, want[folder])
			}
		}
	}
	if _, err := client.ListMail(ctx, 1, Inbox, 0, 0); !errors.Is(err, rpc.ErrRefused) {
		t.Errorf("no limit: %v", err)
	}
}

func TestCheckAndBackupReportProgressAndFailure(t *testing.T) {
	storage := openStorage(t, 0)
	web := httptest.NewServer(serverWith(t, storage, DefaultTable).Handler())
	defer web.Close()
	client, ctx := Client{Address: web.Listener.Addr().String()}, t.Context()
	must(t, errors.Join(storage.Put(ctx, 1, 0, []byte("a")), storage.Put(ctx, 899_999_999, 0, []byte("b"))))
	var backup bytes.Buffer
	var steps []int
	_, err := client.Backup(ctx, &backup, func(done, total int) { steps = append(steps, done, total) })
	if err != nil || !reflect.DeepEqual(steps, []int{1, 2, 2, 2}) {
		t.Errorf("progress was %v, %v", steps, err)
	}
	if report, err := barrel.Restore(ctx, t.TempDir(), &backup); err != nil || report.Values != 2 {
		t.Errorf("Restore = %+v, %v", report, err)
	}
	must(t, storage.Close())
	if _, err := client.Check(ctx, nil); err == nil || !strings.Contains(err.Error(), barrel.ErrClosed.Error()) {
		t.Errorf("Check of a closed store: %v", err)
	}
}

func TestARecordPast16MiBIsRefused(t *testing.T) {
	s := serverWith(t, openStorage(t, 0), DefaultTable)
	_, err := s.Add(t.Context(), 1, KindFolders, Row{"name": "small"})
	must(t, err)
	if _, err := s.Add(t.Context(), 1, KindFolders, Row{"name": strings.Repeat("x", barrel.MaxSize)}); !errors.Is(err, rpc.ErrRefused) {
		t.Errorf("got %v", err)
	}
	wantRows(t, s, KindFolders, Row{"id": int64(1), "name": "small"})
}

func TestOpenRemovesTheSpoolOfAnInterruptedBackup(t *testing.T) {
	spool := filepath.Join(t.TempDir(), ".backup-123")
	must(t, os.WriteFile(spool, []byte("as large as all the data"), 0o600))
	storage, err := Open(filepath.Dir(spool), Options{})
	must(t, err)
	must(t, storage.Close())
	if _, err := os.Stat(spool); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the spool is still there: %v", err)
	}
}

func TestConcurrentAddsAreAllKept(t *testing.T) {
	for _, cacheBytes := range []int64{1, 1 << 20} {
		s := serverWith(t, openStorage(t, cacheBytes), DefaultTable)
		var writers sync.WaitGroup
		for range 8 {
			writers.Go(func() {
				for range 20 {
					id, err := s.Add(t.Context(), 1, KindFolders, Row{"name": "x"})
					if rows, getErr := s.Get(t.Context(), 1, KindFolders); err != nil || len(rows) < int(id) {
						t.Errorf("after adding row %d: %d rows, %v, %v", id, len(rows), err, getErr)
					}
				}
			})
		}
		writers.Wait()
		if rows, _ := s.Get(t.Context(), 1, KindFolders); len(rows) != 160 {
			t.Errorf("%d rows of 160", len(rows))
		}
	}
}

func TestCacheStaysWithinItsLimitAndNeverServesOldData(t *testing.T) {
	const limit = 64 << 10
	s, random, want := openStorage(t, limit), rand.New(rand.NewPCG(1, 1)), map[uint32][]byte{}
	for step := range 3000 {
		uin := random.Uint32N(100)
		if random.IntN(3) == 0 {
			want[uin] = bytes.Repeat([]byte{byte(step)}, random.IntN(5000))
			must(t, s.Put(t.Context(), uin, 0, want[uin]))
		} else if got, err := s.Get(t.Context(), uin, 0); err != nil || !bytes.Equal(got, want[uin]) {
			t.Fatalf("step %d: %d bytes, %v; want %d", step, len(got), err, len(want[uin]))
		}
		if stats := s.CacheStats(); stats.Bytes > limit {
			t.Fatalf("step %d: %+v", step, stats)
		}
	}
	if stats := s.CacheStats(); stats.Hits == 0 || stats.Misses == 0 {
		t.Errorf("%+v", stats)
	}
}

func TestCacheDropsTheLeastRecentlyUsed(t *testing.T) {
	const room = 5
	c, random := newCache(cacheShards*room*entryOverhead), rand.New(rand.NewPCG(3, 3))
	var recent []key // Most recent last.
	for step := range 2000 {
		k := key{0, uint8(random.IntN(2 * room))}
		_, hit := c.get(k)
		if hit != slices.Contains(recent, k) {
			t.Fatalf("step %d: %v with %v in the cache: hit is %v", step, k, recent, hit)
		}
		if !hit || random.IntN(2) == 0 {
			c.put(k, nil)
		}
		recent = append(slices.DeleteFunc(recent, func(other key) bool { return other == k }), k)
		recent = recent[max(0, len(recent)-room):]
	}
	if used := len(c.shards[0].entries); used > room+1 {
		t.Errorf("%d places are kept for %d entries", used, room)
	}
}

func TestCacheKeepsEntriesFor30Minutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(1 << 20)
		c.put(key{1, 0}, []byte("a"))
		for _, step := range []struct {
			wait time.Duration
			hit  bool
		}{{29 * time.Minute, true}, {29 * time.Minute, true}, {time.Minute, true}, {30 * time.Minute, false}} {
			time.Sleep(step.wait)
			if _, hit := c.get(key{1, 0}); hit != step.hit {
				t.Errorf("hit after %v: %v", step.wait, hit)
			}
		}
		if got, want := c.stats(), (CacheStats{Hits: 3, Misses: 1, HitRate: 0.75}); got != want {
			t.Errorf("stats = %+v, want %+v", got, want)
		}
	})
}

func TestTableReadsAsPeopleSaveIt(t *testing.T) {
	want, err := ParseTable(DefaultTable)
	must(t, err)
	utf16 := "\xff\xfe"
	for _, b := range []byte(DefaultTable) {
		utf16 += string([]byte{b, 0})
	}
	for name, text := range map[string]string{
		"semicolons": strings.ReplaceAll(DefaultTable, ",", ";"),
		"tabs":       strings.ReplaceAll(DefaultTable, ",", "\t"),
		"quoted":     strings.ReplaceAll(DefaultTable, ",", `","`),
		"capitals":   strings.ToUpper(DefaultTable),
		"title":      "Our fields,,,,\n,,,,\n" + DefaultTable + ",,,,\n\n",
		"windows":    "\uFEFF" + strings.ReplaceAll(DefaultTable, "\n", "\r\n"),
		"old mac":    strings.ReplaceAll(DefaultTable, "\n", "\r"),
		"reordered":  regexp.MustCompile(`(?m)^(\w+),(.*),(\w+)$`).ReplaceAllString(DefaultTable, "$3,$2,$1"),
		"notes":      strings.ReplaceAll(DefaultTable, "\n", ",a note\n"),
		"utf-16":     utf16,
	} {
		if got, err := ParseTable(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v", name, err)
		}
	}
	for text, cause := range map[string]string{
		"":                                   "no line",
		"0 mail 1 a bit\n#REF!,mail,2,b,bit": "line 2: kind number",
		"mail 1 a bit":                       "line 1: found 4 cells",
		"256 mail 1 a bit":                   "line 1: kind number",
		"0 mail 1 a float":                   `line 1: type "float"`,
		"0 mail 1 id long":                   "has an id already",
		"0 mail 1 a bit\n0 mail 1 b bit":     "line 2: field number 1",
		"0 mail 1 a bit\n0 mail 2 a bit":     "line 2: mail already has",
		"0 mail 1 a bit\n0 post 2 b bit":     "line 2: kind 0 post clashes",
		"0 mail 1 a bit\n1 mail 2 b bit":     "line 2: kind 1 mail clashes",
	} {
		if _, err := ParseTable(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", text, err, cause)
		}
	}
}

func FuzzTable(f *testing.F) {
	f.Add(DefaultTable)
	f.Fuzz(func(t *testing.T, text string) {
		table, err := ParseTable(text)
		if err != nil {
			return
		}
		for _, k := range table.kinds {
			if len(k.byName) == 0 || len(k.byName) != len(k.byNumber) {
				t.Errorf("%+v", k)
			}
		}
	})
}

// FuzzRecord checks that changing one field of whatever parses leaves the others as they were.
func FuzzRecord(f *testing.F) {
	table, _ := ParseTable(DefaultTable)
	mail := table.kinds[KindMail]
	fields, _ := mail.merge(nil, Row{"subject": "hi", "size": int64(-5)})
	f.Add((&record{3, []storedRow{{3, fields}}}).encode())
	f.Fuzz(func(t *testing.T, value []byte) {
		r, _ := parseRecord(value)
		for _, stored := range r.rows {
			want, err := mail.decode(stored)
			if err != nil {
				continue
			}
			want["read"] = true
			stored.fields, err = mail.merge(stored.fields, Row{"read": true})
			if got, decodeErr := mail.decode(stored); err != nil || decodeErr != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %v, %v, %v; want %v", got, err, decodeErr, want)
			}
		}
	})
}
