// The legend of a plot: each series' value with its own time, and which series are switched off.

import {find, fromTemplate, setAttribute, setRows, setText} from "./dom.js";
import {formatExact, formatInstant, formatValue} from "./format.js";
import {amend, here} from "./place.js";

/**
 * @typedef {import("./plot_lines.js").Point} Point
 * @typedef {import("./plot_lines.js").Series} Series
 */

/** The URL has a name on each line. In a name, a line break is escaped. */
function namesSwitchedOff() {
  return here().off.split("\n").filter(Boolean);
}

/** @param {Series} series */
export function isSwitchedOn(series) {
  return !namesSwitchedOff().includes(series.labels);
}

/** @param {Series} series */
function toggle(series) {
  const others = namesSwitchedOff().filter((name) => name !== series.labels);
  amend({off: [...others, ...isSwitchedOn(series) ? [series.labels] : []].join("\n")});
}

/** @param {Point} point */
function describeTime({first, last}) {
  if (first === last) return `at ${formatInstant(first)}`;
  return `from ${formatInstant(first)} to ${formatInstant(last, first)}`;
}

/** @param {Point | undefined} point @param {boolean} isRate */
function describeValue(point, isRate) {
  if (!point) return "absent";
  const format = isRate ? (/** @type {number} */ rate) => `${formatValue(rate)}/s` : formatExact;
  const finite = Number.isNaN(point.low) ? [] : [format(point.low), format(point.high)];
  return [[...new Set(finite)].join(" to "), ...point.others].filter(Boolean).join(", ");
}

/**
 * Returns the time of `main`, and the whole legend in words. A series whose point has another time
 * shows that beside its value.
 * @param {{series: Series, point: Point | undefined}[]} readings
 * @param {Point | undefined} main
 * @param {boolean} isRate
 */
export function showLegend(readings, main, isRate) {
  const when = main ? describeTime(main) : "";
  const rows = readings.map(({series, point}) => ({
    series, value: describeValue(point, isRate),
    ownTime: point && describeTime(point) !== when ? describeTime(point) : "",
  }));
  const create = () => fromTemplate("#legend-row");
  setRows(find("#legend"), rows, ({series}) => series.labels, create, (element, row) => {
    const button = find("button", element);
    setAttribute(find(".swatch", element), "data-line", row.series.colour);
    setText(find("bdi", element), row.series.labels);
    setText(find(".value", element), row.value);
    setText(find(".when", element), row.ownTime);
    setAttribute(button, "aria-pressed", isSwitchedOn(row.series));
    button.onclick = () => toggle(row.series);
  });
  const words = rows.map((row) => `${row.series.labels} ${row.value} ${row.ownTime}`.trim());
  return {when, words: words.join(", ")};
}
