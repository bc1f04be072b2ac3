// FCP, LCP, INP and CLS, as web.dev defines them.

import { drain, observe } from "./guard.js";
import { activation, sinceActivation } from "./load.js";
import { previous, report, revise, sendSoon, view } from "./view.js";

/** @typedef {import("./view.js").View} View */
/** @typedef {{ value: number, element?: string }} Blamed A value, and the element behind it. */

/**
 * @typedef {object} Vitals
 * @property {Blamed} cls The worst burst of layout shifts.
 * @property {Blamed & { first: number, last: number, largest: number }} [burst] The latest.
 * @property {(Blamed & { id: number })[]} slowest The slowest interactions, slowest first.
 * @property {number} [earlier] How many interactions the document had before this view.
 */

/** @type {WeakMap<View, Vitals>} */
const vitalsByView = new WeakMap();

/** @param {View} target */
function vitalsOf(target) {
  const vitals = vitalsByView.get(target) ?? { cls: { value: 0 }, slowest: [] };
  vitalsByView.set(target, vitals);
  return vitals;
}

/** @type {View} */
let loadView;
let firstHidden = Infinity;
let hasShifts = false;
/** @type {Blamed | undefined} */
let lcp;

/**
 * Names an element without its text, which may be personal.
 * @param {Node | null | undefined} node
 */
function describe(node) {
  const element = node instanceof Element ? node : node?.parentElement;
  if (!element) return;
  const id = element.getAttribute("id");
  const className = element.classList[0];
  return (
    element.closest("[data-timetrack]")?.getAttribute("data-timetrack") ||
    element.localName + (id ? "#" + id : className ? "." + className : "")
  );
}

/**
 * Entries arrive late, so one may belong to the view before a route change.
 * @param {PerformanceEntry} entry
 */
const vitalsAt = (entry) => vitalsOf(previous && entry.startTime <= view.start ? previous : view);

/** @param {LayoutShift} entry */
function addShift(entry) {
  if (entry.hadRecentInput) return;
  const vitals = vitalsAt(entry);
  const at = entry.startTime;
  let burst = vitals.burst;
  if (!burst || at - burst.last >= 1000 || at - burst.first >= 5000) {
    burst = vitals.burst = { value: 0, first: at, last: at, largest: 0 };
  }
  burst.last = at;
  burst.value += entry.value;
  if (entry.value > burst.largest) {
    burst.largest = entry.value;
    burst.element = describe(entry.sources[0]?.node);
  }
  if (burst.value > vitals.cls.value) vitals.cls = burst;
}

/** @param {PerformanceEventTiming} entry */
function addEvent(entry) {
  const id = entry.interactionId;
  if (!id) return;
  // All events of one interaction stay in one view, though its pointerdown comes before a route change and its click causes it.
  const began = previous && vitalsOf(previous);
  const { slowest } = began?.slowest.some((known) => known.id === id) ? began : vitalsAt(entry);
  let interaction = slowest.find((known) => known.id === id);
  if (!interaction) slowest.push((interaction = { id, value: 0 }));
  interaction.value = Math.max(interaction.value, entry.duration);
  interaction.element ||= describe(entry.target);
  slowest.sort((a, b) => b.value - a.value).splice(10);
}

export function watchVitals() {
  loadView = view;
  // The present state would hide that a tab was opened in the background and shown later.
  const hidden = performance.getEntriesByType("visibility-state").find((e) => e.name === "hidden" && e.startTime >= activation());
  firstHidden = hidden?.startTime ?? (document.hidden ? 0 : Infinity);

  observe("paint", (entry) => {
    if (entry.name !== "first-contentful-paint" || entry.startTime >= firstHidden) return;
    report(loadView, "fcp", sinceActivation(entry.startTime));
    if ("load" in loadView.reported) sendSoon(1000);
  });
  observe("largest-contentful-paint", (/** @type {LargestContentfulPaint} */ entry) => {
    // Firefox gives a time of zero to what it painted while hidden.
    if (!entry.startTime || entry.startTime >= firstHidden) return;
    lcp = { value: sinceActivation(entry.startTime), element: describe(entry.element) };
  });
  hasShifts = observe("layout-shift", addShift);
  observe("event", addEvent);
  observe("first-input", addEvent);
}

/** @param {number} time */
export const noteHidden = (time) => (firstHidden = Math.min(firstHidden, time));

/** Queues LCP, which is settled once the user has acted, or the page has been hidden or has long kept still. */
export function reportLCP() {
  drain();
  if (lcp) report(loadView, "lcp", lcp.value, lcp.element);
}

/** Starts to count interactions for a view that is not the document's first. */
export function countInteractionsFromNow() {
  vitalsOf(view).earlier = performance.interactionCount;
}

/**
 * Queues INP and CLS as they stand.
 * @param {View} target
 */
export function reportVitals(target) {
  const { cls, slowest, earlier } = vitalsOf(target);
  // A page that nobody saw has not earned a perfect score.
  if (hasShifts && (target !== loadView || "fcp" in target.reported)) revise(target, "cls", cls.value * 1000, cls.element);

  const count = performance.interactionCount - (earlier ?? 0);
  // One outlier in every 50 interactions is left out.
  const inp = slowest[Math.min(Math.floor(count / 50) || 0, slowest.length - 1)];
  if (inp) revise(target, "inp", inp.value, inp.element);
  // Browsers time a document's first interaction however quick it is. Later views must not count only when slow.
  else if (earlier !== undefined && count > 0) revise(target, "inp", 8, "");
}
