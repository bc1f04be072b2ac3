package geo

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"sort"
	"strings"
)

// A Table maps address ranges to places. It never changes, so it is safe for concurrent use.
type Table struct {
	// Each place holds from its start up to the next. The starts are bare numbers, so that a search stays in the cache.
	starts []number
	places []Place
	ipv6   int // The index of the first IPv6 start.
}

// A number is an address as 128 bits.
type number struct{ high, low uint64 }

func numberOf(addr netip.Addr) number {
	octets := addr.As16()
	return number{binary.BigEndian.Uint64(octets[:8]), binary.BigEndian.Uint64(octets[8:])}
}

func (n number) less(other number) bool {
	return n.high < other.high || n.high == other.high && n.low < other.low
}

// step starts a place. Steps must come in order.
func (t *Table) step(from netip.Addr, place Place) {
	t.starts, t.places = append(t.starts, numberOf(from)), append(t.places, place)
	if from.Is4() {
		t.ipv6++
	}
}

// A span is an inclusive range of addresses of one family.
type span struct{ first, last netip.Addr }

type row struct {
	span
	place Place
	line  int
}

// Lookup returns the place of the narrowest range that holds addr.
func (t *Table) Lookup(addr netip.Addr) Place {
	first, end := t.ipv6, len(t.starts)
	if addr.Unmap().Is4() {
		first, end = 0, t.ipv6
	}
	wanted, starts := numberOf(addr), t.starts[first:end]
	after := sort.Search(len(starts), func(i int) bool { return wanted.less(starts[i]) })
	if after == 0 || !addr.IsValid() {
		return Place{}
	}
	return t.places[first+after-1]
}

// newTable flattens nested ranges. Two rows may cross or repeat each other only if they agree.
func newTable(rows []row) (*Table, error) {
	slices.SortFunc(rows, func(a, b row) int {
		return cmp.Or(a.first.Compare(b.first), b.last.Compare(a.last), cmp.Compare(a.line, b.line))
	})
	table := &Table{starts: make([]number, 0, 2*len(rows)), places: make([]Place, 0, 2*len(rows))}
	var open []row // Each lies within the one before it.
	closeInnermost := func() {
		ended := open[len(open)-1]
		open = open[:len(open)-1]
		var outer Place
		if len(open) > 0 {
			outer = open[len(open)-1].place
		}
		if next := ended.last.Next(); next.IsValid() {
			table.step(next, outer)
		}
	}
	for _, r := range rows {
		for len(open) > 0 && open[len(open)-1].last.Less(r.first) {
			closeInnermost()
		}
		for len(open) > 0 {
			outer := open[len(open)-1]
			if outer.span != r.span && !outer.last.Less(r.last) {
				break
			}
			if outer.place != r.place {
				return nil, fmt.Errorf("line %d: its range overlaps that of line %d, which says otherwise, and neither is the narrower part of the other",
					max(r.line, outer.line), min(r.line, outer.line))
			}
			open = open[:len(open)-1]
		}
		open = append(open, r)
		table.step(r.first, r.place)
	}
	for len(open) > 0 {
		closeInnermost()
	}
	return table, nil
}

// rangeDashes are what people and word processors put between two addresses.
const rangeDashes = "-–—~"

// parseSpan reads "10.0.0.0/8", "10.0.0.1-10.0.0.9" or one address.
func parseSpan(text string) (span, error) {
	text = strings.Join(strings.Fields(text), "")
	if strings.Contains(text, "/") {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return span{}, notARange(text)
		}
		return newSpan(prefix.Masked().Addr(), lastOf(prefix))
	}
	firstText, lastText := text, text
	if i := strings.IndexAny(text, rangeDashes); i >= 0 {
		firstText, lastText = text[:i], strings.TrimLeft(text[i:], rangeDashes)
	}
	first, firstErr := netip.ParseAddr(firstText)
	last, lastErr := netip.ParseAddr(lastText)
	if firstErr != nil || lastErr != nil {
		return span{}, notARange(text)
	}
	return newSpan(first, last)
}

func notARange(text string) error {
	return fmt.Errorf("%.60q is not an address range such as 192.0.2.0/24 or 192.0.2.10-192.0.2.99", text)
}

func newSpan(first, last netip.Addr) (span, error) {
	s := span{first.Unmap().WithZone(""), last.Unmap().WithZone("")}
	if s.first.Is4() != s.last.Is4() {
		return span{}, fmt.Errorf("the range from %s to %s mixes IPv4 and IPv6", first, last)
	}
	if s.last.Less(s.first) {
		return span{}, fmt.Errorf("the range from %s to %s ends before it starts", first, last)
	}
	return s, nil
}

func lastOf(prefix netip.Prefix) netip.Addr {
	octets := prefix.Addr().AsSlice()
	for bit := prefix.Bits(); bit < 8*len(octets); bit++ {
		octets[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(octets)
	return last
}

func (s span) contains(addr netip.Addr) bool {
	return !addr.Less(s.first) && !s.last.Less(addr)
}
