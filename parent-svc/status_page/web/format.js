// Numbers, durations and times in words. Times are Unix milliseconds, shown in the browser's zone.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const UNKNOWN = "–";

const wholeNumbers = new Intl.NumberFormat("en", {maximumFractionDigits: 0});

/** @param {number} number */
export function formatCount(number) {
  return wholeNumbers.format(number);
}

/**
 * Such as "1 chart" or "2,000 charts".
 * @param {number} number
 * @param {string} one
 */
export function counted(number, one, many = `${one}s`) {
  return `${formatCount(number)} ${number === 1 ? one : many}`;
}

/**
 * In the two largest units.
 * @param {number | undefined} seconds
 */
export function formatSeconds(seconds) {
  if (seconds === undefined) return UNKNOWN;
  if (seconds < 1) return "< 1 s";
  /** @type {[number, string][]} */
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  let rest = Math.round(seconds);
  const first = units.findIndex(([length]) => rest >= length);
  const parts = [];
  for (const [length, name] of units.slice(first, first + 2)) {
    if (rest >= length) parts.push(`${Math.floor(rest / length)}\u00a0${name}`);
    rest %= length;
  }
  return parts.join(" ");
}

/**
 * Rounds down, so that only what is complete reads 100%.
 * @param {number | undefined} ratio
 */
export function formatPercent(ratio) {
  return ratio === undefined ? UNKNOWN : `${Math.floor(ratio * 100)}%`;
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${unit}`;
}

/**
 * Such as 1.25M, with at most `digits` significant digits.
 * @param {number} value
 */
export function formatValue(value, digits = 6) {
  const rounded = (/** @type {number} */ number) => Number(number.toPrecision(digits));
  const power = Math.floor(Math.log10(Math.abs(rounded(value))) / 3);
  if (power >= 1 && power <= 6) return `${rounded(value / 1000 ** power)}${"kMGTPE"[power - 1]}`;
  // The largest doubles round up to infinity.
  return Number.isFinite(rounded(value)) ? String(rounded(value)) : value.toExponential(digits - 1);
}

/**
 * With every digit that it takes to tell the value from any other double.
 * @param {number} value
 */
export function formatExact(value) {
  return Object.is(value, -0) ? "-0" : String(value);
}

/**
 * Such as 2026-03-01T09:30:05.250.
 * @param {number} time
 */
export function localIso(time) {
  return new Date(time - new Date(time).getTimezoneOffset() * MINUTE).toISOString().slice(0, -1);
}

const days = new Intl.DateTimeFormat("en", {month: "short", day: "numeric"});

/** @param {number} time */
export function formatDay(time) {
  const year = new Date(time).getFullYear();
  return days.format(time) + (year === new Date().getFullYear() ? "" : ` ${year}`);
}

/**
 * The day is left out when it is that of `beside`.
 * @param {number} time
 */
export function formatTime(time, beside = Date.now()) {
  const day = formatDay(time);
  return (day === formatDay(beside) ? "" : `${day}, `) + localIso(time).slice(11, 19);
}

/**
 * The time of a sample, with its milliseconds if it has any.
 * @param {number} time
 */
export function formatInstant(time, beside = Date.now()) {
  return formatTime(time, beside) + (time % SECOND === 0 ? "" : localIso(time).slice(19));
}

/** @param {Span} span */
export function formatSpan({after, before}) {
  return `${formatTime(after)} – ${formatTime(before, after)}`;
}

/**
 * Joins the parts that are there.
 * @param {(string | false | undefined)[]} parts
 */
export function listed(parts) {
  return parts.filter(Boolean).join(" · ");
}
