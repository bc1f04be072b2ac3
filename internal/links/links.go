// Package links builds the addresses of the built-in pages, for the pages themselves and for mail and alerts.
//
// Every page sits directly under the base address and takes names in its query, so that
// relative links work under any sub-path and no name can alter a path.
package links

import (
	"net/url"
	"strings"
	"time"
)

// A View is what a link keeps from page to page. The zero value gives relative links with every default.
type View struct {
	Base        string // The collector's public address. Empty gives relative links.
	Service     string
	Environment string
	Version     string
	From, To    time.Time // A fixed range, which takes precedence over Since.
	Since       string    // A range that ends now, such as "6h".
}

// In returns the same view of another service.
func (v View) In(service string) View {
	if service != v.Service {
		v.Service, v.Version = service, ""
	}
	return v
}

// Overview is the first page.
func (v View) Overview() string { return v.Address("") }

// Route is the page of one entry point.
func (v View) Route(route string) string { return v.Address("route", "route", route) }

// Backend is the page of one backend, or of one of its operations if that is not empty.
func (v View) Backend(backend, operation string) string {
	return v.Address("backend", "backend", backend, "operation", operation)
}

// Function is the page of one timed function.
func (v View) Function(name string) string { return v.Address("function", "function", name) }

// Page shows what browsers measured on one web page.
func (v View) Page(page string) string { return v.Address("page", "page", page) }

// ComparePeriods compares the view's range with an earlier one, for one route or, if that is empty, for all.
func (v View) ComparePeriods(route string, baseFrom, baseTo time.Time) string {
	return v.Address("compare", "route", route, "base_from", stamp(baseFrom), "base_to", stamp(baseTo))
}

// CompareVersions compares a candidate with the version before it, which is found when base is empty.
func (v View) CompareVersions(route, base, candidate string) string {
	v.Version = ""
	return v.Address("compare", "route", route, "base", base, "candidate", candidate)
}

// Digest is the daily report about a date, given as 2006-01-02.
func (v View) Digest(date string) string { return v.DigestOver("", date) }

// DigestOver is the report about the "week" or "month" that holds a date. An empty length means the day.
func (v View) DigestOver(length, date string) string {
	return View{Base: v.Base, Service: v.Service, Environment: v.Environment}.Address("digest", "date", date, "period", length)
}

// Alerts lists the live alerts, which can be muted there.
func (v View) Alerts() string { return v.Address("alerts") }

// Address is any page, with further parameters as name and value pairs. Empty values are left out.
func (v View) Address(page string, pairs ...string) string {
	query := url.Values{}
	set := func(name, value string) {
		if value != "" {
			query.Set(name, value)
		}
	}
	set("service", v.Service)
	set("environment", v.Environment)
	set("version", v.Version)
	if v.From.IsZero() {
		set("since", v.Since)
	} else {
		set("from", stamp(v.From))
		set("to", stamp(v.To))
	}
	for i := 0; i+1 < len(pairs); i += 2 {
		set(pairs[i], pairs[i+1])
	}
	address := "./" + page
	if v.Base != "" {
		address = strings.TrimRight(v.Base, "/") + "/" + page
	}
	if len(query) == 0 {
		return address
	}
	return address + "?" + query.Encode()
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
