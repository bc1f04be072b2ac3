package grafana

import (
	"strings"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/tracker/metric"
)

func (s setup) realUsers() board {
	all := s.services().where(chosen("page"))
	of := func(part slice, names ...string) slice {
		return part.where(`metric=~"` + strings.Join(names, "|") + `"`)
	}
	p75 := func(part slice, name string) string { return of(part, name).quantile(0.75, metric.PageSeconds) }
	total, pages := all.total(), all.by(metric.Service, "page").total()
	goals, hosts := total.by("metric", "goal"), total.by("host")
	fetches := total.by("page", "route")

	return board{
		name: "users", title: "Real users", description: "What browsers measured: load phases, Core Web Vitals, goals, and who is slow. " +
			"Counts are of the loads that reported, and are not scaled up under data-sample.",
		variables: []variable{s.serviceVariable(metric.PageGoalViews, true), {"page", s.services().series(metric.PageGoalViews), true}},
		page:      s.pageLink("Pages in detail", "pages", metric.Environment, picked(metric.Environment)),
		rows: [][]panel{
			{
				s.stat("Page loads", count, of(total, pagemetric.Load).count(metric.PageSeconds)),
				s.stat("Mean load", seconds, of(total, pagemetric.Load).mean(metric.PageSeconds)),
				s.stat("TTFB p75", seconds, p75(total, pagemetric.TTFB), 0.8, 1.8),
				s.stat("LCP p75", seconds, p75(total, pagemetric.LCP), 2.5, 4),
				s.stat("INP p75", seconds, p75(total, pagemetric.INP), 0.2, 0.5),
				s.stat("CLS p75", score, total.quantile(0.75, metric.PageLayoutShift), 0.1, 0.25),
			},
			{
				s.stack("Mean load, by phase", seconds, line{"{{metric}}", of(all.by("metric"), pagemetric.Phases...).mean(metric.PageSeconds)}),
				s.graph("Vitals at p75", seconds, line{
					"{{metric}}",
					of(all.by("metric"), pagemetric.TTFB, pagemetric.FCP, pagemetric.LCP, pagemetric.INP).quantile(0.75, metric.PageSeconds),
				}),
				s.heatmap("Load time", of(all, pagemetric.Load).distribution(metric.PageSeconds)),
			},
			{s.table("Pages", "page", s.rowLinks("From network to render", "page"),
				column{"Loads", count, of(pages, pagemetric.Load).count(metric.PageSeconds)},
				column{"Load p75", seconds, p75(pages, pagemetric.Load)},
				column{"Download p75", seconds, p75(pages, pagemetric.Download)},
				column{"Render p75", seconds, p75(pages, pagemetric.Render)},
				column{"LCP p75", seconds, p75(pages, pagemetric.LCP)},
				column{"INP p75", seconds, p75(pages, pagemetric.INP)},
				column{"CLS p75", score, pages.quantile(0.75, metric.PageLayoutShift)})},
			{
				s.groups("Loads by region and carrier", total, pagemetric.ByNetwork),
				s.groups("Loads by device", total, pagemetric.ByDevice),
				s.groups("Loads by browser", total, pagemetric.ByBrowser),
			},
			{
				s.table("Goals", "", nil,
					column{"Over the limit", share, ratio(goals.amount(metric.PageGoalMisses), goals.amount(metric.PageGoalViews))},
					column{"Views", count, goals.amount(metric.PageGoalViews)}),
				s.table("Loads over a goal, by region and carrier", "", nil, column{"Over the limit", share, groupMisses(total)}),
			},
			{
				s.table("Static resources by host", "", nil,
					column{"Bytes", bytes, hosts.amount(metric.ResourceBytes)},
					column{"Requests", count, hosts.amount(metric.ResourceRequests)},
					column{"From cache", share, ratio(hosts.amount(metric.ResourceCacheHits), hosts.amount(metric.ResourceRequests))},
					column{"Mean", seconds, ratio(hosts.amount(metric.ResourceSeconds), hosts.amount(metric.ResourceRequests))}),
				s.table("Fetch and XHR calls", "", nil,
					column{"Calls", count, fetches.count(metric.FetchSeconds)},
					column{"p75", seconds, fetches.quantile(0.75, metric.FetchSeconds)}),
			},
		},
	}
}

func breakdown(name string) string { return `breakdown="` + name + `"` }

func (s setup) groups(title string, total slice, name string) panel {
	groups := total.where(breakdown(name)).by("group")
	return s.table(title, "", nil,
		column{"Load p75", seconds, groups.quantile(0.75, metric.GroupSeconds)},
		column{"Loads", count, groups.count(metric.GroupSeconds)})
}

func groupMisses(total slice) string {
	groups := total.where(breakdown(pagemetric.ByNetwork)).by("group", "goal")
	return ratio(groups.amount(metric.GroupGoalMisses), groups.amount(metric.GroupGoalViews))
}
