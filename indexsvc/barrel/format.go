package barrel

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
	"path/filepath"
)

// The layout of the files. docs/barrel-format.md draws it.
const (
	formatVersion = 1
	indexMagic    = "BRLI"
	bucketMagic   = "BRLB"
	blockMagic    = "BRLV"
	batchMagic    = "BRLJ"

	kinds   = 256
	classes = 15

	indexName       = "index"
	indexHeaderSize = 20 + classes*8 + kinds*4 + 4
	tablesOffset    = 4096
	entrySize       = 16
	tableSize       = GroupSize * entrySize

	bitmapOffset    = 8
	blocksOffset    = 320 << 10 // Leaves a bit for every kind of every user, and for writes under way.
	maxBitmapSize   = blocksOffset - bitmapOffset
	blockHeaderSize = 32
	batchHeaderSize = 28

	lostBlock = 1<<24 - 1 // In an entry: the value existed, but recovery found no block for it.
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	emptyTable = checksum(make([]byte, tableSize))
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func groupDir(root string, number uint32) string {
	return filepath.Join(root, fmt.Sprintf("%03d", number/1000), fmt.Sprintf("%06d", number))
}

func bucketName(class int) string { return fmt.Sprintf("%dk.bucket", 1<<class) }

// classOf returns the smallest bucket whose blocks hold a value of this size and its header.
func classOf(size uint32) int {
	return min(bits.Len32((size+blockHeaderSize-1)>>10), classes-1)
}

// blockSize gives the largest blocks an extra page, so that they hold a full 16 MiB.
func blockSize(class int) int64 {
	if class == classes-1 {
		return MaxSize + 4096
	}
	return 1024 << class
}

func blockOffset(class int, block uint32) int64 { return blocksOffset + int64(block)*blockSize(class) }

type key struct {
	uin  uint32
	kind uint8
}

func (k key) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("barrel: UIN %d, kind %d: %w", k.uin, k.kind, err)
}

// A blockHeader makes a block describe itself, so the index can be rebuilt from the buckets.
type blockHeader struct {
	key
	sequence uint64 // Rises with every write to the group.
	size     uint32
	dataSum  uint32
}

func (h blockHeader) append(dst []byte) []byte {
	start := len(dst)
	dst = le.AppendUint32(append(dst, blockMagic...), h.uin)
	dst = le.AppendUint32(dst, uint32(h.kind))
	dst = le.AppendUint64(dst, h.sequence)
	dst = le.AppendUint32(le.AppendUint32(dst, h.size), h.dataSum)
	return le.AppendUint32(dst, checksum(dst[start:]))
}

func parseBlockHeader(b []byte) (h blockHeader, ok bool) {
	h = blockHeader{key{le.Uint32(b[4:]), b[8]}, le.Uint64(b[12:]), le.Uint32(b[20:]), le.Uint32(b[24:])}
	return h, string(b[:4]) == blockMagic && le.Uint32(b[28:]) == checksum(b[:28]) && h.size <= MaxSize
}

// An entry says where a value is. Its size gives the bucket. Sequence zero means no value.
type entry struct {
	size     uint32
	block    uint32
	sequence uint64
}

// A table is one kind's entries for a group, exactly as the index file holds them. Nil is empty.
type table []byte

func (t table) slot(uin uint32) []byte {
	return t[uin%GroupSize*entrySize:][:entrySize]
}

func (t table) get(uin uint32) entry {
	if t == nil {
		return entry{}
	}
	b := t.slot(uin)
	return entry{size: le.Uint32(b), block: le.Uint32(b[4:]) & (1<<24 - 1), sequence: le.Uint64(b[7:]) & (1<<48 - 1)}
}

func (t table) set(uin uint32, e entry) {
	b := t.slot(uin)
	// Each field is written wider than it is, and the next one overwrites the excess.
	le.PutUint32(b, e.size)
	le.PutUint32(b[4:], e.block)
	le.PutUint64(b[7:], e.sequence)
	sum := checksum(b[:13])
	b[13], b[14], b[15] = byte(sum), byte(sum>>8), byte(sum>>16)
}

func (t table) blank(uin uint32) bool {
	return t == nil || [entrySize]byte(t.slot(uin)) == [entrySize]byte{}
}

func (t table) intact(uin uint32) bool {
	b := t.slot(uin)
	return le.Uint32(b[12:])>>8 == checksum(b[:13])&(1<<24-1)
}

// sum is zero for an empty table.
func (t table) sum() uint32 {
	if t == nil {
		return 0
	}
	return checksum(t) ^ emptyTable
}

func tableOffset(kind uint8) int64 { return tablesOffset + int64(kind)*tableSize }

// An indexHeader vouches for the tables and bitmaps of a group that was closed in good order.
type indexHeader struct {
	clean    bool
	group    uint32
	sequence uint64
	bitmaps  [classes]struct{ size, sum uint32 }
	tables   [kinds]uint32
}

func (h *indexHeader) encode() []byte {
	b := le.AppendUint16(append(make([]byte, 0, indexHeaderSize), indexMagic...), formatVersion)
	var clean uint16
	if h.clean {
		clean = 1
	}
	b = le.AppendUint64(le.AppendUint32(le.AppendUint16(b, clean), h.group), h.sequence)
	for _, bitmap := range h.bitmaps {
		b = le.AppendUint32(le.AppendUint32(b, bitmap.size), bitmap.sum)
	}
	for _, sum := range h.tables {
		b = le.AppendUint32(b, sum)
	}
	return le.AppendUint32(b, checksum(b))
}

// parseIndexHeader returns a header that is not clean when b is damaged.
func parseIndexHeader(b []byte) (h indexHeader, err error) {
	const end = indexHeaderSize - 4
	if string(b[:4]) != indexMagic || le.Uint32(b[end:]) != checksum(b[:end]) {
		return h, nil
	}
	if version := le.Uint16(b[4:]); version != formatVersion {
		return h, fmt.Errorf("%w: version %d, not %d", ErrVersion, version, formatVersion)
	}
	h.clean, h.group, h.sequence = le.Uint16(b[6:]) == 1, le.Uint32(b[8:]), le.Uint64(b[12:])
	for class := range h.bitmaps {
		h.bitmaps[class].size = min(le.Uint32(b[20+class*8:]), maxBitmapSize)
		h.bitmaps[class].sum = le.Uint32(b[24+class*8:])
	}
	for kind := range h.tables {
		h.tables[kind] = le.Uint32(b[20+classes*8+kind*4:])
	}
	return h, nil
}

// sealBatch fills in the header at the start of one of the journal's batches.
func sealBatch(raw []byte, generation uint64) {
	copy(raw, batchMagic)
	le.PutUint32(raw[8:], formatVersion)
	le.PutUint64(raw[12:], generation)
	le.PutUint64(raw[20:], uint64(len(raw)))
	le.PutUint32(raw[4:], checksum(raw[8:]))
}

// parseBatch returns a nil body unless raw starts with a whole batch.
func parseBatch(raw []byte) (generation uint64, body []byte, err error) {
	if len(raw) < batchHeaderSize || string(raw[:4]) != batchMagic {
		return 0, nil, nil
	}
	size := le.Uint64(raw[20:])
	if size < batchHeaderSize || size > uint64(len(raw)) || le.Uint32(raw[4:]) != checksum(raw[8:size]) {
		return 0, nil, nil
	}
	if version := le.Uint32(raw[8:]); version != formatVersion {
		return 0, nil, fmt.Errorf("%w: version %d, not %d", ErrVersion, version, formatVersion)
	}
	return le.Uint64(raw[12:]), raw[batchHeaderSize:size], nil
}
