package dashboards

import (
	"cmp"
	"slices"
	"time"

	"github.com/timetrack/timetrack/dashboards/internal/ui"
	"github.com/timetrack/timetrack/tracker/timing"
)

// scopeControls says which parts of the scope can be picked on a page.
type scopeControls uint8

const (
	pickService scopeControls = 1 << iota
	pickRange
)

var sections = []struct{ page, title, icon string }{
	{overviewPage, "Overview", "M2.5 2.5h4.5v5H2.5zM9.5 2.5h4v3h-4zM2.5 10h4.5v3.5H2.5zM9.5 8h4v5.5h-4z"},
	{"routes", "Routes", "M2 5h11M10.5 2.5 13 5l-2.5 2.5M14 11H3M5.5 8.5 3 11l2.5 2.5"},
	{"backends", "Backends", "M3 4c0-2.6 10-2.6 10 0S3 6.6 3 4v8c0 2.6 10 2.6 10 0V4M3 8c0 2.6 10 2.6 10 0"},
	{"functions", "Functions", "M5 4.5 1.5 8 5 11.5M11 4.5 14.5 8 11 11.5M9 3 7 13"},
	{"pages", "Pages", "M2 3h12v10H2zM2 6h12"},
	{"compare", "Compare", "M8 2v12M2.5 13V8h3v5zM10.5 13V4h3v9z"},
	{"alerts", "Alerts", "M4 11V6.5a4 4 0 0 1 8 0V11l1 1H3zM6.8 14.3h2.4"},
	{"reports", "Reports", "M3.5 2h6l3 3v9h-9zM6 8h4M6 11h4"},
	{"health", "Health", "M1.5 8h3L6.5 3l3 10 2-5h3"},
}

const listedVersions = 100

const logOutIcon = "M6 2.5H3v11h3M7 8h7M11.5 5.5 14 8l-2.5 2.5"

// A preset is a range that ends now.
type preset struct {
	since, title string
	length       time.Duration
}

var ranges = []preset{
	{"5m", "Last 5 minutes", 5 * time.Minute},
	{"15m", "Last 15 minutes", 15 * time.Minute},
	{"1h", "Last hour", time.Hour},
	{"6h", "Last 6 hours", 6 * time.Hour},
	{"24h", "Last 24 hours", day},
	{"7d", "Last 7 days", 7 * day},
	{"30d", "Last 30 days", 30 * day},
	{"365d", "Last year", 365 * day},
}

// over links to this page with another range.
func (r *request) over(p preset) string {
	return r.at.With("since", p.since, "from", "", "to", "", "example", "")
}

// frame adds what every page has around its content: navigation, the scope's controls, and refreshing.
func (r *request) frame(p *ui.Page) {
	for _, section := range sections {
		link := ui.Link{Text: section.title, Href: r.view.Address(section.page), Current: section.page == pages[r.name].section}
		if section.page == overviewPage {
			link.Href = r.view.Overview()
		}
		entry := ui.Section{Link: link, Icon: section.icon}
		if section.page == "alerts" {
			entry.Count = len(r.openAlerts())
		}
		p.Sections = append(p.Sections, entry)
	}
	if r.loggedIn {
		p.Sections = append(p.Sections, ui.Section{Link: ui.Link{Text: "Log out", Href: "./login"}, Icon: logOutIcon})
	}
	p.Pickers = append(r.scopePickers(), p.Pickers...)
	if pages[r.name].scope&pickRange != 0 {
		p.Periods = append([]ui.Period{r.rangeMenu()}, p.Periods...)
	}
	if p.Refresh == 0 && r.view.To.IsZero() && pages[r.name].section != "reports" {
		p.Refresh = refreshFor(r.scope.To.Sub(r.scope.From))
	}
}

// refreshFor spares the collector: a long range costs more to read, and changes less.
func refreshFor(length time.Duration) time.Duration {
	switch {
	case length <= time.Hour:
		return 10 * time.Second
	case length <= day:
		return time.Minute
	}
	return 15 * time.Minute
}

func (r *request) scopePickers() []ui.Picker {
	// A page is still of use without its pickers, and has already said so if the store is failing.
	all, _ := r.everyService()
	services := ui.Picker{Label: "Service", Name: "service", Value: r.scope.Service, Any: "All", Resets: "version route base candidate"}
	environments := ui.Picker{Label: "Environment", Name: "environment", Value: r.environment(), Resets: "version base candidate"}
	versions := ui.Picker{Label: "Version", Name: "version", Value: r.scope.Version, Any: "All"}
	for _, service := range all {
		environments.Options = append(environments.Options, service.Environment)
		if r.inEnvironment(service.Environment) {
			services.Options = append(services.Options, service.Name)
			if service.Name == r.scope.Service && r.name != "compare" {
				versions.Options = append(versions.Options, service.Versions...)
			}
		}
	}
	versions.Options = newestVersions(versions.Options)
	for _, picker := range []*ui.Picker{&services, &environments, &versions} {
		if picker.Value != "" && !slices.Contains(picker.Options, picker.Value) {
			picker.Options = append(picker.Options, picker.Value)
		}
	}
	services.Options = slices.Compact(slices.Sorted(slices.Values(services.Options)))
	environments.Options = slices.Compact(slices.Sorted(slices.Values(environments.Options)))

	var pickers []ui.Picker
	if pages[r.name].scope&pickService != 0 && len(services.Options) > 0 {
		pickers = append(pickers, services)
	}
	if r.name == "health" { // It is about the collector as a whole.
		return pickers
	}
	if len(environments.Options) > 1 || r.environment() != timing.Production {
		pickers = append(pickers, environments)
	}
	if pages[r.name].scope&pickRange != 0 && (len(versions.Options) > 1 || versions.Value != "") {
		pickers = append(pickers, versions)
	}
	return pickers
}

// newestVersions gives a picker's options, from versions that are oldest first.
func newestVersions(all []string) (newest []string) {
	for _, version := range slices.Backward(all) {
		if len(newest) < listedVersions && !slices.Contains(newest, version) {
			newest = append(newest, version)
		}
	}
	return newest
}

func (r *request) rangeMenu() ui.Period {
	menu := ui.Period{Label: "Chosen range", From: r.scope.From, To: r.scope.To}
	since := ""
	if r.view.From.IsZero() {
		since = cmp.Or(r.view.Since, "1h")
		menu.Label = "Last " + since
	}
	for _, preset := range ranges {
		if preset.since == since {
			menu.Label = preset.title
		}
		menu.Presets = append(menu.Presets, ui.Link{Text: preset.title, Href: r.over(preset), Current: preset.since == since})
	}
	return menu
}

// trail leads from a detail page back to its service and its list.
func (r *request) trail(list, title string) []ui.Link {
	trail := []ui.Link{{Text: title, Href: r.view.Address(list)}}
	if r.scope.Service != "" {
		trail = slices.Insert(trail, 0, ui.Link{Text: r.scope.Service, Href: r.view.Overview()})
	}
	return trail
}
