// Where the ticks of a chart go.
import { clock, formatValue, scaleOf, zoneOffset } from "./format.js";

/** @typedef {{at: number, label: string}} Tick */

/**
 * Round values from zero to just above the highest.
 * @param {number} highest
 * @param {string} unit
 * @returns {Tick[]}
 */
export function valueTicks(highest, unit) {
  const reach = highest > 0 ? highest : unit === "ratio" ? 0.01 : 1;
  const [size] = scaleOf(reach, unit);
  const rough = reach / size / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  let step = ([1, 2, 2.5, 5].find((n) => n * power >= rough) ?? 10) * power * size;
  if (unit === "count" && reach >= 1) step = Math.ceil(step);
  return Array.from({ length: Math.ceil(reach / step - 1e-9) + 1 }, (_, i) => ({
    at: i * step,
    label: formatValue(i * step, unit),
  }));
}

const minute = 60000;
const day = 1440 * minute;
const intervals = [
  ...[10000, 30000],
  ...[1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((n) => n * minute),
  ...[1, 2, 7, 14].map((n) => n * day),
];

/**
 * Round times on the local clock, as fractions of the range.
 * @param {number} from
 * @param {number} to
 * @param {number} most
 * @returns {Tick[]}
 */
export function timeTicks(from, to, most) {
  const interval = intervals.find((n) => (to - from) / n <= most);
  if (!interval) return monthTicks(from, to, most);
  const ticks = [];
  for (let local = Math.ceil((from + zoneOffset(from)) / interval) * interval; ; local += interval) {
    const at = local - zoneOffset(local - zoneOffset(local));
    if (at > to) return ticks;
    const format = local % day === 0 ? clock.day : interval < minute ? clock.second : clock.minute;
    ticks.push({ at: (at - from) / (to - from), label: format.format(at) });
  }
}

/**
 * The starts of months, of which January shows its year.
 * @param {number} from
 * @param {number} to
 * @param {number} most
 * @returns {Tick[]}
 */
function monthTicks(from, to, most) {
  const months = [1, 2, 3, 4, 6].find((n) => (to - from) / (n * 30.5 * day) <= most) ?? 12;
  const ticks = [];
  for (let month = 0; ; month += months) {
    const at = new Date(new Date(from).getFullYear(), month).getTime();
    if (at > to) return ticks;
    if (at >= from) ticks.push({ at: (at - from) / (to - from), label: (month % 12 ? clock.month : clock.year).format(at) });
  }
}

/**
 * Round numbers of seconds on a logarithmic axis, as fractions of it.
 * @param {number} low
 * @param {number} high
 * @param {number} most
 * @returns {Tick[]}
 */
export function logTicks(low, high, most) {
  const decades = Math.log10(high / low);
  const factors = [[1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8], [1, 1.5, 2, 3, 5, 7], [1, 2, 5]].find((set) => set.length * decades <= most + 1) ?? [1];
  const ticks = [];
  for (let exponent = Math.floor(Math.log10(low)); 10 ** exponent <= high; exponent++) {
    for (const value of factors.map((n) => n * 10 ** exponent)) {
      if (value >= low && value <= high) ticks.push({ at: Math.log10(value / low) / decades, label: formatValue(value, "seconds") });
    }
  }
  return ticks.filter((_, i) => i % Math.ceil(ticks.length / (most + 2)) === 0);
}
