// The phases of the document's own load.

import { now } from "./guard.js";
import { report } from "./view.js";

export const navigationEntry = () =>
  /** @type {PerformanceNavigationTiming | undefined} */ (performance.getEntriesByType("navigation")[0]);

/** Returns when the user began to wait, which for a prerendered page is not when it began to load. */
export const activation = () => navigationEntry()?.activationStart || 0;

/** @param {number} time */
export const sinceActivation = (time) => Math.max(time - activation(), 0);

/** @param {PerformanceNavigationTiming} entry */
export const navigationType = (entry) =>
  activation() ? "prerender" : entry.redirectCount ? "redirected" : entry.type.replace("_", "-");

/** @param {PerformanceResourceTiming} entry */
export const fromCache = (entry) => entry.deliveryType === "cache" || (!entry.transferSize && entry.decodedBodySize > 0);

/**
 * Returns what a Tracker said of a response. Behind a gateway several speak, and the quickest is the handler itself.
 * @param {PerformanceResourceTiming} entry
 * @param {string} name
 * @returns {PerformanceServerTiming | undefined}
 */
export const serverTiming = (entry, name = "timetrack") =>
  entry.serverTiming?.filter((metric) => metric.name === name).sort((a, b) => a.duration - b.duration)[0];

/**
 * Returns the server's time, when it answered, and how long the browser waited, by which the receiver tells a fresh
 * response from one that a CDN kept. A response from the browser's cache gives nothing.
 * @param {PerformanceResourceTiming} entry
 * @returns {[number, string | undefined, number] | undefined}
 */
export function serverTime(entry) {
  const server = serverTiming(entry);
  if (!server || fromCache(entry)) return;
  return [server.duration, serverTiming(entry, "timetrack-at")?.description, headersAt(entry) - entry.requestStart];
}

/**
 * responseStart may mark a 103 Early Hints, which comes before the handler is done.
 * @param {PerformanceResourceTiming} entry
 */
const headersAt = (entry) => entry.finalResponseHeadersStart || entry.responseStart;

/**
 * Returns when the document's last byte came, or zero if it has not. Firefox gives the first byte's time for that, and
 * the right one only in the older API.
 * @param {PerformanceNavigationTiming} entry
 */
function lastByteAt({ responseStart, responseEnd }) {
  if (responseEnd > responseStart) return responseEnd;
  const { timing } = performance;
  const older = timing.responseEnd - timing.navigationStart;
  // The older API counts whole milliseconds.
  return document.readyState === "loading" ? 0 : older > responseEnd + 1 ? older : responseEnd;
}

/**
 * Queues each phase that is over by now.
 * @param {import("./view.js").View} view
 * @param {PerformanceNavigationTiming} entry
 */
export function reportLoad(view, entry) {
  const activated = activation();
  /**
   * A time of zero is one that has not come.
   * @param {string} metric
   * @param {number} from
   * @param {number} to
   */
  const phase = (metric, from, to) =>
    to > 0 && to >= from && to <= now() && report(view, metric, Math.max(to, activated) - Math.max(from, activated));

  const fetchStart = entry.workerStart || entry.fetchStart;
  const responseEnd = lastByteAt(entry);
  // Not redirectEnd, which browsers hide once a redirect has crossed origins, as a single sign-on does.
  report(view, "redirect", sinceActivation(fetchStart));
  phase("dns", entry.domainLookupStart, entry.domainLookupEnd);
  phase("connect", entry.connectStart, entry.secureConnectionStart || entry.connectEnd);
  if (entry.secureConnectionStart) phase("tls", entry.secureConnectionStart, entry.connectEnd);
  if (entry.responseStart > 0 && entry.responseStart <= now()) {
    phase("ttfb", 0, entry.responseStart);
    phase("wait", entry.requestStart, headersAt(entry));
    phase("download", headersAt(entry), responseEnd);
    const server = serverTime(entry);
    if (server) report(view, "server", ...server);
  }
  if (responseEnd) phase("render", responseEnd, entry.loadEventEnd);
  phase("load", 0, entry.loadEventEnd);
}
