package barrel

import (
	"errors"
	"path/filepath"
	"sync"
)

// A group holds the values of 10,000 consecutive UINs.
//
// Its blocks are the truth. The index and the bitmaps are never synced, and are believed only when
// a clean index header vouches for them; otherwise they are rebuilt from the blocks.
type group struct {
	number  uint32
	dir     string
	volume  volume
	journal *journal // Nil if writes need not be durable.

	mu       sync.RWMutex // Not held while a block is written or synced, so writers do not stall readers.
	loaded   bool
	writable bool // Every table is loaded, and the header on disk says "not clean".
	unsaved  bool // close has something to write.
	reserved int  // Blocks taken by writes under way.
	index    file // Nil until the group is first written.
	header   indexHeader
	tables   [kinds]table
	stale    [kinds]bool // The table on disk may differ from the one in memory.
	buckets  [classes]bucket
}

func (g *group) get(k key) (data []byte, found bool, err error) {
	g.mu.RLock()
	if !g.hasTable(k.kind) {
		g.mu.RUnlock()
		g.mu.Lock()
		err := g.loadTable(k.kind)
		g.mu.Unlock()
		if err != nil {
			return nil, false, err
		}
		g.mu.RLock()
	}
	defer g.mu.RUnlock()
	e := g.tables[k.kind].get(k.uin)
	if e.sequence == 0 {
		return nil, false, nil
	}
	block, err := g.buckets[classOf(e.size)].read(k, e, nil)
	if err != nil {
		return nil, true, err
	}
	return block[blockHeaderSize:], true, nil
}

// put writes to a free block, and frees the old one only once the new one is durable.
func (g *group) put(k key, data []byte) error {
	e, err := g.reserve(uint32(len(data)))
	if err != nil {
		return err
	}
	b := &g.buckets[classOf(e.size)]
	err = b.write(e.block, blockHeader{k, e.sequence, e.size, checksum(data)}, data, g.journal)

	g.mu.Lock()
	defer g.mu.Unlock()
	g.reserved--
	if err != nil {
		// Keep a later recovery from adopting the refused value, if the disk still lets us.
		_ = writeAt(b.file, make([]byte, blockHeaderSize), b.offset(e.block))
		b.free(e.block)
		return err
	}
	g.commit(k, e)
	return nil
}

func (g *group) reserve(size uint32) (entry, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.makeWritable(); err != nil {
		return entry{}, err
	}
	b := &g.buckets[classOf(size)]
	if b.file == nil {
		created, err := g.create(bucketName(b.class))
		if err != nil {
			return entry{}, err
		}
		b.file = created
	}
	block, err := b.allocate()
	if err != nil {
		return entry{}, err
	}
	g.reserved++
	g.header.sequence++
	return entry{size: size, block: block, sequence: g.header.sequence}, nil
}

// commit points the index at a durable block. The entry is written at once, though recovery would find
// the block anyway, so that damage to it after a crash is not mistaken for a torn write.
func (g *group) commit(k key, e entry) {
	t := g.table(k.kind)
	old := t.get(k.uin)
	if old.sequence > e.sequence { // A write that began later finished first.
		g.buckets[classOf(e.size)].free(e.block)
		return
	}
	t.set(k.uin, e)
	if writeAt(g.index, t.slot(k.uin), tableOffset(k.kind)+int64(k.uin%GroupSize)*entrySize) != nil {
		g.stale[k.kind] = true // The value is safe all the same.
	}
	if old.sequence != 0 {
		g.buckets[classOf(old.size)].free(old.block)
	}
}

func (g *group) table(kind uint8) table {
	if g.tables[kind] == nil {
		g.tables[kind] = make(table, tableSize)
	}
	return g.tables[kind]
}

// makeWritable withdraws the header's word for the index before any block changes.
// It loads every table first, so that no rebuild can be needed while writes are under way.
func (g *group) makeWritable() error {
	if g.writable {
		return nil
	}
	if err := g.loadTables(); err != nil {
		return err
	}
	if err := g.createIndex(); err != nil {
		return err
	}
	g.header.clean, g.unsaved = false, true
	if err := writeAt(g.index, g.header.encode(), 0); err != nil {
		return err
	}
	if err := g.index.Sync(); err != nil {
		return err
	}
	g.writable = true
	return nil
}

func (g *group) createIndex() (err error) {
	if g.index == nil {
		g.index, err = g.create(indexName)
	}
	return err
}

func (g *group) create(name string) (file, error) {
	created, err := g.volume.open(filepath.Join(g.dir, name), true)
	if err != nil {
		return nil, err
	}
	if err := g.syncNames(); err != nil {
		return nil, errors.Join(err, created.Close())
	}
	return created, nil
}

// syncNames makes the group's files reachable from the store's folder after a power failure.
func (g *group) syncNames() error {
	parent := filepath.Dir(g.dir)
	return errors.Join(g.volume.syncDir(g.dir), g.volume.syncDir(parent), g.volume.syncDir(filepath.Dir(parent)))
}

// close must be the only call under way.
func (g *group) close() error {
	var err error
	if g.unsaved {
		err = g.save()
	}
	return errors.Join(err, g.closeFiles())
}

// save writes the bitmaps and a clean header. It needs no sync: whatever a power failure
// keeps from reaching the disk fails the header's checksums, and the group is rebuilt.
func (g *group) save() error {
	if err := g.createIndex(); err != nil {
		return err
	}
	for kind, t := range g.tables {
		if g.stale[kind] {
			if err := writeAt(g.index, t, tableOffset(uint8(kind))); err != nil {
				return err
			}
		}
		g.header.tables[kind] = t.sum()
	}
	for class := range g.buckets {
		b := &g.buckets[class]
		if b.file != nil {
			if err := b.saveHead(); err != nil {
				return err
			}
		}
		g.header.bitmaps[class].size, g.header.bitmaps[class].sum = uint32(len(b.bitmap)), checksum(b.bitmap)
	}
	g.header.clean = true
	return writeAt(g.index, g.header.encode(), 0)
}

func (g *group) closeFiles() (err error) {
	closeFile := func(f *file) {
		if *f != nil {
			err = errors.Join(err, (*f).Close())
			*f = nil
		}
	}
	closeFile(&g.index)
	for class := range g.buckets {
		closeFile(&g.buckets[class].file)
	}
	return err
}
