package barrel

import "errors"

// rebuild derives the tables and bitmaps from the blocks, after a crash or damage to the index.
// It writes nothing, so it works on a full disk, and it changes no table unless it succeeds.
func (g *group) rebuild() error {
	hints, err := g.readHints()
	if err != nil {
		return err
	}
	var found [kinds]table
	exists := g.index != nil
	for class := range g.buckets {
		b := &g.buckets[class]
		if err := g.openBucket(b); err != nil {
			return err
		}
		if b.file == nil {
			continue
		}
		exists = true
		// A killed process may have left blocks in the page cache only, and we are about to rely on them.
		if err := errors.Join(b.file.Sync(), g.scan(b, hints, &found)); err != nil {
			return err
		}
	}
	if exists {
		if err := g.syncNames(); err != nil {
			return err
		}
	}

	g.header = indexHeader{group: g.number, sequence: g.header.sequence}
	g.tables, g.unsaved = found, exists
	for class := range g.buckets {
		g.buckets[class].bitmap, g.buckets[class].firstFree = nil, 0
	}
	for kind := range kinds {
		if hints[kind] != nil || found[kind] != nil {
			g.settle(uint8(kind), hints[kind])
		}
	}
	return nil
}

// readHints returns the tables as they are on disk. An intact entry proves that its write was
// completed, though a later one may have followed.
func (g *group) readHints() (*[kinds]table, error) {
	var hints [kinds]table
	if g.index == nil {
		return &hints, nil
	}
	info, err := g.index.Stat()
	if err != nil {
		return nil, err
	}
	for kind := 0; kind < kinds && tableOffset(uint8(kind)) < info.Size(); kind++ {
		t, err := g.readTable(uint8(kind))
		if err != nil {
			return nil, err
		}
		if t.sum() != 0 {
			hints[kind] = t
		}
	}
	return &hints, nil
}

func hinted(hints table, uin uint32) entry {
	if hints.blank(uin) || !hints.intact(uin) {
		return entry{}
	}
	return hints.get(uin)
}

// scan notes in found the newest whole block of each value.
func (g *group) scan(b *bucket, hints, found *[kinds]table) error {
	info, err := b.file.Stat()
	if err != nil {
		return err
	}
	raw := make([]byte, blockHeaderSize)
	for block := uint32(0); block < maxBitmapSize*8 && b.offset(block) < info.Size(); block++ {
		if err := readAt(b.file, raw, b.offset(block)); err != nil {
			return err
		}
		h, ok := parseBlockHeader(raw)
		if !ok || h.uin/GroupSize != g.number || classOf(h.size) != b.class {
			continue
		}
		g.header.sequence = max(g.header.sequence, h.sequence)
		e, hint := entry{size: h.size, block: block, sequence: h.sequence}, hinted(hints[h.kind], h.uin)
		if e.sequence < hint.sequence || e.sequence <= found[h.kind].get(h.uin).sequence {
			continue
		}
		// A bad block that the index knows is damage, and reading it will say so. Any other was torn.
		if e != hint {
			if _, err := b.read(h.key, e, nil); errors.Is(err, ErrCorrupt) {
				continue
			} else if err != nil {
				return err
			}
		}
		if found[h.kind] == nil {
			found[h.kind] = make(table, tableSize)
		}
		found[h.kind].set(h.uin, e)
	}
	return nil
}

// settle claims the blocks of one kind, and marks as lost what the index knew but no block holds.
func (g *group) settle(kind uint8, hints table) {
	t := g.table(kind)
	g.stale[kind] = true
	for slot := range uint32(GroupSize) {
		if e := t.get(slot); e.sequence != 0 {
			g.buckets[classOf(e.size)].take(e.block)
		} else if hint := hinted(hints, slot); hint.sequence != 0 {
			t.set(slot, entry{block: lostBlock, sequence: hint.sequence})
			g.header.sequence = max(g.header.sequence, hint.sequence)
		}
	}
}
