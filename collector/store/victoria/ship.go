package victoria

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/timetrack/timetrack/collector/store"
)

const (
	// closingDelay lets the Windows that end with a slot arrive before the slot is first written.
	closingDelay = 2 * time.Second
	// Slots that ended within liveAge go first, so that history on its way does not hold up alerts.
	liveAge          = 2 * time.Minute
	maxLiveParts     = 20_000 // For each tier and exchange.
	maxBacklogParts  = 2_000
	minLoggedBacklog = 100 // Fewer are late data, and not history.
	maxBatchSlots    = 30
	// maxAttempts is how often a part is written in vain before that is reported.
	maxAttempts = 3
)

type partKey struct {
	store.Slot
	service, environment string
}

func keyOf(p store.Part) partKey { return partKey{p.Slot, p.Service, p.Environment} }

// A delivery is a part that has been written and not yet confirmed.
type delivery struct {
	revision int64
	written  time.Time
	failures int // Read-backs of this revision that found something missing.
}

// ship writes the unsent parts whose slots have closed, and confirms those that were written long enough ago.
// With everything set it also writes the open slot of the finest tier, and takes all the time that it needs.
func (e *Engine) ship(ctx context.Context, now time.Time, everything bool) error {
	var live, backlog []store.Part
	for tier, kept := range e.keptGrid().Tiers() {
		until := now.Add(-closingDelay)
		if everything {
			if until = now; tier == store.FinestTier {
				until = now.Add(kept.Step)
			}
		}
		recent, err := e.Unsent(ctx, tier, store.Range{From: now.Add(-liveAge), To: until}, maxLiveParts)
		if err != nil {
			return err
		}
		older, err := e.Unsent(ctx, tier, store.Range{From: kept.Oldest, To: now.Add(-liveAge)}, maxBacklogParts)
		if err != nil {
			return err
		}
		live, backlog = append(live, recent...), append(backlog, older...)
	}
	waiting := map[partKey]delivery{}
	for _, part := range slices.Concat(live, backlog) {
		if d, ok := e.deliveries[keyOf(part)]; ok {
			waiting[keyOf(part)] = d
		}
	}
	e.deliveries = waiting
	e.logBacklog(ctx, backlog)

	for _, batch := range e.batches(live) {
		if err := e.deliver(ctx, batch); err != nil {
			return err
		}
	}
	deadline := time.Now().Add(e.options.Interval)
	for _, batch := range e.batches(backlog) {
		if !everything && time.Now().After(deadline) {
			break
		}
		if err := e.deliver(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

// logBacklog tells, once a minute, how far the sending of history has come, and when it has ended.
func (e *Engine) logBacklog(ctx context.Context, backlog []store.Part) {
	logged := !e.backlogLogged.IsZero()
	switch {
	case len(backlog) == 0 && logged:
		e.options.Logger.Info("VictoriaMetrics has all of this collector's history")
		e.backlogLogged = time.Time{}
	case (logged || len(backlog) >= minLoggedBacklog) && time.Since(e.backlogLogged) >= time.Minute:
		if left, err := e.CountUnsent(ctx); err == nil { // A failure shows in the exchange itself.
			e.options.Logger.Info("sending history to VictoriaMetrics", "slots_left", left)
			e.backlogLogged = time.Now()
		}
	}
}

// batches groups the parts that are due into neighbouring slots of one tier and service, oldest first.
func (e *Engine) batches(parts []store.Part) [][]store.Part {
	var batches [][]store.Part
	open := map[partKey]int{}
	for _, part := range parts {
		if d, ok := e.deliveries[keyOf(part)]; ok && d.revision == part.Revision && !e.settled(d) {
			continue
		}
		stream := partKey{store.Slot{Tier: part.Tier}, part.Service, part.Environment}
		if i, ok := open[stream]; ok && part.End-batches[i][0].Start <= maxBatchSlots*(part.End-part.Start) {
			batches[i] = append(batches[i], part)
		} else {
			open[stream], batches = len(batches), append(batches, []store.Part{part})
		}
	}
	slices.SortStableFunc(batches, func(a, b []store.Part) int { return cmp.Compare(a[0].End, b[0].End) })
	return batches
}

// settled reports whether what the engine shows of a delivery is also on its disk. Each failure doubles the wait,
// so that series which the engine drops are not written again and again.
func (e *Engine) settled(d delivery) bool {
	return time.Since(d.written) >= e.readBackAfter()<<min(d.failures, 5)
}

// deliver takes a batch in as many pieces as memory calls for.
func (e *Engine) deliver(ctx context.Context, batch []store.Part) error {
	for len(batch) > 0 {
		lines, piece, err := e.readLocal(ctx, batch)
		if err == nil {
			err = e.deliverLines(ctx, piece, lines)
		}
		if err != nil {
			return err
		}
		batch = batch[len(piece):]
	}
	return nil
}

// deliverLines writes what the engine lacks of a batch, and marks as sent the parts that it had settled and whole.
func (e *Engine) deliverLines(ctx context.Context, batch []store.Part, missing batchLines) error {
	var written []store.Part
	settled := map[int64]bool{} // Judged before the read, which must not begin too early.
	for _, part := range batch {
		if d, ok := e.deliveries[keyOf(part)]; ok {
			written, settled[part.End] = append(written, part), e.settled(d)
		}
	}
	if err := e.strikeStored(ctx, written, missing); err != nil {
		return err
	}
	incomplete, err := e.writeMissing(ctx, missing)
	var sent []store.Part
	for _, part := range batch {
		d, known := e.deliveries[keyOf(part)]
		if !incomplete[part.End] && settled[part.End] {
			sent = append(sent, part)
			delete(e.deliveries, keyOf(part))
			continue
		}
		if incomplete[part.End] && err == nil && known && d.revision == part.Revision {
			d.failures++
		}
		if incomplete[part.End] || !known {
			d.written = time.Now() // Also after an error, since the engine may have taken the write.
		}
		d.revision = part.Revision
		e.deliveries[keyOf(part)] = d
	}
	if err != nil || len(sent) == 0 {
		return err
	}
	return e.MarkSent(ctx, sent)
}

// sealedUntil returns the time up to which the engine has confirmed every coarse slot, late additions aside.
func (e *Engine) sealedUntil(ctx context.Context, before int64, closed time.Time) (int64, error) {
	sealed := closed.Truncate(time.Minute).Unix()
	for tier, kept := range e.keptGrid().Tiers() {
		if tier == store.FinestTier {
			continue
		}
		parts, err := e.Unsent(ctx, tier, store.Range{From: time.Unix(max(before, kept.Oldest.Unix()), 0), To: closed}, 1)
		if err != nil {
			return 0, err
		}
		if len(parts) > 0 {
			sealed = min(sealed, parts[0].End-60)
		}
	}
	return max(sealed, before), nil
}
