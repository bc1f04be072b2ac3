package store

import "time"

// The tiers, finest first. Every slot of a tier is made of whole slots of the tier before it.
const (
	FinestTier = iota
	MinuteTier
	QuarterTier
	DayTier
	tierCount
)

var (
	tierSeconds = [tierCount]int64{10, 60, 15 * 60, 24 * 60 * 60}
	tierNames   = [tierCount]string{"10s", "1m", "15m", "1d"}
)

// A Range is the time after From, up to and including To.
type Range struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Duration returns the length of the range.
func (r Range) Duration() time.Duration { return r.To.Sub(r.From) }

// A Tier is one resolution at which timings are kept.
type Tier struct {
	Name string        `json:"name"`
	Step time.Duration `json:"-"` // A day counts as 24 hours here, whatever the clocks do.
	Keep time.Duration `json:"-"`
	// Oldest is where the tier begins: about Keep ago, or later when the disk cap has cut it short.
	Oldest time.Time `json:"oldest"`
}

// A Slot is one interval of one tier, in Unix seconds: after Start, up to and including End.
type Slot struct {
	Tier       int // From FinestTier to DayTier; an index into Grid.Tiers.
	Start, End int64
}

// A Grid describes the slots that exist at one moment.
type Grid struct {
	calendar calendar
	keep     [tierCount]time.Duration
	// oldest[i] lies on a bound of tier i+1 and is not before oldest[i+1], so a coarse slot is
	// either wholly available at the finer resolution or not at all.
	oldest [tierCount]int64
	tiers  int // How many tiers may be used.
	now    int64
}

func newGrid(c calendar, keep [tierCount]time.Duration, extra time.Duration, cuts [tierCount]int64, now time.Time) Grid {
	g := Grid{calendar: c, keep: keep, tiers: tierCount, now: now.Unix()}
	for tier := DayTier; tier >= FinestTier; tier-- {
		coarser := min(tier+1, DayTier)
		oldest := g.SlotAfter(coarser, max(now.Add(-extra).Add(-keep[tier]).Unix(), 0)).Start
		if tier == DayTier && cuts[tier] > g.now { // The clock has been set back to before all that is kept.
			oldest = g.SlotAfter(coarser, g.now).Start
		} else {
			oldest = max(oldest, g.SlotAfter(coarser, cuts[tier]-1).End)
		}
		g.oldest[tier] = max(oldest, g.oldest[coarser])
	}
	return g
}

// Detailed returns the grid without the day tier, which keeps neither versions nor hosts.
func (g Grid) Detailed() Grid {
	g.tiers = DayTier
	return g
}

// Since returns the grid without the slots that begin before t.
func (g Grid) Since(t time.Time) Grid { return g.Cut(DayTier, t) }

// Cut returns the grid without the slots of a tier, and of the finer ones, that begin before t.
func (g Grid) Cut(coarsest int, t time.Time) Grid {
	for tier := coarsest; tier >= FinestTier; tier-- {
		coarser := min(tier+1, DayTier)
		g.oldest[tier] = max(g.oldest[tier], g.oldest[coarser], g.SlotAfter(coarser, t.Unix()-1).End)
	}
	return g
}

// Location returns the time zone in which days are cut.
func (g Grid) Location() *time.Location { return g.calendar.zone }

// Tiers lists the tiers, finest first.
func (g Grid) Tiers() []Tier {
	tiers := make([]Tier, g.tiers)
	for i := range tiers {
		tiers[i] = Tier{Name: tierNames[i], Step: time.Duration(tierSeconds[i]) * time.Second, Keep: g.keep[i], Oldest: unixTime(g.oldest[i])}
	}
	return tiers
}

// Resolution returns the step of the finest tier that keeps the time just after t.
func (g Grid) Resolution(t time.Time) time.Duration {
	return time.Duration(tierSeconds[g.finestAfter(t.Unix())]) * time.Second
}

// Floor returns the last slot bound that is not after t, in the finest tier that keeps t.
func (g Grid) Floor(t time.Time) time.Time {
	return unixTime(g.SlotAfter(g.finestAfter(t.Unix()), t.Unix()).Start)
}

// Ceil returns the first slot bound that is not before t, in the finest tier that keeps t.
func (g Grid) Ceil(t time.Time) time.Time {
	before := ceilSecond(t) - 1
	return unixTime(g.SlotAfter(g.finestAfter(before), before).End)
}

// Day returns the day that holds the time just after t.
func (g Grid) Day(t time.Time) Range { return g.calendar.dayAfter(t.Unix()).asRange() }

// Snap widens a range to slot bounds, and cuts off what lies before every tier.
func (g Grid) Snap(r Range) Range {
	if oldest := unixTime(g.oldest[g.tiers-1]); r.From.Before(oldest) {
		r.From = oldest
	}
	from := g.Floor(r.From)
	if !r.To.After(r.From) {
		return Range{from, from}
	}
	return Range{from, g.Ceil(r.To)}
}

// Cover appends, oldest first, the fewest slots that make up a range whose ends are slot bounds.
// It leaves out what can hold no data: the future, and the time before every tier.
func (g Grid) Cover(slots []Slot, r Range) []Slot {
	at, end := max(r.From.Unix(), g.oldest[g.tiers-1]), r.To.Unix()
	for at < end && at <= g.now+tierSeconds[FinestTier] {
		finest := g.finestAfter(at)
		slot := g.SlotAfter(finest, at)
		for tier := finest + 1; tier < g.tiers; tier++ {
			coarser := g.SlotAfter(tier, at)
			if coarser.Start != at || coarser.End > end {
				break
			}
			slot = coarser
		}
		slots = append(slots, slot)
		at = slot.End
	}
	return slots
}

func (g Grid) finestAfter(t int64) int {
	tier := FinestTier
	for tier < g.tiers-1 && t < g.oldest[tier] {
		tier++
	}
	return tier
}

// SlotAfter returns the slot of a tier that holds the second following t, in Unix seconds.
func (g Grid) SlotAfter(tier int, t int64) Slot {
	if tier == DayTier {
		day := g.calendar.dayAfter(t)
		return Slot{tier, day.start, day.end}
	}
	start := floorTo(t, tierSeconds[tier])
	return Slot{tier, start, start + tierSeconds[tier]}
}
