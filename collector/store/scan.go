package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/timetrack/timetrack/tracker/timing"
)

// A Filter says what to read. An empty field matches everything.
type Filter struct {
	Service, Environment, Version string
	Kinds                         []timing.Kind
	Name                          string // Of a series; for examples, the route.
	NamesOnly                     bool   // The sink wants no figures, so an engine need not fetch them.
	NoHistograms                  bool   // The sink wants no buckets, so an engine may count any duration as zero in a histogram.
}

func (f Filter) matchesStream(key streamKey) bool {
	return (f.Service == "" || f.Service == key.service) && (f.Environment == "" || f.Environment == key.environment)
}

func (f Filter) matchesVersion(version string) bool { return f.Version == "" || f.Version == version }

func (f Filter) matchesKey(key timing.Key) bool {
	return (f.Name == "" || f.Name == key.Name) && (len(f.Kinds) == 0 || slices.Contains(f.Kinds, key.Kind))
}

// A Label names one stored series.
type Label struct {
	Service, Environment, Version string
	Sampling                      timing.Sampling
	timing.Key
}

// InTier returns the label under which a tier keeps a series, if it does. The day tier keeps neither versions nor
// hosts, which come and go.
func (l Label) InTier(tier int) (_ Label, kept bool) {
	if tier == DayTier {
		l.Version = ""
	}
	return l, tier != DayTier || l.Kind != timing.Instance
}

// A Sink receives a scan. The scan merges straight into the sink's own series, so nothing is copied.
type Sink interface {
	// Want returns a handle for a series, or a negative number to skip it. It may be asked more than once.
	Want(Label) (handle int)
	// Target returns the series into which to merge part of a slot, given by its index, which never falls.
	// An error ends the scan.
	Target(handle, slot int) (*timing.Series, error)
	// Step numbers the runs of slots that the sink adds up, which an engine may therefore merge beforehand.
	Step(slot int) int
}

// Scan merges into sink the series that pass a filter, in slots that come from Grid.Cover, oldest first.
// It sees every push that was acknowledged before the call, and each push wholly or not at all.
func (s *Store) Scan(ctx context.Context, filter Filter, slots []Slot, sink Sink) error {
	if len(slots) == 0 {
		return ctx.Err()
	}
	scan := scan{now: s.Now().Unix(), pacer: &s.pacer, filter: filter, slots: slots, sink: sink, packer: packers.Get().(*packer)}
	defer packers.Put(scan.packer)
	s.pacer.scans.Add(1)
	defer s.pacer.scans.Add(-1)
	scan.working = time.Now()
	return s.read(ctx, scan.copyHead, func(tx *sql.Tx) error {
		slices.SortFunc(scan.recent, func(a, b headSeries) int { return cmp.Compare(a.slot, b.slot) })
		if err := scan.readBlocks(ctx, tx); err != nil {
			return err
		}
		return scan.deliverRecent(len(slots))
	})
}

type scan struct {
	filter  Filter
	slots   []Slot
	now     int64
	sink    Sink
	packer  *packer
	pacer   *pacer
	working time.Time // Since when.
	recent  []headSeries

	blockNames nameCache[[]int] // The sink's handles for a whole section of names.
	handles    nameCache[int]   // For the sections that differ from slot to slot, as those of sparse series do.
}

type headSeries struct {
	label  Label
	slot   int
	series *timing.Series
}

// maxCachedNameBytes bounds the memory of a scan over names that keep changing.
const maxCachedNameBytes = 16 << 20

// A nameCache remembers what some encoded names of a stream stand for.
type nameCache[V any] struct {
	values map[streamNames]V
	bytes  int
}

type streamNames struct {
	stream  int64
	encoded string
}

func (c *nameCache[V]) get(stream int64, encoded []byte) (value V, ok bool) {
	value, ok = c.values[streamNames{stream, string(encoded)}]
	return value, ok
}

func (c *nameCache[V]) put(stream int64, encoded []byte, value V, valueBytes int) {
	if c.values == nil || c.bytes > maxCachedNameBytes {
		*c = nameCache[V]{values: map[streamNames]V{}}
	}
	c.values[streamNames{stream, string(encoded)}] = value
	c.bytes += 64 + len(encoded) + valueBytes
}

func (s *scan) copyHead(h *head) {
	for stream, part := range h.streams {
		if !s.filter.matchesStream(stream) {
			continue
		}
		for window, w := range part.windows {
			slot := sort.Search(len(s.slots), func(i int) bool { return s.slots[i].End >= window.end })
			if slot == len(s.slots) || s.slots[slot].Start >= window.end || !s.filter.matchesVersion(window.version) {
				continue
			}
			for key, series := range w.Series {
				if s.filter.matchesKey(key) {
					label := Label{stream.service, stream.environment, window.version, window.sampling, key}
					s.recent = append(s.recent, headSeries{label, slot, series.Clone()})
				}
			}
		}
	}
}

// deliverRecent hands over the series from memory that lie before a slot.
func (s *scan) deliverRecent(before int) error {
	for ; len(s.recent) > 0 && s.recent[0].slot < before; s.recent = s.recent[1:] {
		s.working = s.pacer.rest(s.working)
		if handle := s.sink.Want(s.recent[0].label); handle >= 0 {
			target, err := s.sink.Target(handle, s.recent[0].slot)
			if err != nil {
				return err
			}
			target.Merge(s.recent[0].series)
		}
	}
	return nil
}

// Both lookups seek once for each slot, and in those that are not empty once for each group, in the order of the slots.
// They are formats, for the columns and for the way to the blocks.
const (
	fromSlots = `WITH g AS MATERIALIZED (SELECT value FROM json_each(?2)),
		s AS MATERIALIZED (SELECT key, value FROM json_each(?1) j WHERE (SELECT min(b.id) FROM blocks b %[2]s WHERE b.id >= j.value) <= j.value | 0xffffffff)
		SELECT %[1]s FROM s CROSS JOIN g CROSS JOIN blocks b %[2]s `
	lookUpGroups = fromSlots + `ON b.id BETWEEN s.value | g.value AND s.value | g.value | 0xff`
	lookUpName   = fromSlots + `ON b.id = (SELECT min(id) FROM blocks %[2]s WHERE id BETWEEN s.value | g.value AND s.value | g.value | 0xff)`

	// Damage to SQLite's structure can hide a block from one of these ways without an error, but hardly from both.
	byTable = "NOT INDEXED"
	byList  = "INDEXED BY block_list"
)

func (s *scan) readBlocks(ctx context.Context, tx *sql.Tx) error {
	cuts, err := readCuts(tx)
	if err != nil {
		return err
	}
	slotIDs := make([]blockID, len(s.slots))
	for i, slot := range s.slots {
		if until := cuts.until[slot.Tier]; slot.Start < until && until <= s.now { // Later, the clock was set back.
			return fmt.Errorf("%w: part of the range expired as the query began; ask again", ErrUnavailable)
		}
		slotIDs[i] = slotID(slot.Tier, slot.End)
	}
	streams, err := readStreams(tx, s.filter, interval{s.slots[0].Start, s.slots[len(s.slots)-1].End})
	if err != nil || len(streams) == 0 {
		return err
	}
	lookUp, hash := lookUpGroups, blockID(0)
	if s.filter.Name != "" {
		lookUp, hash = lookUpName, nameHash(s.filter.Name)
	}
	var groups []blockID
	for id := range streams {
		for kind := timing.Route; kind.Valid(); kind++ {
			if len(s.filter.Kinds) == 0 || slices.Contains(s.filter.Kinds, kind) {
				groups = append(groups, groupID(id, kind)|hash)
			}
		}
	}
	slices.Sort(groups)
	var slot, found, listed int
	var id blockID
	var data sql.RawBytes
	args := []any{jsonList(slotIDs), jsonList(groups)}
	err = eachRow(tx, fmt.Sprintf(lookUp, "s.key, b.id, b.data", byTable), args, []any{&slot, &id, &data}, func() error {
		found++
		s.working = s.pacer.rest(s.working)
		if err := cmp.Or(ctx.Err(), s.deliverRecent(slot)); err != nil {
			return err
		}
		return s.mergeBlock(slot, id, streams[id.stream()], data)
	})
	if err == nil {
		err = tx.QueryRow(fmt.Sprintf(lookUp, "count(*)", byList), args...).Scan(&listed)
	}
	if err == nil && found != listed {
		return missingBlocks(interval{s.slots[0].Start, s.slots[len(s.slots)-1].End}, found, listed)
	}
	return err
}

func jsonList(ids []blockID) string {
	list, _ := json.Marshal(append([]blockID{}, ids...)) // Numbers always marshal.
	return string(list)
}

func (s *scan) mergeBlock(slot int, id blockID, stream streamKey, data []byte) error {
	parts, err := checkBlock(id, data)
	if err != nil {
		return err
	}
	handles, known := s.blockNames.get(id.stream(), parts.names)
	if !known {
		if handles, err = s.resolve(id, stream, parts.names); err != nil {
			return err
		}
		s.blockNames.put(id.stream(), parts.names, handles, 8*cap(handles))
	}
	if len(handles) == 0 {
		return nil
	}
	if s.filter.NoHistograms {
		parts.buckets = nil
	}
	return s.packer.readValues(id, parts, len(handles), func(i int, v value) error {
		if handles[i] < 0 {
			return nil
		}
		target, err := s.sink.Target(handles[i], slot)
		if err != nil {
			return err
		}
		if err := v.mergeInto(target); err != nil {
			return damagedBlock(id, err)
		}
		return nil
	})
}

// resolve returns the sink's handle for each series of a block, up to the last one that it wants.
func (s *scan) resolve(id blockID, stream streamKey, section []byte) ([]int, error) {
	var handles []int
	wanted := 0
	err := s.packer.readNames(id, section, func(encoded, name []byte) error {
		handle, known := -1, true
		if s.filter.Name == "" || s.filter.Name == string(name) {
			handle, known = s.handles.get(id.stream(), encoded)
		}
		if !known {
			key, err := decodeEntryKey(id, encoded)
			if err != nil {
				return err
			}
			if handle = -1; s.filter.matchesVersion(key.version) && s.filter.matchesKey(key.Key) {
				handle = s.sink.Want(Label{stream.service, stream.environment, key.version, key.sampling, key.Key})
			}
			s.handles.put(id.stream(), encoded, handle, 0)
		}
		if handles = append(handles, handle); handle >= 0 {
			wanted = len(handles)
		}
		return nil
	})
	return handles[:wanted], err
}
