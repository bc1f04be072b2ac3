package beacon

// seenViews remembers which reports of the latest views have come. A view's id picks one of its rows, each a cache line
// that holds four views, the latest first. So a view is nearly always known for the next 10,000, and mostly for 50,000.
type seenViews [1 << 14][4]seenView

type seenView struct {
	id      uint32 // The bits of the viewID that did not pick the row.
	latest  uint32 // The highest sequence number.
	reports uint32 // Bit n is set if the report n before the latest has come.
	ended   bool
}

// view returns the record of a view, which is valid until the next call.
func (s *seenViews) view(id viewID) *seenView {
	row, wanted := &s[uint64(id)%uint64(len(s))], uint32(id>>32)
	for i := range row {
		if row[i].id == wanted {
			return &row[i]
		}
	}
	copy(row[1:], row[:])
	row[0] = seenView{id: wanted}
	return &row[0]
}

// isRepeat reports whether a report has come before, and remembers it. One that 32 others have overtaken passes as new.
func (v *seenView) isRepeat(sequence uint32) bool {
	if sequence > v.latest {
		v.reports, v.latest = v.reports<<(sequence-v.latest), sequence
	}
	bit := uint32(1) << (v.latest - sequence)
	seen := v.reports&bit != 0
	v.reports |= bit
	return seen
}
