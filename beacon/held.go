package beacon

import (
	"strings"
	"time"
)

// The script sends each metric of a view once, so that any instance of the handler can count any report. Only INP and
// CLS are sent again, marked as revisions, and a histogram cannot take a value back. So an instance holds those two
// until the view ends or the hold is over, and counts a revision only in place of a first value that it holds itself.

const maxHeldViews = 50_000

type heldViews struct {
	hold  time.Duration
	views map[viewID]*heldView
}

type heldView struct {
	visit visit
	until time.Time
	// present have a value. owned are those whose first value came here.
	present, owned metricSet
	inp, cls       heldValue
}

type heldValue struct {
	value    time.Duration
	element  string
	sequence uint32
}

func (v *heldView) valueOf(m metric) *heldValue {
	if m == inp {
		return &v.inp
	}
	return &v.cls
}

// take removes from a report the values that may yet change, and counts those of a view that has ended.
func (h *heldViews) take(recorder *recorder, visit *visit, r *report, ended bool, now time.Time) {
	changing := r.present & revisable
	if changing == 0 && !r.final {
		return
	}
	view := h.views[r.view]
	if view == nil {
		if ended && r.revised == 0 {
			return
		}
		if len(h.views) >= maxHeldViews {
			r.present &^= r.revised
			for range r.revised.all {
				r.losses = append(r.losses, lostLate)
			}
			return
		}
		view = &heldView{visit: visit.clone()}
		h.views[r.view] = view
	}
	for m := range changing.all {
		if held := view.valueOf(m); !view.present.has(m) || r.sequence > held.sequence {
			*held = heldValue{r.values[m], strings.Clone(r.elements[m]), r.sequence}
		}
	}
	view.present |= changing
	view.owned |= changing &^ r.revised
	view.until = now.Add(h.hold)
	r.present &^= changing
	if ended && view.owned == view.present {
		view.count(recorder)
		delete(h.views, r.view)
	}
}

// release counts the views whose hold is over, or all of them.
func (h *heldViews) release(recorder *recorder, now time.Time, all bool) {
	for id, view := range h.views {
		if all || !now.Before(view.until) {
			view.count(recorder)
			delete(h.views, id)
		}
	}
}

func (v *heldView) count(recorder *recorder) {
	page := recorder.page(&v.visit)
	if page == nil {
		recorder.lose(site{}, refusedServices.reason, 1)
		return
	}
	settled := report{present: v.owned}
	for m := range v.owned.all {
		settled.values[m], settled.elements[m] = v.valueOf(m).value, v.valueOf(m).element
	}
	for range (v.present &^ v.owned).all {
		settled.losses = append(settled.losses, lostLate)
	}
	page.add(&v.visit, &settled)
}
