package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/timetrack/timetrack/tracker/timing"
)

// A blockGroup is the new content of one slot, stream and kind.
type blockGroup struct {
	id     blockID
	slot   Slot
	blocks []block
}

// additions is what a head adds to one blockGroup.
type additions struct {
	slot   Slot
	kind   timing.Kind
	series []addition
}

type addition struct {
	name   *seriesName
	series *timing.Series
}

// A seriesName stands for an entryKey, which is too costly to hash and compare in each tier and slot.
type seriesName struct {
	entryKey
	byTier [tierCount]*seriesName // Nil where the tier does not keep it.
	rank   int                    // In the order of the keys.
}

type seriesNames map[entryKey]*seriesName

func (names seriesNames) of(key entryKey) *seriesName {
	name := names[key]
	if name == nil {
		name = &seriesName{entryKey: key}
		names[key] = name
		for tier := range tierCount {
			if label, kept := (Label{Version: key.version, Key: key.Key}).InTier(tier); kept {
				name.byTier[tier] = names.of(entryKey{label.Key, label.Version, key.sampling})
			}
		}
	}
	return name
}

// rollUp merges a head with the stored blocks of every tier that keeps its time. It leaves the head as it is.
func (s *Store) rollUp(ctx context.Context, tx *sql.Tx, h *head, ids map[streamKey]int64, grid Grid) ([]blockGroup, error) {
	byID := map[int64][]*streamHead{}
	for key, stream := range h.streams {
		byID[ids[key]] = append(byID[ids[key]], stream)
	}
	var groups []blockGroup
	for id, streams := range byID {
		for group, added := range sortIntoGroups(id, streams, grid) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			stored, err := s.readGroup(tx, group, added.slot)
			if err != nil {
				return nil, err
			}
			groups = append(groups, blockGroup{group, added.slot, cutBlocks(group, added.kind, s.merge(stored, added))})
		}
	}
	slices.SortFunc(groups, func(a, b blockGroup) int { return cmp.Compare(a.id, b.id) })
	return groups, nil
}

func sortIntoGroups(id int64, streams []*streamHead, grid Grid) map[blockID]*additions {
	groups, names := map[blockID]*additions{}, seriesNames{}
	for _, stream := range streams {
		for window, w := range stream.windows {
			var slots []Slot
			for tier := range tierCount {
				if slot := grid.SlotAfter(tier, window.end-1); slot.Start >= grid.oldest[tier] {
					slots = append(slots, slot)
				}
			}
			for key, series := range w.Series {
				name := names.of(entryKey{key, window.version, window.sampling})
				for _, slot := range slots {
					if name.byTier[slot.Tier] == nil {
						continue
					}
					group := slotID(slot.Tier, slot.End) | groupID(id, key.Kind)
					added := groups[group]
					if added == nil {
						added = &additions{slot: slot, kind: key.Kind}
						groups[group] = added
					}
					added.series = append(added.series, addition{name.byTier[slot.Tier], series})
				}
			}
		}
	}
	for rank, name := range slices.SortedFunc(maps.Values(names), func(a, b *seriesName) int { return a.compare(&b.entryKey) }) {
		name.rank = rank
	}
	return groups
}

// readGroup returns the stored entries of a group. A damaged block is given up, or it would stop every flush.
func (s *Store) readGroup(tx *sql.Tx, group blockID, slot Slot) ([]entry, error) {
	var stored []entry
	var id blockID
	var data sql.RawBytes
	var found, listed int
	const inGroup = " WHERE id BETWEEN ? AND ?"
	if err := tx.QueryRow("SELECT count(*) FROM blocks "+byList+inGroup, group, group|maxHash).Scan(&listed); err != nil {
		return nil, err
	}
	err := eachRow(tx, "SELECT id, data FROM blocks "+byTable+inGroup, []any{group, group | maxHash}, []any{&id, &data}, func() error {
		found++
		entries, err := decodeBlock(id, data)
		if err != nil {
			s.monitor.discard(err)
			return nil
		}
		stored = append(stored, entries...)
		return nil
	})
	if err == nil && found != listed {
		s.monitor.discard(missingBlocks(interval{slot.Start, slot.End}, found, listed))
	}
	return stored, err
}

// merge returns the stored entries with the additions.
func (s *Store) merge(entries []entry, added *additions) []entry {
	positions := make(map[entryKey]int, len(entries))
	for i, e := range entries {
		positions[e.entryKey] = i
	}
	slices.SortFunc(added.series, func(a, b addition) int { return a.name.rank - b.name.rank })
	var sum timing.Series
	var encoded value
	for rest := added.series; len(rest) > 0; {
		var err error
		name := rest[0].name
		sum.Reset()
		position, stored := positions[name.entryKey]
		if stored {
			err = entries[position].mergeInto(&sum)
		}
		for ; len(rest) > 0 && rest[0].name == name; rest = rest[1:] {
			sum.Merge(rest[0].series)
		}
		if sum.Tree != nil {
			sum.Tree.Prune(timing.MaxTreeCalls)
		}
		if encoded.encode(&sum); err == nil {
			// Sums can grow past what the encoding holds, and one such series must not spoil its block.
			sum.Reset()
			err = encoded.mergeInto(&sum)
		}
		switch {
		case err != nil:
			s.monitor.discard(fmt.Errorf("the new figures of the %v %q: %w", name.Kind, name.Name, err))
		case stored:
			entries[position].value = encoded.clone()
		default:
			entries = append(entries, entry{name.entryKey, encoded.clone()})
		}
	}
	return entries
}

func writeBlocks(tx *sql.Tx, groups []blockGroup) (err error) {
	remove, err := tx.Prepare("DELETE FROM blocks WHERE id BETWEEN ? AND ?")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove.Close()) }()
	insert, err := tx.Prepare("INSERT INTO blocks VALUES (?, ?)")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, insert.Close()) }()
	var lastDay Slot
	for i, group := range groups {
		if i == 0 || partID(group.id) != partID(groups[i-1].id) {
			if err := markUnsent(tx, partID(group.id)); err != nil {
				return err
			}
		}
		if _, err := remove.Exec(group.id, group.id|maxHash); err != nil {
			return err
		}
		for _, b := range group.blocks {
			if _, err := insert.Exec(b.id, b.data); err != nil {
				return err
			}
		}
		if group.slot.Tier == DayTier && group.slot != lastDay {
			lastDay = group.slot
			if _, err := tx.Exec("INSERT OR IGNORE INTO days VALUES (?, ?)", lastDay.End, lastDay.Start); err != nil {
				return err
			}
		}
	}
	return nil
}
