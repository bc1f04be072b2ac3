// Route changes of single-page apps.
//
// One begins with the click or key that caused it. It ends with the last element added, or response received, before
// the page keeps quiet with none of its calls or images under way; or else at the app's "timetrack:ready" mark.

import { drain, guard, later, listen, now, observe } from "./guard.js";
import { isPageTraffic } from "./resources.js";
import { beginView, pathOf, previous, report, send, view } from "./view.js";
import { countInteractionsFromNow, reportLCP, reportVitals } from "./vitals.js";

const QUIET = 300;
const LONGEST = 60_000;
// How long after an input a route change is taken for its effect, unless the input was on a link to the new route.
const INPUT_EFFECT = 1000;

/** @type {{ at: number, link?: string } | undefined} */
let input;
/** @type {{ began: number, active: number, changes: MutationObserver, timer?: number } | undefined} */
let transition;
/**
 * The fetch and XHR calls under way.
 * @type {Set<{ at: number }>}
 */
const calls = new Set();
let path = "";

const noteActivity = () => transition && (transition.active = now());

/**
 * Returns whether an image is under way, or a call that began since a time.
 * @param {number} since
 */
export const waiting = (since) =>
  [...calls].some((call) => call.at >= since) || [...document.images].some((image) => !image.complete && image.loading !== "lazy");

/**
 * Ends the route change under way, if there is one, and with it the view before.
 * @param {number} [readyAt] When the app said that it was done.
 */
export function endTransition(readyAt) {
  if (!transition) return;
  const { began, active, changes, timer } = transition;
  transition = undefined;
  changes.disconnect();
  removeEventListener("beforeunload", endOnLeaving);
  clearTimeout(timer);
  drain();
  if (!readyAt && waiting(began) && now() - began < LONGEST) report(view, "abandoned", now() - began);
  else report(view, "transition", (readyAt || active) - began);
  if (previous) {
    reportVitals(previous);
    send(previous, true);
  }
  countInteractionsFromNow();
  send(view);
}

// Firefox cancels a page's calls as the user sets out for another, so by pagehide they would look done. This listens
// only during a route change, since it may keep a page out of the back/forward cache.
const endOnLeaving = guard(() => endTransition());

function endOnceQuiet() {
  if (!transition) return;
  const settled = now() - transition.active >= QUIET && !waiting(transition.began);
  if (settled || now() - transition.began >= LONGEST) endTransition();
  else transition.timer = later(endOnceQuiet, QUIET / 3);
}

/** @param {boolean} [replaced] The new address took the place of the old one in the history. */
function addressChanged(replaced) {
  const before = path;
  path = pathOf(location);
  if (path === before) return;
  if (replaced || view.ended) {
    // A router's redirect is part of the route change or load that led to it.
    if (transition && !view.sequence) view.path = path;
    return;
  }
  // So is any move while the document still loads.
  if (document.readyState !== "complete") return;

  endTransition();
  reportLCP();
  const began = input && now() - input.at < (input.link === path ? LONGEST : INPUT_EFFECT) ? input.at : now();
  input = undefined;
  beginView("soft", now(), path);
  const changes = new MutationObserver(
    guard((records) => records.some((record) => [...record.addedNodes].some((node) => node instanceof Element)) && noteActivity()),
  );
  changes.observe(document, { childList: true, subtree: true });
  transition = { began, active: now(), changes };
  addEventListener("beforeunload", endOnLeaving);
  endOnceQuiet();
}

/** Returns the function to call when a call that starts now has ended. */
function beginCall() {
  const call = { at: now() };
  calls.add(call);
  return guard(() => calls.delete(call) && transition && call.at >= transition.began && noteActivity());
}

/**
 * Lets after see, and replace, the result of each call of a method.
 * @type {(owner: any, method: string, after: (result: any, self: any) => unknown) => void}
 */
const follow = guard((owner, method, after) => {
  const original = owner[method];
  /** @param {unknown[]} args */
  owner[method] = function (...args) {
    let result = original.apply(this, args);
    guard(() => (result = after(result, this) ?? result))();
    return result;
  };
});

/** @param {Event} event */
export function noteInput(event) {
  const link = event.composedPath().find((node) => node instanceof HTMLAnchorElement);
  input = { at: event.timeStamp, link: link && pathOf(link) };
}

export function watchRoutes() {
  path = pathOf(location);
  if (window.navigation?.currentEntry) {
    listen(
      "currententrychange",
      (/** @type {NavigationCurrentEntryChangeEvent} */ event) => addressChanged(event.navigationType === "replace"),
      window.navigation,
    );
  } else {
    follow(history, "pushState", () => addressChanged());
    follow(history, "replaceState", () => addressChanged(true));
    listen("popstate", () => addressChanged());
  }
  // The page gets the derived promise, so that a rejection which it ignores is still reported as unhandled.
  follow(window, "fetch", (response) => response.finally(beginCall()));
  follow(XMLHttpRequest.prototype, "send", (_, request) => {
    if (request.readyState < XMLHttpRequest.DONE) request.addEventListener("loadend", beginCall(), { once: true });
  });
  observe("resource", (/** @type {PerformanceResourceTiming} */ entry) => {
    if (transition && entry.startTime >= transition.began && isPageTraffic(entry)) {
      transition.active = Math.max(transition.active, entry.responseEnd);
    }
  });
  observe("mark", (entry) => entry.name === "timetrack:ready" && entry.startTime >= view.start && endTransition(entry.startTime));
}
