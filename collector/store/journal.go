package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	maxBatchBytes = 8 << 20
	maxFlushWait  = 2 * time.Second // How long a push waits for room in memory.

	// A write to disk costs about as much as a push of smallBatchBytes, so smaller ones wait up to maxLinger to share it.
	smallBatchBytes = 64 << 10
	maxLinger       = time.Millisecond

	// alwaysDecodes is a size at which even the widest histograms stay within the memory that a push may take.
	alwaysDecodes = 128 << 10
)

var journalBuffers = sync.Pool{New: func() any { return new([]byte) }}

// A submission is a push on its way into the journal.
type submission struct {
	push    *timing.Push
	packed  []byte // What the journal keeps. Names repeat, so this halves what is written.
	once    bool   // Its Sequence is a fingerprint.
	arrived time.Time
	done    chan error

	journalID int64 // Zero for a repeat.
	sender    senderState
}

// Push stores a push. Once it returns nil, the push survives a crash and queries see it. A push with the Sender and
// Sequence of an earlier one changes nothing and succeeds; one with a zero Sender is never taken for a repeat.
// Windows are filed by their age when the sender's clock is off. Push neither changes nor keeps p.
//
// An error that wraps ErrUnavailable is worth a retry. A push built in this process is checked as timing.DecodePush
// checks one, and may get its errors.
func (s *Store) Push(ctx context.Context, p *timing.Push) error {
	return s.submit(ctx, &submission{push: p})
}

// FingerprintKeep is for how long PushOnce recognises a repeat.
const FingerprintKeep = 10 * time.Minute

// PushOnce is Push for a source that does not number its batches. The Sender is zero, and the Sequence is a 63-bit
// fingerprint of the batch. A repeat within FingerprintKeep is reported and not stored, also across a crash.
//
// Such batches are small and many, so only their size is checked. The caller must have cleaned every name.
func (s *Store) PushOnce(ctx context.Context, p *timing.Push) (repeat bool, err error) {
	sub := &submission{push: p, once: true}
	err = s.submit(ctx, sub)
	return err == nil && sub.journalID == 0, err
}

func (s *Store) submit(ctx context.Context, sub *submission) error {
	sub.arrived, sub.done = s.Now().Round(0), make(chan error, 1)
	if sub.push.Encoded == nil {
		own := *sub.push
		if own.SentAt.IsZero() {
			own.SentAt = sub.arrived
		}
		encoded := journalBuffers.Get().(*[]byte)
		defer journalBuffers.Put(encoded)
		*encoded = own.AppendUnsorted((*encoded)[:0])
		if own.Encoded, sub.push = *encoded, &own; !sub.once || len(*encoded) > alwaysDecodes {
			// Filing what was decoded makes sure that a replay of the journal files the same.
			var err error
			if sub.push, err = timing.DecodePush(*encoded); err != nil {
				return err
			}
			defer sub.push.Release()
		}
	}
	buffer := journalBuffers.Get().(*[]byte)
	defer journalBuffers.Put(buffer)
	*buffer = s2.Encode((*buffer)[:cap(*buffer)], sub.push.Encoded)
	sub.packed = *buffer
	s.pacer.pushes.Add(1)
	defer s.pacer.pushes.Add(-1)
	select {
	case s.submissions <- sub:
		return <-sub.done
	case <-s.stopping.Done():
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// commitLoop journals all the pushes that are waiting with one write to disk, while applyLoop merges the batch before.
func (s *Store) commitLoop() {
	committed := make(chan []*submission)
	defer close(committed)
	s.loops.Go(func() { s.applyLoop(committed) })
	j := journal{store: s}
	for {
		select {
		case first := <-s.submissions:
			batch := j.gather(first)
			err := j.commit(batch)
			if s.monitor.report(journaling, err); err == nil {
				committed <- batch
				continue
			}
			s.monitor.refused.Add(uint64(len(batch)))
			s.requestFlush() // It frees the journal's space, and finds out when writing works again.
			for _, sub := range batch {
				sub.done <- err
			}
		case <-s.stopping.Done():
			return
		}
	}
}

// A journal is the state of commitLoop.
type journal struct {
	store *Store
	// applying is what became of the senders of the last batch, which may not have reached the head yet.
	applying senderStates
	// company is how many pushes were under way as the last batch was written. A lone sender waits for nobody.
	company int
	// The database closes these.
	insert, fingerprint *sql.Stmt
}

func (j *journal) gather(first *submission) []*submission {
	batch := []*submission{first}
	var lingered <-chan time.Time
	for size := len(first.push.Encoded); size < maxBatchBytes; size += len(batch[len(batch)-1].push.Encoded) {
		select {
		case sub := <-j.store.submissions:
			batch = append(batch, sub)
			continue
		default:
		}
		if len(batch) >= j.company || size >= smallBatchBytes {
			break
		}
		if lingered == nil {
			lingered = time.After(maxLinger)
		}
		select {
		case sub := <-j.store.submissions:
			batch = append(batch, sub)
		case <-lingered:
			return batch
		}
	}
	return batch
}

// commit journals the new pushes of a batch.
func (j *journal) commit(batch []*submission) error {
	if err := cmp.Or(j.store.awaitRoom(), j.prepare()); err != nil {
		return err
	}
	senders := senderStates{}
	err := j.store.db.update(context.Background(), func(tx *sql.Tx) error { return j.append(tx, batch, senders) })
	if j.company = int(j.store.pacer.pushes.Load()); err == nil {
		j.applying = senders
	}
	return err
}

// prepare parses the statements once, which takes longer than running them.
func (j *journal) prepare() (err error) {
	if j.insert == nil {
		j.insert, err = j.store.db.writer.Prepare("INSERT INTO journal (arrived_ns, push) VALUES (?, ?)")
	}
	if j.fingerprint == nil && err == nil {
		j.fingerprint, err = j.store.db.writer.Prepare("INSERT INTO fingerprints VALUES (?1, ?2) ON CONFLICT DO UPDATE SET arrived = ?2 WHERE arrived < ?3")
	}
	return explain(err)
}

func (j *journal) append(tx *sql.Tx, batch []*submission, inBatch senderStates) error {
	insert, fingerprint := tx.Stmt(j.insert), tx.Stmt(j.fingerprint)
	for _, sub := range batch {
		if sub.once {
			if fresh, err := addFingerprint(fingerprint, sub); err != nil {
				return err
			} else if !fresh {
				continue
			}
		}
		if id := sub.push.Sender; id != (timing.SenderID{}) {
			state, ok := inBatch[id]
			if !ok {
				state, ok = j.applying[id]
			}
			if !ok {
				var err error
				if state, err = j.store.senderState(tx, id); err != nil {
					return err
				}
			}
			if state.sequences.contains(int64(sub.push.Sequence)) {
				continue
			}
			sub.sender = state.after(sub.push, sub.arrived)
			inBatch[id] = sub.sender
		}
		result, err := insert.Exec(sub.arrived.UnixNano(), sub.packed)
		if err != nil {
			return err
		}
		if sub.journalID, err = result.LastInsertId(); err != nil {
			return err
		}
	}
	return nil
}

func addFingerprint(upsert *sql.Stmt, sub *submission) (fresh bool, err error) {
	result, err := upsert.Exec(int64(sub.push.Sequence), sub.arrived.Unix(), sub.arrived.Add(-FingerprintKeep).Unix())
	if err != nil {
		return false, err
	}
	changed, err := result.RowsAffected()
	return changed > 0, err
}

// applyLoop makes journaled pushes visible, and then acknowledges them. A repeat waits its turn too, so that its
// answer never comes before that of the first copy.
func (s *Store) applyLoop(committed <-chan []*submission) {
	for batch := range committed {
		for _, sub := range batch {
			if sub.journalID == 0 {
				s.monitor.repeats.Add(1)
			} else {
				s.monitor.pushes.Add(1)
				s.mu.Lock()
				if s.apply(sub) != 0 {
					s.monitor.clocksCorrected.Add(1)
				}
				if s.headLoad() >= 1 {
					s.requestFlush()
				}
				s.mu.Unlock()
			}
			sub.done <- nil
		}
	}
}

// apply merges a journaled push into the live head, and returns how far its times moved. The caller holds s.mu.
func (s *Store) apply(sub *submission) time.Duration {
	p := sub.push
	by := arrival{at: sub.arrived, sender: p.Sender, goodbye: p.Goodbye}
	by.shift = p.ClockCorrection(sub.arrived)
	for _, w := range p.Windows {
		s.file(s.live, w, by)
	}
	if p.Sender != (timing.SenderID{}) {
		s.live.senders[p.Sender] = sub.sender
	}
	s.live.journalBytes += len(p.Encoded)
	s.live.journalEnd = sub.journalID
	return by.shift
}

// awaitRoom holds pushes back while flushes do not keep up.
func (s *Store) awaitRoom() error {
	s.mu.RLock()
	full, flushed := s.frozen != nil && s.headLoad() >= 1 || s.headLoad() >= 4, s.flushed
	s.mu.RUnlock()
	if !full {
		return nil
	}
	if err := s.monitor.problem(flushing); err != nil {
		return fmt.Errorf("%w: it cannot flush: %w", ErrUnavailable, err)
	}
	select {
	case <-flushed:
		return nil
	case <-time.After(maxFlushWait):
		return fmt.Errorf("%w: pushes arrive faster than they can be stored", ErrUnavailable)
	}
}
