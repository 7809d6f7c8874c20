// Turns the lines of a plot into points, shapes and readings.

import {svgElement} from "./dom.js";
import {stateOf} from "./lack_list.js";
import {valueAxis} from "./ticks.js";

/**
 * One step, with the times of its first and last sample. `low` and `high` are NaN when it has no
 * finite value. `others` names the rest.
 * @typedef {{first: number, last: number, low: number, high: number, isBroken: boolean,
 *            others: string[]}} Point
 * @typedef {{labels: string, colour: number, points: Point[], latest: Point | undefined}} Series
 * @typedef {import("./time_frame.js").TimeFrame} TimeFrame
 */

// Room above and below the lines, for the marks of values that are not finite.
const MARGIN = 10;

/** @param {Line} line @returns {Point[]} */
export function pointsOf(line) {
  const points = line.firstTimes.map((first, index) => ({
    first, last: line.lastTimes[index],
    low: Number(line.lows[index]), high: Number(line.highs[index]), isBroken: false,
    others: /** @type {string[]} */ ([]),
  }));
  for (const index of line.breaks) points[index].isBroken = true;
  for (const index of line.nans) points[index].others.push("NaN");
  for (const index of line.positiveInfinities) points[index].others.push("+Inf");
  for (const index of line.negativeInfinities) points[index].others.push("-Inf");
  return points;
}

/**
 * The line's last sample alone.
 * @param {Line} line
 * @returns {Point | undefined}
 */
export function latestOf({lastTimes, lastValue}) {
  const time = lastTimes.at(-1);
  if (time === undefined) return undefined;
  const value = Number(lastValue);
  const point = {first: time, last: time, low: value, high: value, isBroken: false, others: []};
  if (Number.isFinite(value)) return point;
  const name = Number.isNaN(value) ? "NaN" : `${value > 0 ? "+" : "-"}Inf`;
  return {...point, low: NaN, high: NaN, others: [name]};
}

/**
 * Where the point is drawn.
 * @param {Point} point
 */
export function middleOf({first, last}) {
  return (first + last) / 2;
}

/**
 * The runs of finite points that are joined.
 * @param {Point[]} points
 */
function runsOf(points) {
  /** @type {Point[][]} */
  const runs = [[]];
  for (const point of points) {
    if (point.isBroken) runs.push([]);
    if (!Number.isNaN(point.low)) runs[runs.length - 1].push(point);
  }
  return runs.filter((run) => run.length > 0);
}

/** @param {string} value @param {number} x @param {number} height */
function markOf(value, x, height) {
  if (value === "+Inf") return `M${x} 0l4 7h-8z`;
  return value === "-Inf" ? `M${x} ${height}l4 -7h-8z` : `M${x} ${height - 8}l4 4l-4 4l-4 -4z`;
}

/** @param {Series} series @param {TimeFrame} frame @param {(value: number) => number} yOf */
function paintSeries({points, colour}, frame, yOf) {
  const paths = {"line": "", "line lone": "", "marks": ""};
  for (const run of runsOf(points)) {
    // A band: along the greatest values, and back along the least.
    const corner = (/** @type {number} */ time, /** @type {number} */ value) =>
      `${frame.xOf(time).toFixed(1)} ${yOf(value).toFixed(1)}`;
    const corners = [
      ...run.map((point) => corner(middleOf(point), point.high)),
      ...run.map((point) => corner(middleOf(point), point.low)).reverse(),
    ];
    paths[new Set(corners).size === 1 ? "line lone" : "line"] += `M${corners.join("L")}z`;
  }
  for (const point of points) {
    const x = frame.xOf(middleOf(point));
    for (const value of point.others) paths.marks += markOf(value, x, frame.height);
  }
  return Object.entries(paths).filter(([, d]) => d)
      .map(([kind, d]) => svgElement("path", {"class": kind, "data-line": colour, d}));
}

/** @param {Series[]} all */
export function axisOf(all) {
  const finite = all.flatMap(({points}) => points).filter(({low}) => !Number.isNaN(low));
  if (finite.length === 0) return {...valueAxis(0, 1), ticks: []};
  return valueAxis(finite.reduce((least, {low}) => Math.min(least, low), Infinity),
                   finite.reduce((most, {high}) => Math.max(most, high), -Infinity));
}

/** @param {Series[]} all @param {Lack[]} lacks @param {TimeFrame} frame */
export function paintPlot(all, lacks, frame) {
  const {width, height} = frame;
  const shades = lacks.flatMap((lack) => lack.shades.map(({after, before}) => svgElement("rect", {
    class: `gap ${stateOf(lack)}`, x: frame.xOf(after), height,
    width: Math.max(frame.xOf(before) - frame.xOf(after), 2),
  })));
  const {ticks, shareOf} = axisOf(all);
  const yOf = (/** @type {number} */ value) =>
    height - MARGIN - shareOf(value) * (height - 2 * MARGIN);
  return [
    ...ticks.map(({value}) => svgElement("path", {class: "grid", d: `M0 ${yOf(value)}H${width}`})),
    svgElement("path", {class: "grid", d: `M0 ${height}H${width}`}),
    ...shades,
    ...all.flatMap((series) => paintSeries(series, frame, yOf)),
    ...ticks.map(({value, label}) =>
      svgElement("text", {class: "value-label", x: -6, y: yOf(value)}, label)),
  ];
}

/** @param {Point[]} points @param {number} time */
export function nearestFirst(points, time) {
  return [...points].sort((a, b) => Math.abs(middleOf(a) - time) - Math.abs(middleOf(b) - time));
}

/** @param {Point[]} points @param {number} time @param {number} reach */
export function pointAt(points, time, reach) {
  const next = points.findIndex((point) => middleOf(point) >= time);
  const near = next < 0 ? points.slice(-1) : points.slice(Math.max(next - 1, 0), next + 1);
  const isOnLine = near.length === 2 && !near[1].isBroken;
  return nearestFirst(near, time)
      .find((point) => isOnLine || Math.abs(middleOf(point) - time) <= reach);
}
