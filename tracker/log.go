package tracker

import (
	"context"
	"slices"

	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	// maxLogSpans is the length at which a log is folded early, keeping only its running spans.
	maxLogSpans = 2048
	// maxRunningSpans leaves room for an early fold to free. Further spans get logs of their own, as late ones do.
	maxRunningSpans = maxLogSpans / 2
	// callBatch is how many more calls are allocated when a request outgrows its usual size.
	callBatch = 64
	// scopeBatch is how many scopes are allocated at a time, for spans whose context has been wrapped.
	scopeBatch = 4
)

// disordered is the top of a log whose spans are not simply nested.
const disordered = -1

type requestKind uint8

const (
	job        requestKind = iota // From Entry.
	served                        // From Handler or Serve.
	background                    // One span outside any entry point, with its descendants.
	late                          // Spans that run on after their request has ended.
)

// A spanLog records the spans of one request, to be folded when it ends. Logs are pooled, while contexts that
// point to them live on, so every use must check under the lock that request is still its own.
type spanLog struct {
	mu      logLock
	request *request // Nil while the log is idle.
	logState
	timing.Request

	// The contexts allocated for this request. The call with an id is at that id less batchStart.
	batch      []call
	scopes     *[scopeBatch]scope
	usualSize  *sizeHint
	exchange   *exchange // Under Handler.
	httpMethod string

	// After an early fold, Spans begins with those that were running, whose ids are carried.
	// The ids of the rest go on from firstID.
	carried []int
	firstID int
	earlier *timing.Folder // What was folded before the route was certain.

	tracker    *Tracker
	shard      int
	registered bool // The Tracker's list of logs holds it.
}

// logState is the numbers that start from zero with each request.
type logState struct {
	// While each span ends before its parent or sibling goes on, and nothing has been folded, top is the id of the
	// innermost. Ids are then indexes into Spans. From the first exception on, it is disordered.
	top        int
	running    int
	batchStart int
	scopesLeft int
	room       int // The fast path may start spans with ids below this: batch and Spans have room for them.

	kind              requestKind
	routeFrom         routeSource
	outcomeIsExplicit bool
}

// open gives r a log, and returns it locked. The caller sets the start of its first span.
func (t *Tracker) open(ctx context.Context, r *request, kind requestKind) *spanLog {
	if ctx == nil {
		ctx = context.Background()
	} else if c, ok := ctx.(*call); ok {
		ctx = c.Context // So that a chain of jobs, each started by the last, keeps none of them alive.
	}
	log, _ := t.idleLogs.Get().(*spanLog)
	if log == nil {
		log = &spanLog{tracker: t, shard: int(t.logsMade.Add(1)) % len(t.shards)}
	}
	r.scope.Context, r.scope.request, r.scope.log = ctx, r, log
	r.root.scope, r.root.path = &r.scope, timing.RootPath
	log.mu.Lock()
	if !log.registered {
		t.register(log)
	}
	if log.request, log.kind, log.running = r, kind, 1; kind >= background {
		log.top = disordered
	}
	log.Spans = append(log.Spans, timing.Span{Path: timing.RootPath, State: timing.Running})
	return log
}

// release makes a locked log idle, and unlocks it.
func (log *spanLog) release() {
	if log.usualSize != nil {
		log.usualSize.learn(log.nextID() - 1)
	}
	// Clearing a pointer is costly while the garbage collector runs, so the rarely used ones are left if they can be.
	if log.Continued || log.Error != "" || log.scopes != nil {
		log.scopes, log.carried, log.firstID, log.earlier, log.Request = nil, nil, 0, nil, timing.Request{Spans: log.Spans}
	}
	log.request, log.batch, log.usualSize, log.exchange, log.logState = nil, nil, nil, nil, logState{}
	log.Spans, log.Stream, log.httpMethod = log.Spans[:0], false, ""
	log.mu.Unlock()
	log.tracker.idleLogs.Put(log)
}

// The next three are the fast path of starting a span whose context is its parent. Each is small enough to inline.

func (log *spanLog) hasRoom(parent *call) bool {
	return log.request == parent.request && len(log.Spans) < log.room
}

// addRecord appends a running span to Spans, which has the capacity, and returns its index.
func (log *spanLog) addRecord(parent int, path *timing.Path, at int64) int {
	i := len(log.Spans)
	log.Spans = log.Spans[:i+1]
	span := &log.Spans[i]
	span.Path, span.Start, span.End, span.Parent, span.Outcome, span.State = path, at, 0, int32(parent), timing.OK, timing.Running
	log.running++
	if log.top == parent {
		log.top = i
	} else {
		log.top = disordered
	}
	return i
}

func (log *spanLog) addCall(parent *call, path *timing.Path, id int) *call {
	c := &log.batch[id-log.batchStart]
	c.scope, c.path, c.id = parent.scope, path, id
	return c
}

// begin starts a span under parent, which is the current call of ctx. It returns nil if nothing takes the span.
func begin(ctx context.Context, parent *call, path *timing.Path) *call {
	if parent == nil {
		return beginInBackground(ctx, path)
	}
	log := parent.log
	log.mu.Lock()
	if _, direct := ctx.(*call); !direct || !log.hasRoom(parent) {
		return log.beginSlowly(ctx, parent, path, 0)
	}
	at, _ := leave()
	c := log.addCall(parent, path, log.addRecord(parent.id, path, orNow(at)))
	log.mu.Unlock()
	return c
}

func beginInBackground(ctx context.Context, path *timing.Path) *call {
	t := defaultTracker.Load()
	if t == nil {
		return nil
	}
	r, at := &request{route: timing.Background}, now()
	log := t.open(ctx, r, background)
	log.Spans[0].Start = at
	return log.beginSlowly(&r.root, &r.root, path, at)
}

// beginSlowly is begin for any case. It starts the span at a time, or now if that is zero, and unlocks the log.
func (log *spanLog) beginSlowly(ctx context.Context, parent *call, path *timing.Path, at int64) *call {
	r := parent.request
	if log.request != r || log.running >= maxRunningSpans && len(log.Spans) >= maxLogSpans {
		after := &request{traceparent: r.traceparent, tracestate: r.tracestate}
		if after.method, after.route = r.method, r.route; log.request == r {
			after.method, after.route = log.likelyRoute()
		}
		log.mu.Unlock()
		log = log.tracker.open(ctx, after, late)
		log.Spans[0].State, log.running = timing.Omitted, 0
		return log.beginSlowly(&after.root, &after.root, path, at)
	}
	if len(log.Spans) >= maxLogSpans {
		log.foldEarly(now())
	}
	id := log.nextID()
	c := log.newCall(ctx, parent, path, id)
	c.path, c.id = path, id
	log.Spans = slices.Grow(log.Spans, 1)
	log.addRecord(max(log.index(parent.id), 0), path, orNow(at))
	log.mu.Unlock()
	return c
}

// newCall returns a call that has only its scope set.
func (log *spanLog) newCall(ctx context.Context, parent *call, path *timing.Path, id int) *call {
	_, direct := ctx.(*call)
	// A batch keeps its calls' contexts alive, and those may lead to an older batch, and so on without end.
	// So in a long request, only calls that stand on the request's own context share a batch.
	if log.Continued && (!direct || parent.scope != &log.request.scope) {
		alone := new(struct {
			call
			own scope
		})
		if alone.scope = parent.scope; !direct {
			alone.own, alone.scope = scope{ctx, log.request, log}, &alone.own
		}
		return &alone.call
	}
	if id >= log.batchStart+len(log.batch) {
		size := callBatch
		if log.usualSize == nil {
			log.usualSize = log.sizeHintFor(path)
			size = max(log.usualSize.get(), 1)
		}
		log.useBatch(make([]call, size), id)
	}
	c := &log.batch[id-log.batchStart]
	if c.scope = parent.scope; !direct {
		c.scope = log.newScope(ctx)
	}
	return c
}

// newScope returns the scope of a call whose context was wrapped since its parent began.
func (log *spanLog) newScope(ctx context.Context) *scope {
	if log.scopesLeft == 0 {
		log.scopes, log.scopesLeft = new([scopeBatch]scope), scopeBatch
	}
	log.scopesLeft--
	s := &log.scopes[log.scopesLeft]
	s.Context, s.request, s.log = ctx, log.request, log
	return s
}

// useBatch makes batch the contexts of the spans from an id on.
func (log *spanLog) useBatch(batch []call, id int) {
	if log.batch, log.batchStart = batch, id; !log.Continued {
		log.room = min(id+len(batch), maxLogSpans)
		log.Spans = slices.Grow(log.Spans, max(log.room-len(log.Spans), 0))
	}
}

func (log *spanLog) nextID() int { return log.firstID + len(log.Spans) - len(log.carried) }

// index returns where in Spans the span with that id is, or -1 if it has been folded.
func (log *spanLog) index(id int) int {
	if id >= log.firstID {
		return id - log.firstID + len(log.carried)
	}
	if i, found := slices.BinarySearch(log.carried, id); found {
		return i
	}
	return -1
}

// record returns c's record in a locked log, or nil unless c is running.
func (log *spanLog) record(c *call) *timing.Span {
	if log.request == c.request {
		if i := log.index(c.id); i >= 0 && log.Spans[i].State == timing.Running {
			return &log.Spans[i]
		}
	}
	return nil
}

// lock locks and returns the log that c's request has, or once had.
func (c *call) lock() *spanLog {
	log := c.log
	log.mu.Lock()
	return log
}

func (c *call) isRunning() bool {
	log := c.lock()
	defer log.mu.Unlock()
	return log.record(c) != nil
}
