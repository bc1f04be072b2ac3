package timing

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func randomWindow(seed uint64) *Window {
	random := rand.New(rand.NewPCG(seed, 6))
	var f Folder
	for range 1 + random.IntN(20) {
		r := sequentialRequest(random)
		r.Route, r.Stream, r.Weight = "r"+strings.Repeat("é", random.IntN(3)), random.IntN(9) == 0, random.Uint64N(300)
		f.Add(r)
	}
	w := f.Cut(time.Unix(1e9, 0))
	w.Source, w.Start, w.End = Source{"mail", Production, "v1", "host"}, time.Unix(1e9, 0), time.Unix(1e9+10, 0)
	page := w.At(Key{Page, "/", "load", "device", "mobile"})
	page.Observe(time.Duration(random.Int64N(1e10)))
	page.Tallies.Add("over", random.Uint64N(9))
	w.CountLoss("lost", 2)
	return w
}

func samplePush(seed uint64) *Push {
	return &Push{Sender: SenderID{1}, Sequence: seed, SentAt: time.Unix(1e9+12, 0), Goodbye: seed%2 == 0, Windows: []*Window{randomWindow(seed)}}
}

func TestPushSurvivesEncoding(t *testing.T) {
	for seed := range uint64(50) {
		sent := samplePush(seed)
		sent.Windows[0].At(Key{Kind: Function, Name: "huge"}).ObserveN(1<<61, 1000)
		data := sent.Append(nil)
		got, err := DecodePush(data)
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(got.Append(nil), data) || !reflect.DeepEqual(NewReport(got.Windows...), NewReport(sent.Windows...)) ||
			!reflect.DeepEqual(got.Windows[0].Examples, sent.Windows[0].Examples) {
			t.Fatalf("seed %d: the push changed on the way", seed)
		}
		got.Release() // Nothing of it may show in the pushes that follow.
		if got, err = DecodePush(sent.AppendUnsorted(nil)); err != nil || !bytes.Equal(got.Append(nil), data) {
			t.Fatalf("seed %d: the order of its series changed the push: %v", seed, err)
		}
		got.Release()
	}
}

func TestWindowsMergeInAnyOrder(t *testing.T) {
	var forward, backward, fromBytes Window
	for seed := range uint64(20) {
		forward.Merge(randomWindow(seed))
		backward.Merge(randomWindow(19 - seed))
		for key, series := range randomWindow(seed).Series {
			if _, err := fromBytes.At(key).MergeEncoded(series.Append(nil)); err != nil {
				t.Fatal(err)
			}
		}
	}
	for key, series := range forward.Series {
		var encodings [3][]byte
		for i, s := range []*Series{series, backward.Series[key], fromBytes.Series[key]} {
			if s.Tree != nil {
				s.Tree.Sort()
			}
			encodings[i] = s.Append(nil)
		}
		if !bytes.Equal(encodings[0], encodings[1]) || !bytes.Equal(encodings[0], encodings[2]) {
			t.Errorf("%v depends on how it was merged", key)
		}
	}
}

func withChecksum(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clone(body), crc32.Checksum(body, castagnoli))
}

func TestBadPushesAreRefusedByCause(t *testing.T) {
	good := samplePush(1).Append(nil)
	body := good[:len(good)-4]
	flipped, newer := slices.Clone(good), slices.Clone(good)
	flipped[len(good)/2] ^= 1
	newer[len(pushMagic)] = FormatVersion + 1

	// Six bytes can describe a histogram of eight kilobytes.
	bomb := &Window{Source: Source{Service: "s"}}
	for i := range 20000 {
		stats := bomb.At(Key{Kind: Function, Name: time.Duration(i).String()})
		stats.Observe(1)
		stats.Observe(1 << 62)
	}
	for name, test := range map[string]struct {
		data []byte
		want error
	}{
		"empty":      {nil, ErrDamaged},
		"flipped":    {flipped, ErrDamaged},
		"cut short":  {withChecksum(body[:len(body)/2]), ErrDamaged},
		"trailing":   {withChecksum(append(slices.Clone(body), 0)), ErrDamaged},
		"no service": {(&Push{Windows: []*Window{{}}}).Append(nil), ErrDamaged},
		"newer":      {newer, ErrNewerFormat},
		"oversized":  {make([]byte, MaxPushBytes+1), ErrTooLarge},
		"bomb":       {(&Push{Windows: []*Window{bomb}}).Append(nil), ErrTooLarge},
	} {
		if _, err := DecodePush(test.data); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func TestWrongClockFilesByAge(t *testing.T) {
	p := samplePush(1)
	if shift := p.ClockCorrection(p.SentAt.Add(4 * time.Second)); shift != 0 {
		t.Errorf("a clock 4 s off moved by %v", shift)
	}
	arrival := p.SentAt.Add(-24 * time.Hour)
	if filed := p.Windows[0].End.Add(p.ClockCorrection(arrival)); !filed.Equal(arrival.Add(-2 * time.Second)) {
		t.Errorf("a Window two seconds old that arrived at %v is filed at %v", arrival, filed)
	}
}

// Whatever decodes must be safe to merge, report and encode again.
func FuzzDecodePush(f *testing.F) {
	for seed := range uint64(3) {
		data := samplePush(seed).Append(nil)
		f.Add(data[:len(data)-4])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		p, err := DecodePush(withChecksum(body))
		if err != nil {
			return
		}
		defer p.Release()
		if _, err := DecodePush(p.Append(nil)); err != nil && !errors.Is(err, ErrTooLarge) {
			t.Errorf("it does not decode a second time: %v", err)
		}
		for name, format := range ReportFormats {
			if err := format.Write(NewReport(p.Windows...), new(bytes.Buffer)); err != nil && !strings.Contains(err.Error(), "year outside") {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}

func TestNoOddByteHidesInAName(t *testing.T) {
	for at := range 20 {
		for value := range 256 {
			name := []byte("~ ~ ~ ~ ~ ~ ~ ~ ~ ~ ")
			name[at] = byte(value)
			if isKept := CleanName(string(name)) == string(name); isKept != (value >= ' ' && value <= '~') {
				t.Fatalf("%q: kept is %v", name, isKept)
			}
		}
	}
}
