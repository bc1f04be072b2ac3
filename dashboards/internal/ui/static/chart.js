// Draws the charts that the server describes in data-chart. Names only ever become text nodes.
import { logTicks, timeTicks, valueTicks } from "./axes.js";
import { attachCursor } from "./cursor.js";
import { clock, formatValue } from "./format.js";

/**
 * @typedef {{name: string, values: (number | null)[], baseline?: boolean}} Line
 * @typedef {object} Spec
 * @property {"lines" | "columns"} form
 * @property {string} start
 * @property {number} step_nanoseconds
 * @property {string} unit
 * @property {Line[]} lines
 * @property {string[]} colours One class for each line.
 * @property {{at: string, label: string}[]} [marks]
 * @property {{low: number, high: number, pins: {value: number, label: string}[]}} [bins] Replaces time with a logarithmic axis.
 */

const margin = { left: 54, right: 10, top: 20, bottom: 24 };

/** The line that was picked in each chart's legend, kept across refreshes. @type {Map<string, string>} */
const isolated = new Map();

/**
 * @param {Element} parent
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} [text]
 */
function shape(parent, tag, attributes, text) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  if (text) node.textContent = text;
  return parent.appendChild(node);
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(string | Node)} children
 */
function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

/**
 * The horizontal axis: its ticks and marks as fractions of the width, and the name of each slot.
 * @param {Spec} spec
 * @param {number} slots
 * @param {number} most
 */
function horizontalAxis(spec, slots, most) {
  if (spec.bins) {
    const { low, high, pins } = spec.bins;
    const edge = (/** @type {number} */ i) => formatValue(low * (high / low) ** (i / slots), "seconds");
    return {
      ticks: logTicks(low, high, most),
      marks: pins.map(({ value, label }) => ({ at: Math.log(value / low) / Math.log(high / low), label })),
      title: (/** @type {number} */ i) => `${edge(i)} – ${edge(i + 1)}`,
    };
  }
  const from = Date.parse(spec.start);
  const step = spec.step_nanoseconds / 1e6;
  const time = (/** @type {number} */ i) => from + i * step;
  return {
    ticks: timeTicks(from, time(slots), most),
    marks: (spec.marks ?? []).map(({ at, label }) => ({ at: (Date.parse(at) - from) / (slots * step), label })),
    title: (/** @type {number} */ i) => clock.full.formatRange(time(i), time(i + 1)),
    time,
  };
}

/**
 * @param {Element} svg
 * @param {Line} line
 * @param {string} colour
 * @param {(slot: number) => number} x
 * @param {(value: number) => number} y
 */
function drawLine(svg, line, colour, x, y) {
  let path = "";
  line.values.forEach((value, i, all) => {
    if (value === null) return;
    const starts = (all[i - 1] ?? null) === null;
    path += `${starts ? "M" : "L"}${x(i + 0.5).toFixed(1)} ${y(value).toFixed(1)}`;
    if (starts && (all[i + 1] ?? null) === null) shape(svg, "circle", { class: `solid ${colour}`, cx: x(i + 0.5), cy: y(value), r: 2 });
  });
  shape(svg, "path", { class: `line ${colour}${line.baseline ? " baseline" : ""}`, d: path });
}

/**
 * Draws a layer of stacked columns on top of floor, and raises floor.
 * @param {Element} svg
 * @param {Line} line
 * @param {string} colour
 * @param {(slot: number) => number} x
 * @param {(value: number) => number} y
 * @param {number[]} floor
 */
function drawLayer(svg, line, colour, x, y, floor) {
  const gap = x(1) - x(0) > 4 ? 1 : 0;
  let path = "";
  line.values.forEach((value, i) => {
    if (!value) return;
    // However small, a column stays visible, and so does one failure among many requests.
    const least = floor[i] === 0 || colour === "bad" ? 1 : 0;
    const bottom = y(floor[i]);
    const top = Math.min(y((floor[i] += value)), bottom - least);
    path += `M${Math.round(x(i))} ${bottom}V${top}H${Math.round(x(i + 1)) - gap}V${bottom}Z`;
  });
  shape(svg, "path", { class: `solid layer ${colour}`, d: path });
}

/**
 * @param {Element} svg
 * @param {{at: number, label: string}[]} marks
 * @param {number} width
 * @param {number} bottom
 */
function drawMarks(svg, marks, width, bottom) {
  const inView = marks.filter((mark) => mark.at >= 0 && mark.at <= 1);
  if (inView.length > width / 40) { // So many lines would hide the chart.
    shape(svg, "path", { class: "notch", d: inView.map(({ at }) => `M${margin.left + at * width} ${margin.top - 6}v4`).join("") });
    shape(svg, "text", { x: margin.left, y: 9 }, "deploys");
    return;
  }
  let free = 0; // Labels that would overlap are left to the tooltip.
  for (const { at, label } of inView) {
    const x = margin.left + at * width;
    const text = label.length > 14 ? label.slice(0, 13) + "…" : label;
    const half = text.length * 3.3 + 3;
    const centre = Math.min(x, margin.left + width + margin.right - half);
    shape(svg, "path", { class: "mark", d: `M${x} ${margin.top - 5}V${bottom}` });
    if (centre - half < free) continue;
    shape(svg, "text", { class: "mark-label", x: centre, y: 10, "text-anchor": "middle" }, text);
    free = centre + half;
  }
}

/**
 * @param {HTMLElement} figure
 * @param {Spec} spec
 * @param {() => void} redraw
 */
function legendOf(figure, spec, redraw) {
  const only = isolated.get(figure.id);
  const buttons = spec.lines.map(({ name }, i) => {
    const button = element("button", only && only !== name ? "off" : "", element("i", `key ${spec.colours[i]}`), element("span", "", name));
    Object.assign(button, { id: `${figure.id}-line-${i}`, title: name, ariaPressed: String(only === name) });
    button.addEventListener("click", () => {
      isolated.set(figure.id, only === name ? "" : name);
      redraw();
      document.getElementById(button.id)?.focus();
    });
    return button;
  });
  return element("figcaption", "legend", ...buttons);
}

/**
 * Fills a figure with its chart, at the figure's present width.
 * @param {HTMLElement} figure
 * @param {(from: number, to: number) => void} zoom
 */
export function drawChart(figure, zoom) {
  /** @type {Spec} */
  const spec = JSON.parse(figure.dataset.chart ?? "");
  if (!spec.lines.some(({ name }) => name === isolated.get(figure.id))) isolated.delete(figure.id);
  const shown = spec.lines.map((line, i) => ({ line, colour: spec.colours[i] }))
    .filter(({ line }) => (isolated.get(figure.id) ?? line.name) === line.name);
  const plot = Object.assign(element("div", "plot"), { id: `${figure.id}-plot`, tabIndex: 0, role: "group" });
  plot.ariaLabel = `${figure.dataset.title}. Arrow keys read values${spec.bins ? "" : "; Shift and arrows select, and Enter zooms"}.`;
  figure.replaceChildren(plot, legendOf(figure, spec, () => drawChart(figure, zoom)));

  const slots = spec.lines[0].values.length;
  const width = plot.clientWidth - margin.left - margin.right;
  const bottom = plot.clientHeight - margin.bottom;
  const heights = Array.from({ length: slots }, (_, i) => {
    const values = shown.map(({ line }) => line.values[i] ?? 0);
    return spec.form === "columns" ? values.reduce((a, b) => a + b) : Math.max(...values);
  });
  const levels = valueTicks(Math.max(...heights), spec.unit);
  const x = (/** @type {number} */ slot) => margin.left + (slot / slots) * width;
  const y = (/** @type {number} */ value) => bottom - (value / levels[levels.length - 1].at) * (bottom - margin.top);
  const axis = horizontalAxis(spec, slots, Math.max(3, width / 75));

  const svg = shape(plot, "svg", { width: "100%", height: "100%", "aria-hidden": "true" });
  for (const { at, label } of levels) {
    shape(svg, "path", { class: "grid", d: `M${margin.left} ${Math.round(y(at)) + 0.5}h${width}` });
    shape(svg, "text", { x: margin.left - 8, y: y(at) + 4, "text-anchor": "end" }, label);
  }
  for (const { at, label } of axis.ticks) {
    if ((1 - at) * width > 6) shape(svg, "text", { x: x(at * slots), y: bottom + 17, "text-anchor": "middle" }, label);
  }
  const floor = new Array(slots).fill(0);
  for (const { line, colour } of shown) {
    if (spec.form === "columns") drawLayer(svg, line, colour, x, y, floor);
    else drawLine(svg, line, colour, x, y);
  }
  drawMarks(svg, axis.marks, width, bottom);

  const band = shape(svg, "rect", { class: "band", y: margin.top, height: bottom - margin.top, width: 0 });
  const tip = plot.appendChild(Object.assign(element("div", "tip"), { role: "status", hidden: true }));
  const time = axis.time;
  attachCursor(plot, {
    slots,
    slotAt: (offset) => Math.floor(((offset - margin.left) / width) * slots),
    choose: time && ((first, last) => zoom(time(first), time(last + 1))),
    hide() {
      tip.hidden = true;
      band.setAttribute("width", "0");
    },
    show(slot, first, last) {
      band.setAttribute("x", String(x(first)));
      band.setAttribute("width", String(x(last + 1) - x(first)));
      const rows = shown.map(({ line, colour }) => element("div", "", element("i", `key ${colour}`),
        element("span", "", line.name), element("b", "", formatValue(line.values[slot], spec.unit))));
      const deploys = spec.bins ? [] : axis.marks.filter(({ at }) => Math.floor(at * slots) === slot).slice(-6)
        .map(({ label }) => element("p", "", `Deploy: ${label}`));
      tip.replaceChildren(element("p", "", axis.title(slot)), ...rows.reverse(), ...deploys);
      tip.hidden = false;
      const beside = slot < slots / 2 ? x(slot + 1) + 10 : x(slot) - 10 - tip.offsetWidth;
      tip.style.left = `${Math.max(0, Math.min(beside, plot.clientWidth - tip.offsetWidth))}px`;
    },
  });
}
