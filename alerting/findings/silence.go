package findings

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/timetrack/timetrack/collector/query"
	"github.com/timetrack/timetrack/tracker/timing"
)

const (
	// SilenceNeeds is how many requests must be expected before the lack of any means something.
	SilenceNeeds = 30
	// silentEvening is how long a service must have been silent when the day ends.
	silentEvening = 3 * time.Hour
	// silentDays is how long a silent service is mentioned, before it is taken to be retired.
	silentDays = 3
)

// Traffic returns the requests and page views of one service in a period, or of each when that is empty.
func (r Reader) Traffic(ctx context.Context, service string, period query.Range) (map[string]float64, error) {
	totals, err := r.Totals(ctx, query.Select{
		Scope: r.Scope(service, period), Kinds: []timing.Kind{timing.Route, timing.Page}, NoHistograms: true,
		Match:  func(id query.ID) bool { return id.By == "" && Waited(SubjectOf(id)) },
		Rename: func(id query.ID) query.ID { return query.ID{Service: id.Service} },
	})
	traffic := map[string]float64{}
	for _, row := range totals.Rows {
		traffic[row.Service] += float64(row.Count)
	}
	return traffic, err
}

// addSilences finds the services that had no traffic at the end of the day, though they always do then.
func (r Reader) addSilences(ctx context.Context, h *history, found []*Finding) ([]*Finding, error) {
	today := h.days[h.today()]
	evening := query.Range{From: today.To.Add(-min(silentEvening, today.Duration())), To: today.To}
	listened, err := r.Listened(ctx, evening)
	if err != nil || len(h.days) <= 2 {
		return found, err
	}
	senders, err := r.Senders(ctx)
	if err != nil {
		return nil, err
	}
	// Most services show in the last minutes that they are not silent, and then no evening is read.
	latest, err := r.Traffic(ctx, "", query.Range{From: evening.To.Add(-min(15*time.Minute, evening.Duration())), To: evening.To})
	if err == nil && len(latest) == 0 {
		latest, err = r.Traffic(ctx, "", evening)
	}
	// The collector's own downtime is no service's silence, unless others' timings reached it all the same.
	deaf := listened < evening.Duration()/2 && len(latest) == 0
	if err != nil || deaf && !slices.ContainsFunc(h.tracks, func(t *track) bool { return t.samples[h.today()].Errors.Count > 0 }) {
		return found, err
	}
	for _, service := range h.services() {
		daily := h.traffic(service)
		since, usual := silentSince(daily, h.weekend)
		if since > silentDays || since == 0 && latest[service] > 0 {
			continue
		}
		evenings := map[int]float64{} // By days back.
		for _, back := range []int{0, 1, 2, 3, 4, 7, 14} {
			traffic, err := r.Traffic(ctx, service, Earlier(evening, back, r.Location))
			if err != nil {
				return nil, err
			}
			if !deaf {
				evenings[back] = traffic[service]
			}
		}
		what := "all day"
		if lastSender := r.LastSender(senders, service); since == 0 && (lastSender == nil || !lastSender.Goodbye) {
			since, usual = silentEveningSince(evenings, daily)
			what = "in the last " + Span(evening.Duration()) + " of the day"
		}
		if since == 0 {
			continue
		}
		f := r.NewFinding(Silent, Subject{Service: service}, service)
		f.Headline = service + " has gone silent"
		f.Details = []string{fmt.Sprintf("No request was reported %s, where about %s are usual.", what, Count(usual))}
		wasSilent, _ := silentEveningSince(map[int]float64{0: evenings[1], 1: evenings[2], 2: evenings[3]}, daily[:len(daily)-1])
		f.StillOpen = since > 1 || wasSilent > 0
		found = append(found, f)
	}
	return found, nil
}

// silentSince returns for how many days a service has been silent, if it had traffic on every like day before.
func silentSince(daily []float64, weekend []bool) (days int, usual float64) {
	today := len(daily) - 1
	first := slices.IndexFunc(daily, func(n float64) bool { return n > 0 })
	last := today
	for last >= 0 && daily[last] == 0 {
		last--
	}
	if last == today || first < 0 || last-first < 2 {
		return 0, 0
	}
	like := 0.0
	for day := max(first, last-lastingDays); day <= last; day++ {
		if weekend[day] == weekend[today] {
			if daily[day] == 0 {
				return 0, 0
			}
			usual, like = usual+daily[day], like+1
		}
	}
	if like == 0 {
		return 0, 0
	}
	for day := last + 1; day <= today; day++ {
		if weekend[day] == weekend[today] || daily[max(day-7, 0)] > 0 { // A weekend off is not part of the silence.
			days++
		}
	}
	return days, usual / like
}

// silentEveningSince returns 1 if a service is silent this evening and was busy on every earlier one that it had traffic on that day.
func silentEveningSince(evenings map[int]float64, daily []float64) (days int, usual float64) {
	today := len(daily) - 1
	if evenings[0] > 0 || daily[today] == 0 {
		return 0, 0
	}
	seen := 0.0
	for back, traffic := range evenings {
		if back == 0 || back > today || daily[today-back] == 0 {
			continue
		}
		if traffic < SilenceNeeds {
			return 0, 0
		}
		usual, seen = usual+traffic, seen+1
	}
	if seen == 0 {
		return 0, 0
	}
	return 1, usual / seen
}

func (h *history) services() (services []string) {
	for _, t := range h.tracks {
		services = append(services, t.Service)
	}
	return slices.Compact(services)
}

// traffic returns a service's requests and page views, day by day.
func (h *history) traffic(service string) []float64 {
	daily := make([]float64, len(h.days))
	for _, t := range h.tracks {
		if t.Service == service && t.Kind != timing.Backend {
			for day, s := range t.samples {
				daily[day] += s.Errors.Count
			}
		}
	}
	return daily
}
