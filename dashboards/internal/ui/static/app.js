// Every view is a URL. Sorting, filtering, zooming and refreshing all fetch that URL and swap the page in place.
import { drawChart } from "./chart.js";
import { clock, momentFormat, stamp, zoneOffset } from "./format.js";
import { applyFolds, toggleFold } from "./tree.js";

/** @param {string} selector */
const all = (selector) => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
/** @param {string} id */
const input = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** For how many milliseconds after the reader's last move a refresh gives way. */
const patience = 30000;

/** @type {AbortController | undefined} */
let loading;
let refreshTimer = 0;
let filterTimer = 0;
let drawnWidth = 0;
let lastTouched = -Infinity;

/**
 * This page's address with some parameters changed. Empty ones are removed.
 * @param {Record<string, string>} changes
 * @param {string} [page] Another address to start from.
 */
function addressWith(changes, page = "") {
  const address = new URL(page, location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  return address.href;
}

/** @param {string} address */
function visit(address) {
  history.pushState(null, "", address);
  reload();
}

/** @param {boolean} [unasked] A refresh keeps what is shown when it fails, and gives way to the reader. */
async function reload(unasked = false) {
  loading?.abort();
  const request = (loading = new AbortController());
  clearTimeout(refreshTimer);
  document.body.ariaBusy = String(!unasked);
  try {
    const response = await fetch(location.href, { signal: request.signal, headers: { Accept: "text/html" } });
    const next = new DOMParser().parseFromString(await response.text(), "text/html");
    // Anything else is a login page or a proxy's error, which only a real visit can show.
    if (!next.getElementById("app") || (unasked && !response.ok)) throw new Error(response.statusText);
    if (!unasked || !inUse()) swap(next);
  } catch {
    if (request.signal.aborted) return;
    if (unasked) input("stale").hidden = false;
    else location.reload();
  }
  document.body.ariaBusy = "false";
  scheduleRefresh();
}

/** @param {Document} next */
function swap(next) {
  const focused = document.activeElement?.closest("details")?.firstElementChild ?? document.activeElement;
  const typing = focused instanceof HTMLInputElement && focused.type === "search" ? focused : undefined;
  const caret = typing?.selectionStart ?? null;
  const scrolled = all(".scroll").map(({ id, scrollLeft, scrollTop }) => ({ id, scrollLeft, scrollTop }));
  const { scrollX, scrollY } = window;
  document.title = next.title;
  input("app").replaceWith(/** @type {Node} */ (next.getElementById("app")));
  enhance();
  for (const { id, scrollLeft, scrollTop } of scrolled) document.getElementById(id)?.scrollTo(scrollLeft, scrollTop);
  scrollTo(scrollX, scrollY);
  const twin = focused?.id ? input(focused.id) : null;
  twin?.focus({ preventScroll: true });
  if (typing && twin) {
    twin.value = typing.value;
    twin.setSelectionRange(caret, caret);
  }
}

// A refresh would pull away what is being read, picked or typed. A page that is left that way must still move on.
function inUse() {
  if (performance.now() - lastTouched > patience) return false;
  const busy = ".tip:not([hidden]), .flame:hover, details[open], select:focus, input:focus, :focus-visible:not([id])";
  return document.querySelector(busy) !== null || getSelection()?.type === "Range";
}

function scheduleRefresh() {
  clearTimeout(refreshTimer);
  const seconds = Number(input("app").dataset.refresh);
  if (seconds && !document.hidden) refreshTimer = setTimeout(() => (inUse() ? scheduleRefresh() : reload(true)), seconds * 1000);
}

function drawCharts() {
  drawnWidth = innerWidth;
  for (const figure of all("figure[data-chart]")) {
    drawChart(figure, (from, to) => visit(addressWith({ from: stamp(from), to: stamp(to), since: "", example: "" }, figure.dataset.zoom)));
  }
}

function enhance() {
  for (const time of all("time")) {
    const at = Date.parse(time.getAttribute("datetime") ?? "");
    time.textContent = time.dataset.to ? momentFormat(at).formatRange(at, Date.parse(time.dataset.to)) : momentFormat(at).format(at);
    time.title = clock.exact.format(at);
  }
  for (const field of all("input[data-time]")) {
    const at = Date.parse(field.dataset.time ?? "");
    input(field.id).value = stamp(at + zoneOffset(at)).slice(0, -1);
  }
  for (const link of all(".sections [aria-current]")) link.parentElement?.scrollTo(link.offsetLeft - innerWidth / 2, 0);
  drawCharts();
  applyFolds();
}

document.addEventListener("click", (event) => {
  const target = /** @type {Element} */ (event.target);
  const link = target.closest("a[data-swap]");
  const fold = target.closest("button.fold");
  for (const menu of all("details.menu[open]")) if (!menu.contains(target)) menu.removeAttribute("open");
  if (fold) toggleFold(fold);
  if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    visit(link.getAttribute("href") ?? "");
  }
});

document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLSelectElement)) return;
  const reset = (target.dataset.resets ?? "").split(" ").map((name) => [name, ""]);
  visit(addressWith({ ...Object.fromEntries(reset), [target.name]: target.value }));
});

/** @param {Event} event */
function filter(event) {
  const field = event.target;
  if (!(field instanceof HTMLInputElement) || field.type !== "search") return;
  clearTimeout(filterTimer);
  loading?.abort();
  if (event instanceof InputEvent && event.isComposing) return; // A swap would break off the word being composed.
  history.replaceState(null, "", addressWith({ [field.name]: field.value }));
  filterTimer = setTimeout(reload, 150);
}
document.addEventListener("input", filter);
document.addEventListener("compositionend", filter);

document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (!form.classList.contains("period")) return;
  event.preventDefault();
  const times = [...new FormData(form)].map(([name, value]) => [name, stamp(Date.parse(String(value)))]);
  visit(addressWith(Object.fromEntries(times[0][0] === "from" ? [...times, ["since", ""]] : times)));
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") for (const menu of all("details.menu[open]")) menu.removeAttribute("open");
  if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    all("input[type=search]")[0]?.focus();
  }
});

document.addEventListener("visibilitychange", () => {
  if (!document.hidden && Number(input("app").dataset.refresh)) reload(true);
});
for (const type of ["pointermove", "pointerdown", "keydown"]) addEventListener(type, () => (lastTouched = performance.now()));
addEventListener("popstate", () => reload());
addEventListener("resize", () => innerWidth === drawnWidth || drawCharts());

enhance();
scheduleRefresh();
