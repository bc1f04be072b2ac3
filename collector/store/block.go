package store

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/timetrack/timetrack/tracker/timing"
)

// A blockID is a block's row id. From the top, it packs the tier, the end of the slot in tens of seconds, the
// stream, the kind of series, and the highest hash of a name that the block may hold. So blocks need no index,
// expiry deletes one range of rows, and the block for one name is found with one seek.
type blockID int64

const (
	kindShift   = 8
	streamShift = kindShift + 4
	slotShift   = streamShift + 20
	tierShift   = slotShift + 29

	maxHash     = 1<<kindShift - 1
	maxStreamID = 1<<(slotShift-streamShift) - 1
	maxSlotEnd  = (1<<(tierShift-slotShift) - 1) * 10

	// targetBlockBytes, before compression, weighs reading one series against reading them all.
	targetBlockBytes = 24 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func slotID(tier int, end int64) blockID {
	return blockID(tier)<<tierShift | blockID(min(max(end, 0), maxSlotEnd)/10)<<slotShift
}

// groupID is the part of the id that the blocks of one stream and kind have in every slot.
func groupID(stream int64, kind timing.Kind) blockID {
	return blockID(stream)<<streamShift | blockID(kind)<<kindShift
}

func (id blockID) stream() int64 { return int64(id>>streamShift) & maxStreamID }
func (id blockID) tier() int     { return int(id>>tierShift) % tierCount }
func (id blockID) end() int64    { return int64(id&(1<<tierShift-1)>>slotShift) * 10 }

func nameHash(name string) blockID {
	return blockID(crc32.Checksum([]byte(name), castagnoli) & maxHash)
}

// An entryKey names a series within a block.
type entryKey struct {
	timing.Key
	version  string
	sampling timing.Sampling
}

func (k *entryKey) compare(other *entryKey) int {
	if k.Name != other.Name && k.Kind == other.Kind { // Nearly always, and cmp.Or would go on to compare all the rest.
		return strings.Compare(k.Name, other.Name)
	}
	return cmp.Or(k.Compare(other.Key), cmp.Compare(k.version, other.version), cmp.Compare(k.sampling, other.sampling))
}

type entry struct {
	entryKey
	value
}

type block struct {
	id   blockID
	data []byte
}

// cutBlocks packs the entries of one slot, stream and kind. It splits the hashes evenly into a power of two, so
// that slot after slot has the same names together, and a reader needs to resolve them only once.
func cutBlocks(group blockID, kind timing.Kind, entries []entry) []block {
	size := 0
	for _, e := range entries {
		size += len(e.figures) + len(e.buckets)
	}
	var spread blockID = maxHash // The low bits of the hash, which one block does not tell apart.
	for ; size > targetBlockBytes && spread > 0; size /= 2 {
		spread >>= 1
	}
	var parts [maxHash + 1][]*entry
	for i := range entries {
		part := nameHash(entries[i].Name) | spread
		parts[part] = append(parts[part], &entries[i])
	}
	var blocks []block
	for part, members := range parts {
		if len(members) > 0 {
			id := group | blockID(part)
			blocks = append(blocks, block{id, encodeBlock(id, kind, members)})
		}
	}
	return blocks
}

// encodeBlock writes three sections, each in the order of the entries, and a checksum.
func encodeBlock(id blockID, kind timing.Kind, entries []*entry) []byte {
	slices.SortFunc(entries, func(a, b *entry) int { return a.compare(&b.entryKey) })
	p := packers.Get().(*packer)
	defer packers.Put(p)
	p.names, p.figures, p.buckets = p.names[:0], p.figures[:0], p.buckets[:0]
	for _, e := range entries {
		p.names = appendBytes(append(e.Append(p.names), byte(e.sampling)), e.version)
		p.figures, p.buckets = appendBytes(p.figures, e.figures), appendBytes(p.buckets, e.buckets)
	}
	data := p.appendSection(nil, p.names, true)
	data = p.appendSection(data, p.figures, kind != timing.Function && kind != timing.Backend) // Calls and tallies have names.
	data = p.appendSection(data, p.buckets, false)
	return binary.LittleEndian.AppendUint32(data, blockChecksum(id, data))
}

// blockChecksum covers the id too, so that a block is never read as that of another time or service.
func blockChecksum(id blockID, body []byte) uint32 {
	return crc32.Update(uint32(id)^uint32(id>>32), castagnoli, body)
}

// sections are the parts of a block, still compressed.
type sections struct{ names, figures, buckets []byte }

func checkBlock(id blockID, data []byte) (sections, error) {
	if body := len(data) - crc32.Size; body > 0 && blockChecksum(id, data[:body]) == binary.LittleEndian.Uint32(data[body:]) {
		names, rest, _ := cutBytes(data[:body])
		figures, rest, _ := cutBytes(rest)
		if buckets, _, ok := cutBytes(rest); ok {
			return sections{names, figures, buckets}, nil
		}
	}
	return sections{}, damagedBlock(id, "its checksum does not match")
}

const damageTime = "2006-01-02 15:04:05 MST"

func damagedBlock(id blockID, cause any) error {
	return fmt.Errorf("%w: a block of the %s tier that ends at %s: %v; %s",
		ErrDamaged, tierNames[max(id.tier(), 0)], unixTime(id.end()).Format(damageTime), cause, damageAdvice)
}

func missingBlocks(during interval, found, listed int) error {
	return fmt.Errorf("%w: %d blocks are listed from %s to %s, and %d were found; %s",
		ErrDamaged, listed, unixTime(during.start).Format(damageTime), unixTime(during.end).Format(damageTime), found, damageAdvice)
}

// readNames calls visit with each encoded entryKey of a block, and with the Name in it. Both are valid during the call.
func (p *packer) readNames(id blockID, section []byte, visit func(encoded, name []byte) error) (err error) {
	if p.names, err = p.unpack(p.names, section); err != nil {
		return damagedBlock(id, err)
	}
	for start := p.names; len(start) > 0; {
		name, rest, _ := cutBytes(start[1:]) // After the kind.
		for range 3 {
			_, rest, _ = cutBytes(rest)
		}
		_, rest, ok := cutBytes(rest[min(len(rest), 1):]) // After the sampling.
		if !ok {
			return damagedBlock(id, "a name is malformed")
		}
		if err := visit(start[:len(start)-len(rest)], name); err != nil {
			return err
		}
		start = rest
	}
	return nil
}

func decodeEntryKey(id blockID, encoded []byte) (entryKey, error) {
	key, rest, err := timing.DecodeKey(encoded)
	if err != nil || len(rest) == 0 {
		return entryKey{}, damagedBlock(id, "a name is malformed")
	}
	version, _, _ := cutBytes(rest[1:])
	return entryKey{key, string(version), timing.Sampling(rest[0])}, nil
}

// readValues calls visit with each of a block's count values, which are valid until p is used again.
// If parts has no buckets, the durations in them count as zeros.
func (p *packer) readValues(id blockID, parts sections, count int, visit func(i int, v value) error) (err error) {
	if p.figures, err = p.unpack(p.figures, parts.figures); err == nil && parts.buckets != nil {
		p.buckets, err = p.unpack(p.buckets, parts.buckets)
	}
	if err != nil {
		return damagedBlock(id, err)
	}
	figures, buckets := p.figures, p.buckets
	for i := range count {
		var v value
		var ok bool
		if v.figures, figures, ok = cutBytes(figures); ok && parts.buckets != nil {
			v.buckets, buckets, ok = cutBytes(buckets)
		}
		if !ok {
			return damagedBlock(id, "it has fewer values than names")
		}
		if err := visit(i, v); err != nil {
			return err
		}
	}
	return nil
}

// decodeBlock returns entries that share no memory with data.
func decodeBlock(id blockID, data []byte) ([]entry, error) {
	parts, err := checkBlock(id, data)
	if err != nil {
		return nil, err
	}
	p := packers.Get().(*packer)
	defer packers.Put(p)
	var entries []entry
	err = p.readNames(id, parts.names, func(encoded, _ []byte) error {
		key, err := decodeEntryKey(id, encoded)
		entries = append(entries, entry{entryKey: key})
		return err
	})
	if err != nil {
		return nil, err
	}
	err = p.readValues(id, parts, len(entries), func(i int, v value) error {
		entries[i].value = v.clone()
		return nil
	})
	return entries, err
}

func appendBytes[T string | []byte](b []byte, value T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(value))), value...)
}

func cutBytes(b []byte) (value, rest []byte, ok bool) {
	length, size := binary.Uvarint(b)
	if size <= 0 || length > uint64(len(b)-size) {
		return nil, nil, false
	}
	return b[size:][:length], b[size:][length:], true
}
