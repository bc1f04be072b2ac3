// Every way into the script goes through here, so that none of its errors reaches the page.

export const now = () => performance.now();

/**
 * @template {unknown[]} Args
 * @param {(...args: Args) => unknown} run
 * @returns {(...args: Args) => void}
 */
export const guard =
  (run) =>
  (...args) => {
    try {
      run(...args);
    } catch {
      // A lost measurement is better than an error in someone else's page.
    }
  };

/**
 * @template {Event} E
 * @param {string} type
 * @param {(event: E) => unknown} handle
 * @param {EventTarget} target
 */
export const listen = (type, handle, target = window) =>
  target.addEventListener(type, /** @type {EventListener} */ (guard(handle)), { capture: true, passive: true });

/**
 * @param {() => unknown} run
 * @param {number} [delay] In milliseconds.
 */
export const later = (run, delay) => setTimeout(guard(run), delay);

/** @type {Record<string, ((entry: any) => void)[]>} */
const handlers = {};
/**
 * One observer takes all types, since each call from the browser costs more than the entries in it.
 * @type {PerformanceObserver | undefined}
 */
let observer;

/** @param {PerformanceEntry[]} entries */
const deliver = (entries) => entries.forEach((entry) => handlers[entry.entryType]?.forEach((handle) => handle(entry)));

/**
 * Hands each future entry of a type to handle, and to the first handler of a type also each past one.
 * @template {PerformanceEntry} Entry
 * @param {string} type
 * @param {(entry: Entry) => unknown} handle
 * @returns {boolean} Whether this browser has such entries.
 */
export function observe(type, handle) {
  if (!window.PerformanceObserver?.supportedEntryTypes?.includes(type)) return false;
  observer ??= new PerformanceObserver((list) => deliver(list.getEntries()));
  // The handler comes first, since WebKit delivers past entries before observe returns.
  const isFirst = (handlers[type] ??= []).push(guard(handle)) === 1;
  // The threshold concerns events only. Those under 40 ms cannot make a page feel slow.
  if (isFirst) observer.observe({ type, buffered: true, durationThreshold: 40 });
  return true;
}

/** Handles the entries that the browser has not yet delivered. */
export const drain = () => deliver(observer?.takeRecords() ?? []);
