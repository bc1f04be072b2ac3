package barrel

import (
	"bytes"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestFormatMatchesItsDocument pins the bytes of version 1 to the example in the manual.
func TestFormatMatchesItsDocument(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, Options{NoSync: true})
	must(t, s.Put(t.Context(), 10_002, 1, []byte("hello")))
	must(t, s.Close())
	manual, err := os.ReadFile("../../docs/barrel-format.md")
	must(t, err)
	digits := strings.ReplaceAll(string(manual), " ", "")
	for _, part := range []struct {
		file         string
		offset, size int
	}{{"index", 0, 28}, {"index", 164_128, 16}, {"1k.bucket", 0, 9}, {"1k.bucket", 327_680, 37}} {
		raw, err := os.ReadFile(filepath.Join(dir, "000", "000001", part.file))
		must(t, err)
		if got := hex.EncodeToString(raw[part.offset:][:part.size]); !strings.Contains(digits, got) {
			t.Errorf("%s at %d holds %s, which the manual does not show", part.file, part.offset, got)
		}
	}
}

// FuzzFiles overwrites any stretch of a group's files. A read then gives the right value or an error.
func FuzzFiles(f *testing.F) {
	f.Add(true, uint32(tablesOffset), []byte{1, 2, 3}, true)
	f.Add(false, uint32(blocksOffset+20), []byte{0xff, 0xff, 0xff, 0xff}, false)
	f.Fuzz(func(t *testing.T, inIndex bool, offset uint32, garbage []byte, killed bool) {
		dir, want := twiceWritten(t, endings[map[bool]string{true: "killed", false: "closed"}[killed]])
		name := map[bool]string{true: indexName, false: bucketName(1)}[inIndex]
		edit(t, filepath.Join(groupDir(dir, 0), name), func(raw []byte) []byte {
			copy(raw[int(offset)%len(raw):], garbage)
			return raw
		})
		s := open(t, dir, Options{NoSync: true})
		for k, data := range want {
			if got, err := s.Get(t.Context(), k.uin, k.kind); !errors.Is(err, ErrCorrupt) && (err != nil || !bytes.Equal(got, data)) {
				t.Errorf("%+v = %.12q, %v", k, got, err)
			}
		}
	})
}

func FuzzBackup(f *testing.F) {
	value := blockHeader{key{7, 1}, 1, 2, checksum([]byte("hi"))}.append([]byte(backupMagic))
	f.Add(backupEnd(1).append(append(value, "hi"...)))
	f.Fuzz(func(t *testing.T, backup []byte) {
		s := open(t, t.TempDir(), Options{NoSync: true})
		filled, _ := s.fill(t.Context(), bytes.NewReader(backup))
		if checked, err := s.Check(t.Context(), nil); err != nil || checked.Values > filled.Values {
			t.Errorf("filled %+v, but found %+v, %v", filled, checked, err)
		}
	})
}
