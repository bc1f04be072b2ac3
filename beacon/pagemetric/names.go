// Package pagemetric names what the beacon measures, for the code that reads it.
//
// A series of kind [timing.Page] has the page as its Name and a metric as its Detail. With an empty By it holds every
// view; otherwise By names a breakdown and Group one part of it. Never sum series of different By.
//
// A page that a Tracker served is named exactly as its route, such as "GET /mail/{id}". Any other is named by the app,
// or by its templated path, such as "/mail/{id}".
package pagemetric

import (
	"strings"
	"time"
)

// Longest is what any longer time counts as. It bounds what one report can do to a mean.
const Longest = 2 * time.Minute

// The phases of a load, in their order. With the browser's own pauses between them, they add up to [Load].
const (
	Redirect = "redirect" // Until the browser began to fetch the final address.
	DNS      = "dns"
	Connect  = "connect" // Without TLS.
	TLS      = "tls"
	Wait     = "wait"     // From sending the request to the response's headers: network and server.
	Download = "download" // From those headers to the document's last byte.
	Render   = "render"   // From there to the end of the load event.
)

// The other metrics.
const (
	Load   = "load"   // From the click or address that began it, redirects included, to the end of the load event.
	Server = "server" // The part of Wait that the handler took until its headers.

	TTFB = "ttfb"
	FCP  = "fcp"
	LCP  = "lcp"
	INP  = "inp"
	CLS  = "cls" // Has no unit. A score of 0.1 is stored as 0.1 seconds.

	Transition = "transition" // A single-page app's route change.
	Restore    = "restore"    // A return from the back/forward cache, until its first frame.
	Abandoned  = "abandoned"  // How long users waited before they left an unfinished load or transition.

	// TimerPrefix starts the metric of a performance.measure call, as in "timer:editor-ready".
	TimerPrefix = "timer:"
)

// Phases lists the phases of a load in their order, and Vitals the five web vitals.
var (
	Phases = []string{Redirect, DNS, Connect, TLS, Wait, Download, Render}
	Vitals = []string{TTFB, FCP, LCP, INP, CLS}
)

// The breakdowns. The first four exist for load, download, render, transition, abandoned, the vitals and any of these
// metrics that has a goal. Timers have no breakdown.
const (
	ByDevice     = "device"     // "desktop", "mobile", "tablet", "tv", "bot" or Unknown.
	ByBrowser    = "browser"    // "Chrome", "Safari" and so on, or Unknown.
	ByNetwork    = "network"    // Region and carrier; see SplitNetwork.
	ByNavigation = "navigation" // "navigate", "redirected", "reload", "back-forward", "prerender", "restore" or "soft".
	ByElement    = "element"    // For LCP, INP and CLS: the element behind the value, as a short selector.
	ByRoute      = "route"      // For Server: the route that served the page, whatever the page is named.
)

// Unknown stands for a device, browser, region or carrier that could not be told.
const Unknown = "(unknown)"

const networkSeparator = " | "

// Network returns the Group of a region and carrier in the [ByNetwork] breakdown. An empty part becomes [Unknown].
func Network(region, carrier string) string {
	if region == "" {
		region = Unknown
	}
	if carrier == "" {
		carrier = Unknown
	}
	return strings.ReplaceAll(region, "|", "/") + networkSeparator + carrier
}

// SplitNetwork undoes [Network]. The overflow group, "(other)", gives that as both parts.
func SplitNetwork(group string) (region, carrier string) {
	region, carrier, found := strings.Cut(group, networkSeparator)
	if !found {
		return group, group
	}
	return region, carrier
}

// The tallies of a [timing.Resource] series, whose Stats count and time each resource.
const (
	Bytes             = "bytes"              // Over the network.
	Cached            = "cached"             // Resources that came from the browser's cache.
	Uncompressed      = "uncompressed"       // Text resources of over 1 kB that were sent without compression.
	UncompressedBytes = "uncompressed_bytes" // Their size.
	Opaque            = "opaque"             // Resources whose sizes are hidden, mostly for want of Timing-Allow-Origin.
)

// The tallies of a [timing.Fetch] series, whose Stats count and time each call as the browser saw it.
const (
	ServerCalls = "server_calls" // Calls whose response told the server's time.
	ServerNanos = "server_nanos" // The sum of those times.
)

// LossPrefix starts the name of every [timing.Loss] series that the beacon counts.
const LossPrefix = "beacon: "
