package barrel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"os"
	"path"
	"strconv"

	"github.com/timetrack/timetrack/tracker"
)

// A Report says what a check, backup or restore went through.
type Report struct {
	Groups int   `json:"groups"`
	Values int   `json:"values"` // Intact ones only.
	Bytes  int64 `json:"bytes"`
	// Faults counts damaged values and disagreements between index and bitmaps.
	Faults int `json:"faults"`
	// Details describes the first hundred faults.
	Details []string `json:"details,omitempty"`
}

func (r *Report) fault(err error) {
	if r.Faults++; len(r.Details) < 100 {
		r.Details = append(r.Details, err.Error())
	}
}

// Progress hears how many of a store's groups are done. It may be nil.
type Progress func(done, total int)

// Check reads every value, and compares each group's index with its bitmaps, while the store is in use.
// If it finds faults, the Report lists them and the error is [ErrCorrupt].
func (s *Store) Check(ctx context.Context, progress Progress) (Report, error) {
	defer tracker.TimeTrack(&ctx).End()
	return s.walk(ctx, progress, func([]byte) error { return nil })
}

// walk visits the header and content of every intact block in use, holding the lock of one group at a time.
func (s *Store) walk(ctx context.Context, progress Progress, visit func(block []byte) error) (report Report, err error) {
	numbers, err := s.groupNumbers()
	if err != nil {
		return report, fmt.Errorf("barrel: %w", err)
	}
	for _, number := range numbers {
		g, err := s.use(ctx, number)
		if err == nil {
			err = g.walk(&report, visit)
			s.release(g)
		}
		if err != nil {
			return report, fmt.Errorf("barrel: group %d: %w", number, err)
		}
		if report.Groups++; progress != nil {
			progress(report.Groups, len(numbers))
		}
	}
	if report.Faults > 0 {
		return report, fmt.Errorf("barrel: %w (faults: %d)", ErrCorrupt, report.Faults)
	}
	return report, nil
}

// groupNumbers does not use Glob, which would pass over a folder that it cannot read.
func (s *Store) groupNumbers() (numbers []uint32, err error) {
	err = fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." || !entry.IsDir() {
			return err
		}
		number, err := strconv.ParseUint(entry.Name(), 10, 32)
		if err == nil && path.Dir(name) == "." {
			return nil
		}
		if err == nil {
			numbers = append(numbers, uint32(number))
		}
		return fs.SkipDir
	})
	return numbers, err
}

func (g *group) walk(report *Report, visit func(block []byte) error) error {
	g.mu.Lock()
	err := g.loadTables()
	g.mu.Unlock()
	if err != nil {
		return err
	}
	g.mu.RLock()
	defer g.mu.RUnlock()
	var claimed [classes]bucket
	var block []byte
	for kind, t := range g.tables {
		for slot := uint32(0); t != nil && slot < GroupSize; slot++ {
			k, e := key{g.number*GroupSize + slot, uint8(kind)}, t.get(slot)
			if e.sequence == 0 {
				continue
			}
			b := &g.buckets[classOf(e.size)]
			if e.block != lostBlock {
				if !b.taken(e.block) {
					report.fault(k.wrap(fmt.Errorf("block %d of %s is marked free", e.block, bucketName(b.class))))
				}
				claimed[b.class].take(e.block)
			}
			block, err = b.read(k, e, block)
			if errors.Is(err, ErrCorrupt) {
				report.fault(k.wrap(err))
				continue
			}
			if err == nil {
				err = visit(block)
			}
			if err != nil {
				return err
			}
			report.Values++
			report.Bytes += int64(e.size)
		}
	}
	leaked := -g.reserved
	for class := range g.buckets {
		leaked += countBits(g.buckets[class].bitmap) - countBits(claimed[class].bitmap)
	}
	if leaked > 0 {
		report.fault(fmt.Errorf("barrel: group %d: %d blocks are marked used but hold no value", g.number, leaked))
	}
	return nil
}

func countBits(bitmap []byte) (n int) {
	for _, b := range bitmap {
		n += bits.OnesCount8(b)
	}
	return n
}
