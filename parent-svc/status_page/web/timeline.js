// For each column of time, the share of a child's charts that is in each state.

import {find, setText, svgElement} from "./dom.js";
import {counted, formatSpan} from "./format.js";
import {TimeFrame} from "./time_frame.js";

/** From the bottom up. */
const KINDS = /** @type {const} */ (["held", "unchecked", "silent", "pending", "skipped", "lost"]);
const NAMES = {
  held: "held", unchecked: "not checked", silent: "not collected",
  pending: "pending", skipped: "skipped", lost: "lost",
};
// So that the loss of one chart in a million still shows.
const THINNEST_BAND = 6;
// Less than this is only the rows that have come in since the check.
const NOTABLE_UNCHECKED_SHARE = 0.01;
const PIXELS_PER_COLUMN = 3;
const MAX_COLUMNS = 1000;

/** @param {typeof KINDS[number]} kind */
function thinnestBandOf(kind) {
  return kind === "unchecked" ? 0 : THINNEST_BAND;
}

/** @param {Timeline} timeline */
function hasMuchUnchecked(timeline) {
  const total = (/** @type {number[]} */ depths) => depths.reduce((sum, depth) => sum + depth, 0);
  return total(timeline.unchecked) > total(timeline.held) * NOTABLE_UNCHECKED_SHARE;
}

export class TimelineView {
  constructor() {
    /** @type {Timeline | undefined} */
    this.timeline = undefined;
    /** @type {TimeFrame} */
    this.frame = new TimeFrame(find("#timeline .frame"), () => this.paint(), (at) => this.read(at));
  }

  static columns() {
    return Math.min(Math.ceil(document.body.clientWidth / PIXELS_PER_COLUMN), MAX_COLUMNS);
  }

  /** @param {Timeline} timeline */
  show(timeline) {
    this.timeline = timeline;
    find("#unchecked-key").hidden = !hasMuchUnchecked(timeline);
    this.frame.draw(timeline.range);
  }

  /** Whether asking again at once would fill in more of it. */
  isFillingIn() {
    return Boolean(this.timeline?.isChecking && hasMuchUnchecked(this.timeline));
  }

  paint() {
    const {timeline, frame: {width, height}} = this;
    if (!timeline) return [];
    const paths = Object.fromEntries(KINDS.map((kind) => [kind, ""]));
    const columnWidth = width / timeline.held.length;
    const edge = (/** @type {number} */ column) => (column * columnWidth).toFixed(1);
    for (let column = 0; column < timeline.held.length; ++column) {
      const kinds = KINDS.filter((kind) => timeline[kind][column] > 0);
      const total = kinds.reduce((sum, kind) => sum + timeline[kind][column], 0);
      const shared = kinds.reduce((rest, kind) => rest - thinnestBandOf(kind), height);
      let bottom = height;
      for (const kind of kinds) {
        const top = bottom - thinnestBandOf(kind) - shared * timeline[kind][column] / total;
        paths[kind] += `M${edge(column)} ${bottom.toFixed(1)}V${top.toFixed(1)}` +
            `H${edge(column + 1)}V${bottom.toFixed(1)}z`;
        bottom = top;
      }
    }
    return [
      svgElement("rect", {class: "track", width, height}),
      ...KINDS.filter((kind) => paths[kind])
          .map((kind) => svgElement("path", {class: kind, d: paths[kind]})),
    ];
  }

  /** @param {number | undefined} time */
  read(time) {
    const {timeline} = this;
    const readout = find("#timeline .readout");
    if (!timeline || time === undefined) {
      const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
      let note = `The height is the share of charts. Drag to zoom. Times are in ${zone}.`;
      if (this.isFillingIn()) note = "Reading the samples, to find when nothing was collected…";
      else if (timeline && hasMuchUnchecked(timeline)) note = "Zoom in to check the rest.";
      setText(readout, note);
      return {text: ""};
    }
    const {after, before} = timeline.range;
    const length = (before - after) / timeline.held.length;
    const column = Math.min(Math.floor((time - after) / length), timeline.held.length - 1);
    const states = KINDS.filter((kind) => timeline[kind][column] > 0)
        .map((kind) => `${counted(Math.ceil(timeline[kind][column]), "chart")} ${NAMES[kind]}`)
        .join(", ") || "nothing is known of this time";
    const start = after + column * length;
    const text = `${formatSpan({after: start, before: start + length})}: ${states}`;
    setText(readout, text);
    return {text};
  }
}
