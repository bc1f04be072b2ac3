package barrel

import (
	"fmt"
	"math/bits"
	"sync"
)

// A bucket is a file of equal blocks. The group's lock guards file, bitmap and firstFree.
type bucket struct {
	file      file // Nil until the group holds a value of this size.
	class     int
	bitmap    []byte
	firstFree int // No byte of bitmap before this one has a free bit.

	// Held from write to sync, since the system reports a lost page to one caller only.
	syncing sync.Mutex
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func recycle(buffer *[]byte) {
	if cap(*buffer) <= 256<<10 {
		buffers.Put(buffer)
	}
}

func (b *bucket) offset(block uint32) int64 { return blockOffset(b.class, block) }

// allocate takes the lowest free block, which keeps the file short.
func (b *bucket) allocate() (uint32, error) {
	for b.firstFree < len(b.bitmap) && b.bitmap[b.firstFree] == 0xff {
		b.firstFree++
	}
	if b.firstFree == maxBitmapSize {
		return 0, fmt.Errorf("%s has no free block", bucketName(b.class))
	}
	block := uint32(b.firstFree * 8)
	if b.firstFree < len(b.bitmap) {
		block += uint32(bits.TrailingZeros8(^b.bitmap[b.firstFree]))
	}
	b.take(block)
	return block, nil
}

func (b *bucket) take(block uint32) {
	if missing := int(block/8) + 1 - len(b.bitmap); missing > 0 {
		b.bitmap = append(b.bitmap, make([]byte, missing)...)
	}
	b.bitmap[block/8] |= 1 << (block % 8)
}

func (b *bucket) taken(block uint32) bool {
	return int(block/8) < len(b.bitmap) && b.bitmap[block/8]&(1<<(block%8)) != 0
}

func (b *bucket) free(block uint32) {
	if b.taken(block) {
		b.bitmap[block/8] &^= 1 << (block % 8)
		b.firstFree = min(b.firstFree, int(block/8))
	}
}

// write fills a block and makes it durable, through the journal if there is one and the block is small.
func (b *bucket) write(block uint32, header blockHeader, data []byte, journal *journal) error {
	buffer := buffers.Get().(*[]byte)
	defer recycle(buffer)
	*buffer = append(header.append((*buffer)[:0]), data...)
	large := b.class > maxJournaledClass
	if large {
		b.syncing.Lock()
		defer b.syncing.Unlock()
	}
	switch err := writeAt(b.file, *buffer, b.offset(block)); {
	case err != nil || journal == nil:
		return err
	case large:
		return b.file.Sync()
	}
	return journal.add(bucketID{header.uin / GroupSize, b.class}, block, *buffer)
}

// read returns a block's header and value, provided that it is exactly the one that the entry describes.
// It uses buffer if that has room.
func (b *bucket) read(k key, e entry, buffer []byte) ([]byte, error) {
	if e.block == lostBlock || e.size > MaxSize {
		return nil, fmt.Errorf("%w: its block is gone", ErrCorrupt)
	}
	size := blockHeaderSize + int(e.size)
	if cap(buffer) < size {
		buffer = make([]byte, size)
	}
	raw := buffer[:size]
	if err := readAt(b.file, raw, b.offset(e.block)); err != nil {
		return nil, err
	}
	if header, ok := parseBlockHeader(raw); !ok || header != (blockHeader{k, e.sequence, e.size, checksum(raw[blockHeaderSize:])}) {
		return nil, fmt.Errorf("%w: block %d of %s fails its checksum", ErrCorrupt, e.block, bucketName(b.class))
	}
	return raw, nil
}

// saveHead writes the file's header and bitmap.
func (b *bucket) saveHead() error {
	head := le.AppendUint16(le.AppendUint16([]byte(bucketMagic), formatVersion), uint16(b.class))
	return writeAt(b.file, append(head, b.bitmap...), 0)
}
