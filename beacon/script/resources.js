// Static resources, calls to servers, and the page's own timers and marks.

import { now, observe } from "./guard.js";
import { fromCache, serverTime, serverTiming } from "./load.js";
import { endpoint, line, sendSoon, view } from "./view.js";

const SEND_DELAY = 5000;
// A page that times every frame must not use up its visitor's allowance of reports.
const MAX_PER_DELAY = 500;

let periodStart = 0;
let inPeriod = 0;

/**
 * Returns a handler that queues entries by add, as long as they do not flood.
 * @template Entry
 * @param {(entry: Entry) => unknown} add
 */
const limited = (add) => (/** @type {Entry} */ entry) => {
  if (now() - periodStart > SEND_DELAY) {
    periodStart = now();
    inPeriod = 0;
  }
  if (inPeriod++ < MAX_PER_DELAY) add(entry);
  else if (inPeriod === MAX_PER_DELAY + 1) view.lines += line("flood");
  sendSoon(SEND_DELAY);
};

/** @param {PerformanceResourceTiming} entry */
function addResource(entry) {
  // The address is already canonical, and this is many times cheaper than parsing it.
  const [, host, pathname] = /\/\/(?:[^/]*@)?([^/]*)([^?#]*)/.exec(entry.name) ?? [];
  if (/^(fetch|xmlhttprequest)$/.test(entry.initiatorType)) {
    const route = serverTiming(entry)?.description;
    const address = (host === location.host ? "" : "//" + host) + pathname;
    view.lines += line("fetch", route ? "" : address, route, entry.duration, entry.responseStatus, ...(serverTime(entry) ?? []));
    return;
  }
  const size = entry.encodedBodySize;
  const cached = fromCache(entry);
  const isText = /text|script|json|xml|\.(m?js|css|svg|html?)$/.test(entry.contentType || pathname.slice(pathname.lastIndexOf(".")));
  const uncompressed = !cached && isText && size > 1000 && size === entry.decodedBodySize;
  // WebKit hides another origin's sizes even where it gives the times.
  const opaque = !entry.responseStart || !(cached || entry.transferSize);
  const tallies = [entry.transferSize, +cached, +uncompressed, uncompressed ? size : 0, +opaque];

  const figures = view.hosts.get(host) ?? [];
  view.queued += figures.length ? 6 : host.length + 30;
  tallies.forEach((tally, i) => (figures[i] = (figures[i] || 0) + (tally || 0)));
  figures.push(entry.duration);
  view.hosts.set(host, figures);
}

/**
 * Tells the page's own requests from reports, this script's among them.
 * @param {PerformanceResourceTiming} entry
 */
export const isPageTraffic = (entry) =>
  entry.name !== endpoint && entry.name.startsWith("http") && !/^(beacon|ping)$/.test(entry.initiatorType);

export function watchResources() {
  const add = limited(addResource);
  observe("resource", (/** @type {PerformanceResourceTiming} */ entry) => isPageTraffic(entry) && add(entry));
  observe(
    "measure",
    limited((/** @type {PerformanceEntry} */ entry) => (view.lines += line("timer", entry.name, entry.duration))),
  );
  observe("mark", (/** @type {PerformanceMark} */ entry) => {
    // Once a view has been reported, it keeps its name.
    if (entry.name === "timetrack:page" && !view.sequence) view.name = entry.detail;
  });
}
