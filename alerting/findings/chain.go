package findings

import (
	"slices"
	"strings"
	"unicode"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/tracker/timing"
)

// chains follow a shift from a page or a caller to the service behind it.
type chains struct {
	routes []server
	pages  map[link]*Shift // The shift that leads each page: its load, which alone has phases to blame, or else its worst.
	known  map[link]*Shift
}

// A server is a changed route, ready to be compared with many callers' names for it.
type server struct {
	*Shift
	service  string // Simplified.
	segments []string
	isPath   bool
}

// A link is what a service's shifts of one family wait for: a backend's operation, or with no backend, a page.
type link struct {
	family                 Kind
	service, backend, name string
}

// newChains takes explained shifts, the costliest first.
func newChains(shifts []*Shift) *chains {
	c := &chains{pages: map[link]*Shift{}, known: map[link]*Shift{}}
	for _, s := range shifts {
		switch s.Subject.Kind {
		case timing.Route:
			c.routes = append(c.routes, server{s, simplified(s.Service), strings.Split(s.Name, "/"), strings.Contains(strings.TrimRight(s.Name, "/"), "/")})
		case timing.Page:
			if c.pages[pageOf(s)] == nil || s.Detail == pagemetric.Load {
				c.pages[pageOf(s)] = s
			}
		}
	}
	return c
}

func pageOf(s *Shift) link { return link{family: s.family(), service: s.Service, name: s.Name} }

// root returns the shift whose own cause ends the chain, and how far down it lies. A page's metrics share one.
func (c *chains) root(s *Shift) (root *Shift, depth int) {
	if lead := c.pages[pageOf(s)]; s.Subject.Kind == timing.Page && lead != s {
		root, depth = c.root(lead)
		return root, depth + 1
	}
	chain := []*Shift{s}
	for {
		next := c.behind(chain[len(chain)-1])
		if next == nil {
			return chain[len(chain)-1], len(chain) - 1
		}
		if slices.Contains(chain, next) { // Services that call each other: no end is the deepest.
			return s, 0
		}
		chain = append(chain, next)
	}
}

// behind returns the changed route that serves what s is blamed on, if there is one.
func (c *chains) behind(s *Shift) *Shift {
	l := link{s.family(), s.Service, s.cause.backend, s.cause.name}
	if s.Subject.Kind == timing.Page && s.cause.name == serverPhase {
		l = pageOf(s)
	} else if s.cause.service != "" {
		return nil
	}
	if _, ok := c.known[l]; !ok {
		c.known[l] = c.serving(l)
	}
	return c.known[l]
}

func (c *chains) serving(l link) (best *Shift) {
	// A backend's name may be a host: "IndexServer" and "index-server.prod.svc:8080" both stand for index_server.
	whole, segments := simplified(l.backend), strings.Split(l.name, "/")
	host := whole
	if end := strings.IndexAny(l.backend, ".:"); end > 0 {
		host = simplified(l.backend[:end])
	}
	bestMatch := 0
	for _, route := range c.routes {
		match := 0
		switch {
		case route.family() != l.family:
		case l.backend == "" && route.Name == l.name:
			match = 1
		case l.backend != "" && route.Service != l.service:
			if route.service == whole || route.service == host {
				match += 2
			}
			if (match > 0 || route.isPath) && route.answers(l.name, segments) {
				match++
			}
		}
		if match > bestMatch {
			best, bestMatch = route.Shift, match
		}
	}
	return best
}

// answers compares the route with a caller's name for it, which has other names for its parameters, or only the method's.
func (s server) answers(operation string, segments []string) bool {
	rest, ends := strings.CutSuffix(s.Name, operation)
	return ends && (strings.HasSuffix(rest, "/") || strings.HasSuffix(rest, ".")) ||
		slices.EqualFunc(s.segments, segments, func(a, b string) bool {
			return a == b || strings.HasPrefix(b, "{") && strings.IndexAny(a, "{:") == 0
		})
}

// simplified keeps a name's letters and digits, in lower case.
func simplified(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
