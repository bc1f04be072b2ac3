package dashboards

import (
	"cmp"
	"slices"
	"time"

	"github.com/timetrack/timetrack/alerting/change"
	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/internal/chart"
)

const (
	defaultWarmUp = 2 * time.Minute
	// shortestOverlap keeps the last moments of a draining version from standing for it.
	shortestOverlap = time.Minute
)

// compareVersions sets a candidate against the version before it. Each is followed for at most the length of the
// scope's range, from the end of its warm-up.
func (c *comparison) compareVersions(r *request) error {
	warmUp, err := r.duration("warmup", defaultWarmUp)
	if err != nil {
		return err
	}
	base, candidate, found, err := c.findDeploys(r)
	if err != nil || !found {
		return err
	}
	warming, err := c.judgeDeploys(r, base, candidate, warmUp)
	if err != nil || warming == "" {
		return err
	}
	// Someone who looks just after a deploy still wants figures, but they give no verdict.
	if warmUp > 0 {
		_, err = c.judgeDeploys(r, base, candidate, 0)
	}
	c.Verdict, c.Reason = change.Undecided, warming+" has not run past its warm-up of "+chart.Seconds.Format(warmUp.Seconds())+"."
	if len(c.Routes) > 0 {
		c.Reason += " The figures include it."
	}
	return err
}

// judgeDeploys returns the version that did not run past its warm-up, if either, and then gives no verdict.
func (c *comparison) judgeDeploys(r *request, base, candidate query.Deploy, warmUp time.Duration) (warming string, err error) {
	// Bounds go to whole slots here, as a query would widen them back into the warm-up.
	grid, length := r.query.Grid(query.Select{ByVersion: true}), r.scope.To.Sub(r.scope.From)
	warm := func(d query.Deploy) time.Time {
		if warmUp == 0 {
			return d.At
		}
		return grid.Ceil(d.At.Add(warmUp))
	}
	after := query.Range{From: warm(candidate), To: earliest(candidate.Until, warm(candidate).Add(length))}
	if after.Duration() <= 0 {
		return candidate.Version, nil
	}
	skipping := "."
	if warmUp > 0 {
		skipping = ", leaving out a warm-up of " + chart.Seconds.Format(warmUp.Seconds()) + "."
	}

	both := query.Range{From: latest(warm(base), after.From), To: earliest(base.Until, candidate.Until)}
	if both.To = earliest(both.To, both.From.Add(length)); both.Duration() >= shortestOverlap {
		c.Basis = "Both versions ran at once, and are compared over that time" + skipping
		if err := c.judge(r, both, both); err != nil || c.Verdict != change.Undecided {
			return "", err
		}
		// Other times help only if the overlap was short, or the base had all but stopped. A quiet canary just needs longer.
		if after.Duration() < 2*both.Duration() && 4*c.Before.Count >= c.After.Count {
			return "", nil
		}
	}
	before := query.Range{To: base.Until}
	if warm(base).Before(candidate.At) {
		before.To = earliest(base.Until, candidate.At)
	}
	if before.From = latest(warm(base), before.To.Add(-length)); before.Duration() <= 0 {
		return base.Version, nil
	}
	c.Basis = "The last of " + base.Version + " is compared with the first of " + candidate.Version + skipping
	return "", c.judge(r, before, after)
}

// findDeploys picks the latest deploy that fits the address, and the deploy of its base that is nearest before it.
// When either is missing, the reason says so.
func (c *comparison) findDeploys(r *request) (base, candidate query.Deploy, found bool, err error) {
	if r.scope.Environment == query.AllEnvironments {
		return base, candidate, false, badRequest("versions are compared within one environment")
	}
	deploys, err := r.query.Versions(r.ctx, query.Scope{Service: c.Service, Environment: r.scope.Environment, From: time.Unix(0, 0), To: r.scope.To})
	if err != nil {
		return base, candidate, false, err
	}
	c.Before.Version, c.After.Version = r.param("base"), r.param("candidate")
	for i, deploy := range deploys {
		deploys[i].Until = earliest(deploy.Until, r.scope.To)
		if deploy.Version == c.After.Version || c.After.Version == "" && deploy.Previous != "" {
			candidate = deploys[i]
		}
	}
	c.Service = cmp.Or(c.Service, candidate.Service)
	deploys = slices.DeleteFunc(deploys, func(d query.Deploy) bool { return d.Service != c.Service })
	for _, deploy := range deploys {
		c.versions = append(c.versions, deploy.Version)
	}
	c.versions = newestVersions(c.versions)
	if candidate.Version == "" {
		switch {
		case c.Service != "" && len(deploys) == 0:
			c.Reason = "No version of " + c.Service + " has reported in this environment. Check both names, and TIMETRACK_VERSION."
		case c.After.Version != "":
			c.Reason = "Version " + c.After.Version + " has not reported."
		default:
			c.Reason = "No version has replaced another."
		}
		return base, candidate, false, nil
	}
	c.Before.Version, c.After.Version = cmp.Or(c.Before.Version, candidate.Previous), candidate.Version
	for _, deploy := range deploys {
		if deploy.Version == c.Before.Version && (base.Version == "" || deploy.At.Before(candidate.At)) {
			base = deploy
		}
	}
	switch {
	case c.Before.Version == "":
		c.Reason = "No version is known before " + candidate.Version + "."
	case c.Before.Version == c.After.Version:
		c.Reason = "The base and the candidate are the same version."
	case base.Version == "":
		c.Reason = "Version " + c.Before.Version + " has not reported."
	}
	return base, candidate, c.Reason == "", nil
}
