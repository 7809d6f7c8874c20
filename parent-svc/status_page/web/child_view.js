// One child: its figures, its timeline and gaps, its coverage, its charts and a plot.

import {ApiError, get, rangeParameters} from "./api.js";
import {ChartListView} from "./chart_list.js";
import {
  faultOf, lastContactOf, showFigure, showStatus, strandedSecondsOf, timeLeftOf,
} from "./child_status.js";
import {showAnswered, showRecalled} from "./connection.js";
import {CoverageView} from "./coverage_view.js";
import {find, setNotice, setText} from "./dom.js";
import {
  UNKNOWN, counted, formatCount, formatPercent, formatSeconds, formatTime, formatValue, listed,
} from "./format.js";
import {showGaps} from "./gap_list.js";
import {here} from "./place.js";
import {INTERVAL, Poller} from "./poller.js";
import {chosenRange, fittingPreset} from "./range.js";
import {TimelineView} from "./timeline.js";

const NOTABLE_SKEW_SECONDS = 5;
const INTERVAL_WHILE_FILLING_IN = 200;

/** @param {ChildRow} row @param {ChildDetail} [detail] */
function describe(row, detail) {
  const {child, peer, address, paused, clockSkew} = row.replication;
  const skew = parseFloat(clockSkew ?? "0");
  return listed([
    detail && `${counted(detail.charts, "chart")}, ${formatCount(detail.series)} series`,
    address,
    peer && peer !== child && `through ${peer}`,
    lastContactOf(row) !== UNKNOWN && `last contact ${lastContactOf(row)}`,
    paused && "backfill is paused",
    Math.abs(skew) >= NOTABLE_SKEW_SECONDS &&
        `its clock is ${formatSeconds(Math.abs(skew))} ${skew > 0 ? "ahead" : "behind"}`,
  ]);
}

/** @param {ChildRow} row */
function describePace({state, replication: {connected, paused, backfillSamplesPerSecond: pace}}) {
  if (state === "CHILD_STATE_OTHER_SHARD") return "another parent copies it";
  if (state === "CHILD_STATE_UP_TO_DATE") return "nothing to fetch";
  if (state === "CHILD_STATE_ENDED") return "it is not expected back";
  if (state === "CHILD_STATE_RETIRED") return "it is gone for good";
  if (!connected) return "waiting for the child";
  if (paused) return "Admin.Resume lets it go on";
  return `${formatValue(Math.round(pace), 3)} samples a second`;
}

/** @param {ChildRow} row */
function showFigures(row) {
  const {completion, completeUntil} = row.replication;
  setText(find("#child-progress dd"), formatPercent(completion));
  const bound = completion === 1 ? "the newest sample is from" : "complete until";
  showFigure("#child-lag", formatSeconds(row.lagSeconds),
             completeUntil && `${bound} ${formatTime(Date.parse(completeUntil))}`);
  showFigure("#child-left", timeLeftOf(row), describePace(row));

  const {lostSeconds: lost = 0, skippedSeconds: skipped = 0} = row.gaps ?? {};
  const note = skipped ? `${formatSeconds(skipped)} skipped by choice` : "";
  const stranded = strandedSecondsOf(row);
  const tile = "#child-lost";
  const unfetched = "not fetched before it ended";
  const more = stranded ? `and ${formatSeconds(stranded)} ${unfetched}` : note;
  if (lost) showFigure(tile, formatSeconds(lost), more || "in one chart or more", "bad");
  else if (!row.gaps) showFigure(tile, UNKNOWN, "still checking");
  else if (completion === 1) showFigure(tile, "Nothing", note || "no span is lost", "good");
  else if (stranded) showFigure(tile, formatSeconds(stranded), unfetched, "bad");
  else if (row.state === "CHILD_STATE_ENDED") showFigure(tile, "Nothing", "of what it announced");
  else showFigure(tile, "Nothing so far", note || "known once it has caught up");
}

export class ChildView {
  /**
   * @param {(error: Error) => void} fail
   * @param {(child: string) => {row?: ChildRow, taken: number}} lastRowOf From the fleet's view.
   * @param {import("./plot_view.js").PlotView} plot
   * @param {import("./range.js").RangeControls} controls
   */
  constructor(fail, lastRowOf, plot, controls) {
    this.root = find("#child");
    this.lastRowOf = lastRowOf;
    /** Whose figures the view holds, even while hidden, and when they were taken. */
    this.child = "";
    this.taken = 0;
    /** The range for a URL without one. It is chosen once, so that the timeline holds still. */
    this.preset = "";
    /** @type {Span | undefined} */
    this.extent = undefined;
    this.controls = controls;
    this.timeline = new TimelineView();
    this.plot = plot;
    this.coverage = new CoverageView(() => chosenRange(this.preset, this.extent));
    this.charts = new ChartListView(() => this.plot.bringIntoView());
    find("#gaps").addEventListener("click", ({target}) => {
      const place = target instanceof HTMLAnchorElement ? target.hash.slice(1) : "";
      if (new URLSearchParams(place).has("gap")) this.charts.bringIntoView();
    });
    this.poller = new Poller((signal) => this.load(signal), (error) => {
      if (error instanceof ApiError && error.status === 404) this.showAbsent();
      else fail(error);
    }, () => this.timeline.isFillingIn() ? INTERVAL_WHILE_FILLING_IN : INTERVAL);
    /** Runs whenever the view has been filled. */
    this.onShown = () => {};
  }

  show() {
    if (here().child !== this.child || this.root.hidden) this.open(here().child);
    if (this.preset) this.showCharts();
    this.poller.start();
  }

  /**
   * Shows the last figures that the page has of the child, since an answer may be long in coming.
   * @param {string} child
   */
  open(child) {
    this.hide();
    const {row, taken} = this.lastRowOf(child);
    if (child !== this.child || (row && taken > this.taken)) {
      this.child = child;
      this.taken = row ? taken : 0;
      setText(find("h1", this.root), child);
      setText(find(".state", this.root), "");
      setNotice(find("#child-error"), "");
      this.charts.clear();
      this.coverage.clear();
      find("#child-history").hidden = true;
      find("#child-body").hidden = !row;
      if (row) this.showRow(row);
    }
    showRecalled(this.taken);
    this.root.hidden = false;
    this.onShown();
  }

  hide() {
    this.poller.stop();
    this.stopCharts();
    this.root.hidden = true;
  }

  /** For figures that the next token may have no right to. */
  forget() {
    this.hide();
    this.child = "";
  }

  showCharts() {
    this.charts.show();
    this.plot.show(find(".plot-home", this.root), () => chosenRange(this.preset, this.extent));
    this.coverage.show();
  }

  stopCharts() {
    this.charts.poller.stop();
    if (this.preset) this.plot.stop();
    this.coverage.poller.stop();
    this.preset = "";
  }

  showAbsent() {
    this.taken = showAnswered(find("#parent-name").textContent ?? "", this.child, Date.now());
    this.stopCharts();
    setText(find(".state", this.root), "");
    setNotice(find("#child-error"), "This parent has no child of this name.");
    for (const part of ["#child-body", "#child-history"]) find(part).hidden = true;
  }

  /** @param {ChildRow} row @param {ChildDetail} [detail] */
  showRow(row, detail) {
    showStatus(this.root, row);
    setText(find("#child-about"), describe(row, detail));
    setNotice(find("#child-fault"), faultOf(row));
    showFigures(row);
  }

  /** @param {AbortSignal} signal */
  async load(signal) {
    const {child} = this;
    let {preset, extent} = this;
    if (!preset) {
      // The range is not chosen yet, so this asks for none to be read.
      const first = await get("child", {child, ...rangeParameters({after: 0, before: 1})}, signal);
      preset = fittingPreset(first);
      ({extent} = first);
    }
    const range = chosenRange(preset, extent);
    const columns = TimelineView.columns();
    const asked = Date.now();
    const detail = await get("child", {child, columns, ...rangeParameters(range)}, signal);
    const isFirst = !this.preset;
    this.preset = preset;
    this.extent = detail.extent;
    this.taken = showAnswered(detail.parent, child, asked, detail.ageSeconds);
    this.showRow(detail.row, detail);
    showGaps(detail.gaps);
    this.controls.show(find(".range-home", this.root), range, preset);
    setNotice(find("#child-error"), "");
    for (const part of ["#child-body", "#child-history"]) find(part).hidden = false;
    this.timeline.show(detail.timeline);
    if (isFirst) this.showCharts();
  }
}
