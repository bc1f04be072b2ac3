// How values and times are written. Values match internal/chart, which writes those in tables.

/** @type {Record<string, [number, string][]>} */
const scales = {
  seconds: [[1e-9, " ns"], [1e-6, " µs"], [1e-3, " ms"], [1, " s"], [60, " min"], [3600, " h"], [86400, " d"]],
  count: [[1, ""], [1e3, "k"], [1e6, "M"], [1e9, "G"]],
  ratio: [[0.01, "%"]],
  bytes: [[1, " B"], [1e3, " kB"], [1e6, " MB"], [1e9, " GB"], [1e12, " TB"]],
  number: [[1, ""]],
};

/**
 * The size and suffix of the unit that a value is best written in.
 * @param {number} value
 * @param {string} unit
 */
export function scaleOf(value, unit) {
  return scales[unit].findLast(([size]) => Math.abs(value) >= size * 0.9995) ?? scales[unit][0];
}

/**
 * @param {number | null} value
 * @param {string} unit
 */
export function formatValue(value, unit) {
  if (value === null) return "–";
  if (value === 0) return "0";
  const [size, suffix] = scaleOf(value, unit);
  return Number((value / size).toPrecision(3)) + suffix;
}

/** @type {Intl.DateTimeFormatOptions} */
const minutes = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
/** @type {Intl.DateTimeFormatOptions} */
const days = { month: "short", day: "numeric" };

/** Formats in the reader's own zone and language. */
export const clock = {
  second: new Intl.DateTimeFormat(undefined, { ...minutes, second: "2-digit" }),
  minute: new Intl.DateTimeFormat(undefined, minutes),
  day: new Intl.DateTimeFormat(undefined, days),
  month: new Intl.DateTimeFormat(undefined, { month: "short" }),
  year: new Intl.DateTimeFormat(undefined, { year: "numeric" }),
  full: new Intl.DateTimeFormat(undefined, { ...days, ...minutes, second: "2-digit" }),
  exact: new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" }),
};

const withYear = new Intl.DateTimeFormat(undefined, { year: "numeric", ...days, ...minutes });

/**
 * The format that tells a moment from now: with the year only when that is another.
 * @param {number} milliseconds
 */
export function momentFormat(milliseconds) {
  return new Date(milliseconds).getFullYear() === new Date().getFullYear() ? clock.full : withYear;
}

/**
 * A time as a query takes it.
 * @param {number} milliseconds
 */
export function stamp(milliseconds) {
  return new Date(milliseconds).toISOString().replace(/\.\d+Z$/, "Z");
}

/**
 * Milliseconds to add to a time to read it on the local clock.
 * @param {number} milliseconds
 */
export function zoneOffset(milliseconds) {
  return -new Date(milliseconds).getTimezoneOffset() * 60000;
}
