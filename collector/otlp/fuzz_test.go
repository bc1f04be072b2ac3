package otlp

import (
	"context"
	"errors"
	"testing"

	"github.com/VictoriaMetrics/easyproto"

	"github.com/timetrack/timetrack/tracker/timing"
)

// checkingStore requires of each push what a real store does: that it decodes.
type checkingStore struct{ *testing.T }

func (s checkingStore) Push(_ context.Context, p *timing.Push) error {
	if _, err := timing.DecodePush(p.Append(nil)); err != nil && !errors.Is(err, timing.ErrTooLarge) {
		s.Error(err)
	}
	return nil
}

func (s checkingStore) PushOnce(ctx context.Context, p *timing.Push) (bool, error) {
	return false, s.Push(ctx, p)
}

func FuzzExport(f *testing.F) {
	var m easyproto.Marshaler
	scope := m.MessageMarshaler().AppendMessage(1).AppendMessage(2)
	for i, ids := range [][2]string{{"11111111", ""}, {"22222222", "11111111"}, {"33333333", "22222222"}} {
		s := scope.AppendMessage(2)
		s.AppendString(1, "0123456789abcdef")
		s.AppendString(2, ids[0])
		s.AppendString(3, "ot=th:8")
		s.AppendString(4, ids[1])
		s.AppendString(5, "GET /\xff")
		s.AppendUint64(6, uint64(kindServer+i/2))
		s.AppendFixed64(7, 1e18)
		s.AppendFixed64(8, 1e18+1e6)
		pair := s.AppendMessage(9)
		pair.AppendString(1, "db.statement")
		pair.AppendMessage(2).AppendString(1, "SELECT 1")
	}
	f.Add(m.Marshal(nil), false)
	f.Add(exportOf(checkout(1)...), true)
	f.Fuzz(func(t *testing.T, body []byte, isJSON bool) {
		// So little room makes traces share slots, and fold early.
		r, decode := New(Options{WaitingBytes: 2000}, checkingStore{t}), decodeProtobuf
		if isJSON {
			decode = decodeJSON
		}
		if _, err := r.export(t.Context(), body, decode); err != nil && r.traces.bytes > 0 {
			t.Errorf("a refused batch left spans behind: %v", err)
		}
		if r.Flush(t.Context()); r.traces.bytes != 0 {
			t.Errorf("%d bytes still wait", r.traces.bytes)
		}
	})
}
