package findings

import (
	"math"
	"slices"

	"github.com/timetrack/timetrack/alerting/change"
)

// A curve is one measure of one series, day by day. A day's level is modelled as the series' own, plus
// an effect of the weekend, plus noise from day to day, plus the chance of which requests were made.
type curve struct {
	measure change.Measure
	levels  []change.Level // Count is zero on days without one.
	// chance is the variance of each day's level that more requests would remove.
	chance  []float64
	weekend []bool
	model   model

	spread, spreadFreedom float64 // The variance of one request, and how well it is known.
}

func (h *history) curve(t *track, measure int, m model) *curve {
	c := &curve{measure: change.Measures[measure], weekend: h.weekend, model: m, levels: make([]change.Level, len(t.samples))}
	var spreads []float64
	for day := range t.samples {
		level := t.samples[day].levels[measure]
		c.levels[day] = level
		if level.Count > 1 {
			spreads = append(spreads, level.Spread)
			c.spread += level.Spread * (level.Count - 1)
			c.spreadFreedom += level.Count - 1
		}
	}
	switch {
	case len(spreads) == 0:
		c.spread, c.spreadFreedom = 1, 4
	case c.measure == change.Typical:
		c.spread /= c.spreadFreedom
	default: // One stalled request can multiply a day's.
		slices.Sort(spreads)
		c.spread = spreads[len(spreads)/2]
	}
	c.chance = make([]float64, len(c.levels))
	for day, level := range c.levels {
		if c.chance[day] = c.spread / level.Count; level.Count >= change.Mean.MinCount() {
			c.chance[day] = max(c.spread, level.Spread) / level.Count
		}
	}
	return c
}

// A pool is the weighted mean of some days.
type pool struct {
	weight, log, weekend float64 // weekend is the share of the weight that lies on weekends.
	days, requests       float64
}

// add takes in a day. Until mean is called, log and weekend are sums.
func (p *pool) add(c *curve, day int, noise float64) {
	weight := 1 / (noise + c.chance[day])
	p.weight, p.log = p.weight+weight, p.log+weight*c.levels[day].Log
	p.days, p.requests = p.days+1, p.requests+c.levels[day].Count
	if c.weekend[day] {
		p.weekend += weight
	}
}

func (p pool) mean() pool {
	if p.days > 0 {
		p.log, p.weekend = p.log/p.weight, p.weekend/p.weight
	}
	return p
}

func (c *curve) pool(days []int, noise float64) (p pool) {
	for _, day := range days {
		p.add(c, day, noise)
	}
	return p.mean()
}

// split pools weekends and other days apart.
func (c *curve) split(days []int, noise float64) (weekends, others pool) {
	for _, day := range days {
		if c.weekend[day] {
			weekends.add(c, day, noise)
		} else {
			others.add(c, day, noise)
		}
	}
	return weekends.mean(), others.mean()
}

// scatter describes how some days vary about the means of their weekends and other days.
func (c *curve) scatter(days []int) scatter {
	weekends, others := c.split(days, c.model.noise)
	s := scatter{freedom: max(weekends.days-1, 0) + max(others.days-1, 0)}
	if s.freedom == 0 {
		return s
	}
	for _, day := range days {
		residual := c.levels[day].Log - others.log
		if c.weekend[day] {
			residual = c.levels[day].Log - weekends.log
		}
		s.variance += residual * residual / (c.model.noise + c.chance[day])
	}
	usual := float64(len(days)) / (weekends.weight + others.weight)
	s.variance *= usual / s.freedom
	s.chance = usual - c.model.noise
	return s
}

// withoutOutliers drops up to one day in seven that lies far from the others, by the fleet's noise and by
// their own. An incident too small for a finding would otherwise blunt the test for weeks.
func (c *curve) withoutOutliers(days []int) []int {
	for range (len(days) + 2) / 7 {
		weekends, others := c.split(days, c.model.noise)
		worst, worstSquare := 0, 0.0
		for i, day := range days {
			like := others
			if c.weekend[day] {
				like = weekends
			}
			// A day pulls its own mean towards itself, which leaves its residual less variance.
			if square := squared(c.levels[day].Log-like.log) / (c.model.noise + c.chance[day] - 1/like.weight); like.days > 1 && square > worstSquare {
				worst, worstSquare = i, square
			}
		}
		const far = 3.3 * 3.3
		if worstSquare < far {
			break
		}
		rest := slices.Delete(slices.Clone(days), worst, worst+1)
		if own := c.scatter(rest); own.freedom == 0 || own.exceeds(c.model.noise) && worstSquare < far*own.ratio(c.model.noise) {
			break
		}
		days = rest
	}
	return days
}

// A baseline is what some days lead one to expect.
type baseline struct {
	*curve
	all                    pool
	noise, noiseFreedom    float64
	effect, effectVariance float64 // Of the weekend.
}

// baseline weighs what some days show against what the fleet suggests, as a few days say little about their own noise.
func (c *curve) baseline(days []int) baseline {
	b := baseline{curve: c, effect: c.model.weekendEffect, effectVariance: c.model.weekendVariance}
	days = c.withoutOutliers(days)
	b.noise, b.noiseFreedom = c.model.noiseOf(c.scatter(days))
	b.all = c.pool(days, b.noise)
	if weekends, others := c.split(days, b.noise); weekends.days > 0 && others.days > 0 {
		trust := b.effectVariance / (b.effectVariance + 1/weekends.weight + 1/others.weight)
		b.effect += trust * (weekends.log - others.log - b.effect)
		b.effectVariance *= 1 - trust
	}
	return b
}

// A gap is how far some days lie from a baseline, on the log scale.
type gap struct {
	expected, shift, standardError, freedom, requests float64
}

func (g gap) score() float64 { return change.Score(g.shift/g.standardError, g.freedom) }

func (b *baseline) gap(days ...int) gap {
	recent := b.pool(days, b.noise)
	moreWeekend := recent.weekend - b.all.weekend
	g := gap{expected: b.all.log + moreWeekend*b.effect, requests: recent.requests}
	g.shift = recent.log - g.expected
	variance := 1/recent.weight + 1/b.all.weight + moreWeekend*moreWeekend*b.effectVariance
	g.standardError = math.Sqrt(variance)
	// Satterthwaite's rule: each source of variance counts by its share.
	noiseShare := min(b.noise*(1/recent.days+1/b.all.days)/variance, 1)
	g.freedom = 1 / (noiseShare*noiseShare/b.noiseFreedom + (1-noiseShare)*(1-noiseShare)/b.spreadFreedom)
	return g
}

// visible returns the smallest shift that would most likely reach a normal score.
func (g gap) visible(score float64) float64 {
	stretched := score * (8*g.freedom + 3) / (8*g.freedom + 1) // The inverse of change.Score.
	return (math.Sqrt(g.freedom*math.Expm1(stretched*stretched/g.freedom)) + change.Power) * g.standardError
}

// drifts reports whether a straight line fits some days better than any single step does.
func (b *baseline) drifts(days []int) bool {
	if len(days) < 10 {
		return false
	}
	// Either is a regression on one variable, and the better fit has the stronger correlation.
	strength := func(x func(day int) float64) float64 {
		var w, sx, sy, sxx, sxy float64
		for _, day := range days {
			weight, y := 1/(b.noise+b.chance[day]), b.levels[day].Log
			if b.weekend[day] {
				y -= b.effect
			}
			w, sx, sy = w+weight, sx+weight*x(day), sy+weight*y
			sxx, sxy = sxx+weight*x(day)*x(day), sxy+weight*x(day)*y
		}
		return squared(sxy-sx*sy/w) / (sxx - sx*sx/w)
	}
	line := strength(func(day int) float64 { return float64(day) })
	return !slices.ContainsFunc(days[1:], func(step int) bool {
		return strength(func(day int) float64 { return float64(min(max(day-step+1, 0), 1)) }) >= line
	})
}
