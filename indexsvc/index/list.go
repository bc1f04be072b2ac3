package index

import (
	"context"
	"slices"

	"github.com/timetrack/timetrack/indexsvc/internal/rpc"
	"github.com/timetrack/timetrack/tracker"
)

// A Selection picks one page of the rows in which a string field has a value, newest first.
type Selection struct {
	Field  string `json:"field"`
	Value  string `json:"value"`
	Before int64  `json:"before,omitempty"` // Only rows with a lower id. Zero means from the newest.
	Limit  int    `json:"limit"`
}

// A Page is the answer to a [Selection].
type Page[R any] struct {
	Rows   []R      `json:"rows"`
	More   bool     `json:"more"`    // There are older rows.
	Values []string `json:"values"`  // Every value that the field has in any row, in order of first use.
	LastID int64    `json:"last_id"` // The highest id given out, to a row with any value.
}

// List decodes only the rows that it returns, so a page of a large mailbox costs little more than one of a small.
func (s *Server) List(ctx context.Context, uin uint32, kindName string, only Selection) (page Page[Row], err error) {
	defer tracker.TimeTrack(&ctx).EndErr(&err)
	k, r, err := s.read(ctx, uin, kindName)
	if err != nil {
		return page, err
	}
	f, known := k.byName[only.Field]
	if !known || f.typ != stringType || only.Limit <= 0 {
		return page, rpc.Refuse("a list needs a string field of %s, and a limit above zero", k.name)
	}
	var chosen []storedRow
	seen := map[string]bool{}
	for _, row := range r.rows {
		value, err := f.find(row)
		if err != nil {
			return page, err
		}
		if !seen[string(value)] {
			seen[string(value)], page.Values = true, append(page.Values, string(value))
		}
		if string(value) == only.Value && (only.Before <= 0 || row.id < uint64(only.Before)) {
			chosen = append(chosen, row)
		}
	}
	page.LastID, page.More = int64(r.lastID), len(chosen) > only.Limit
	page.Rows, err = k.decodeRows(ctx, chosen[max(0, len(chosen)-only.Limit):])
	slices.Reverse(page.Rows)
	return page, err
}
