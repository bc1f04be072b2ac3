package barrel

import (
	"errors"
	"fmt"
)

// A journaledBlock is the header and value of a block, and its number in its bucket.
type journaledBlock struct {
	blockHeader
	number  uint32
	content []byte
}

// replay puts back the blocks that a crash kept from reaching their buckets, and empties the journal.
// It needs no index, so the groups can still be recovered one by one, on first use.
func replay(dir string, volume volume) (err error) {
	j := &journal{dir: dir, volume: volume}
	defer func() { err = errors.Join(err, j.closeFiles()) }()
	var blocks [2][]journaledBlock
	for number := range uint64(2) {
		f := &j.files[number]
		if f.file, err = volume.open(j.path(number), false); err != nil {
			return err
		}
		var generation uint64
		if generation, blocks[number], err = readJournal(f.file); err != nil {
			return fmt.Errorf("%s: %w", j.path(number), err)
		}
		j.generation, f.unsynced = max(j.generation, generation), map[bucketID]bool{}
	}
	latest := map[bucketID]map[uint32]journaledBlock{}
	for _, number := range []uint64{(j.generation + 1) % 2, j.generation % 2} {
		for _, block := range blocks[number] {
			id := bucketID{block.uin / GroupSize, classOf(block.size)}
			if latest[id] == nil {
				latest[id] = map[uint32]journaledBlock{}
			}
			latest[id][block.number], j.files[number].unsynced[id] = block, true
		}
	}
	for id, blocks := range latest {
		if err := j.rewrite(id, blocks); err != nil {
			return err
		}
	}
	return j.close()
}

// rewrite writes even a block that looks whole, since it may be so in the page cache only.
// It spares one that was used again, in case the journal is damaged and ends early.
func (j *journal) rewrite(id bucketID, blocks map[uint32]journaledBlock) (err error) {
	f, err := j.openBucket(id)
	if f == nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	raw := make([]byte, blockHeaderSize)
	for number, block := range blocks {
		if err := readAt(f, raw, blockOffset(id.class, number)); err != nil {
			return err
		}
		if present, ok := parseBlockHeader(raw); ok && present.sequence > block.sequence {
			continue
		}
		if err := writeAt(f, block.content, blockOffset(id.class, number)); err != nil {
			return err
		}
	}
	return nil
}

// readJournal returns the blocks of one file, up to the first batch that is torn or left from an earlier turn.
func readJournal(f file) (generation uint64, blocks []journaledBlock, err error) {
	if f == nil {
		return 0, nil, nil
	}
	// A killed process may have marked the file empty in the page cache only.
	magic := make([]byte, len(batchMagic))
	if err := errors.Join(f.Sync(), readAt(f, magic, 0)); err != nil || string(magic) != batchMagic {
		return 0, nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return 0, nil, err
	}
	raw := make([]byte, info.Size())
	if err := readAt(f, raw, 0); err != nil {
		return 0, nil, err
	}
	for {
		batchGeneration, body, err := parseBatch(raw)
		if body == nil || blocks != nil && batchGeneration != generation {
			return generation, blocks, err
		}
		generation, raw = batchGeneration, raw[batchHeaderSize+len(body):]
		for len(body) > 0 {
			const fixed = 4 + blockHeaderSize
			if len(body) < fixed {
				return 0, nil, ErrCorrupt
			}
			header, ok := parseBlockHeader(body[4:])
			if !ok || len(body) < fixed+int(header.size) {
				return 0, nil, ErrCorrupt
			}
			blocks = append(blocks, journaledBlock{header, le.Uint32(body), body[4 : fixed+header.size]})
			body = body[fixed+header.size:]
		}
	}
}
