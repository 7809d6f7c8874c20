// The plot of a PromQL query, over one child or the whole fleet: its field, its legend and notes.

import {ageShownIn} from "./age.js";
import {ApiError, get, rangeParameters} from "./api.js";
import {find, setAttribute, setNotice, setText, setTexts} from "./dom.js";
import {SECOND, formatCount, formatSeconds, formatTime, listed} from "./format.js";
import {lacksAt, showLacks} from "./lack_list.js";
import {isSwitchedOn, showLegend} from "./legend.js";
import {go, here, linkNearby} from "./place.js";
import {
  axisOf, latestOf, middleOf, nearestFirst, paintPlot, pointAt, pointsOf,
} from "./plot_lines.js";
import {Poller, restByWork} from "./poller.js";
import {QueryField} from "./query_field.js";
import {TimeFrame} from "./time_frame.js";

/** @typedef {import("./plot_lines.js").Series} Series */

const PIXELS_PER_STEP = 2;
const MAX_COLUMNS = 1000;
const CURSOR_REACH_PIXELS = 6;
// The parent ends a query at its --query-timeout, and says so. This is for a link that has died.
const TIMEOUT = 180 * SECOND;
// Asking again would fail again: the query is faulty, or it is past a limit.
const FINAL_STATUSES = [400, 422];
// A request's first line may have 8 KiB.
const MAX_ENCODED_QUERY = 7000;

/** @param {Plot} plot @param {Series[]} series */
function describePlot({stepMillis, matches, isSelector, hasCounters, hasHistograms}, series) {
  const points = series.flatMap((each) => each.points);
  const step = stepMillis < SECOND ? `${stepMillis} ms` : formatSeconds(stepMillis / SECOND);
  const isRate = isSelector && here().view === "rate";
  let state = `The least and greatest ${isRate ? "rate" : "value"} of every ${step}`;
  if (!isSelector) state = `Evaluated every ${step}`;
  if (points.length === 0) state = `No ${isSelector ? "samples" : "result"} in this range`;
  return listed([
    matches > series.length && `The first ${series.length} of ${formatCount(matches)} series: ` +
        "narrow the query for the others",
    state,
    isRate && hasCounters && "A fall counts as a restart from 0",
    hasHistograms && "A histogram is drawn as its count",
    points.some(({others}) => others.length > 0) && "▲\u00a0+Inf, ▼\u00a0-Inf, ◆\u00a0NaN",
  ]);
}

export class PlotView {
  constructor() {
    this.root = find("#plot");
    this.rangeNow = () => ({after: 0, before: 1});
    /** @type {Plot | undefined} */
    this.plot = undefined;
    /** @type {Series[]} */
    this.series = [];
    this.isRate = false;
    this.note = "";
    this.placeKey = "";
    this.queryKey = "";
    /** It was chosen, and has yet to be drawn at its full height. */
    this.isAwaited = false;
    this.age = ageShownIn(find(".age", this.root));
    /** @type {TimeFrame} */
    this.frame = new TimeFrame(
        find(".frame", this.root),
        () => paintPlot(this.shownSeries(), this.plot?.lacks ?? [], this.frame),
        (time) => this.read(time));
    this.poller = new Poller(
        (signal) => this.load(signal), (error) => this.fail(error), restByWork());
    this.field = new QueryField((query) => {
      if (query !== here().query) go({query, off: "", view: ""});
      else if (query) this.poller.start();
    });
    find("#rate").addEventListener("click", () => go({view: here().view === "rate" ? "" : "rate"}));
    find("#percentile").addEventListener("click", () => {
      go({query: this.plot?.percentileQuery, off: "", view: ""});
      // The button goes with the selector.
      find("#plot-title").focus({preventScroll: true});
    });
  }

  bringIntoView() {
    find("#plot-title").focus({preventScroll: true});
    this.root.scrollIntoView({block: "nearest"});
    this.isAwaited = true;
  }

  /**
   * Both views have this one plot, each in a place of its own.
   * @param {HTMLElement} home
   * @param {() => Span} rangeNow
   */
  show(home, rangeNow) {
    if (this.root.parentElement !== home) home.append(this.root);
    this.rangeNow = rangeNow;
    // A long plot is dear, so it is not read again for what leaves its samples as they are.
    const placeKey = linkNearby({search: "", only: "", charts: "", gap: "", page: "", off: ""});
    if (placeKey === this.placeKey) {
      this.redraw(this.frame.range);
      return;
    }
    this.placeKey = placeKey;
    const {child, query, view} = here();
    const queryKey = JSON.stringify([child, query]);
    if (queryKey !== this.queryKey) {
      this.queryKey = queryKey;
      this.clear();
      this.field.showError("", false);
      this.field.show(query, child ? "A PromQL query, or choose a chart" : "A PromQL query");
      setNotice(find("#plot-help"), query && "Reading…");
    }
    setAttribute(find("#rate"), "aria-pressed", view === "rate");
    if (query) this.poller.start();
    else this.poller.stop();
  }

  stop() {
    this.placeKey = "";
    this.poller.stop();
  }

  /** For figures that the next token may have no right to. */
  forget() {
    this.stop();
    this.queryKey = "";
  }

  clear() {
    this.age.set(0);
    for (const part of ["#plot-body", "#plot-help", "#rate", "#percentile"]) {
      find(part).hidden = true;
    }
  }

  /** @param {Error} error */
  fail(error) {
    const isFinal = error instanceof ApiError && FINAL_STATUSES.includes(error.status);
    if (isFinal) this.poller.stop();
    if (isFinal || find("#plot-body").hidden) this.clear();
    const fault = error.message.replace(/^invalid parameter "query": /, "");
    this.field.showError(isFinal ? fault : `Cannot plot it: ${fault}.`, isFinal);
  }

  /** @param {AbortSignal} signal */
  async load(signal) {
    const {child, query} = here();
    if (String(new URLSearchParams({query})).length > MAX_ENCODED_QUERY) {
      throw new ApiError(400, "The query is too long for this page. POST it to the query API.");
    }
    const view = here().view === "rate" ? "rate" : "";
    const asked = Date.now();
    const range = this.rangeNow();
    const columns = Math.min(Math.ceil(this.root.clientWidth / PIXELS_PER_STEP) || 1, MAX_COLUMNS);
    const parameters = {child, query, view, columns, ...rangeParameters(range)};
    this.draw(await get("plot", parameters, signal, TIMEOUT), range);
    this.age.set(asked);
  }

  /** @param {Plot} plot @param {Span} range */
  draw(plot, range) {
    this.plot = plot;
    this.series = plot.lines.map((line, colour) => ({
      labels: line.labels, colour, points: pointsOf(line), latest: latestOf(line),
    }));
    this.note = describePlot(plot, this.series);
    this.isRate = plot.isSelector && here().view === "rate";
    find("#rate").hidden = !plot.isSelector;
    find("#percentile").hidden = !plot.percentileQuery;
    setNotice(find("#plot-help"), listed([plot.sharedLabels, plot.help]));
    setTexts(find("#plot-notes"), "li", plot.notes);
    showLacks(plot.lacks);
    this.field.showError("", false);
    find("#plot-body").hidden = false;
    this.redraw(range);
    if (this.isAwaited && this.root.contains(document.activeElement)) {
      this.root.scrollIntoView({block: "nearest"});
    }
    this.isAwaited = false;
  }

  shownSeries() {
    return this.series.filter(isSwitchedOn);
  }

  /** @param {Span} range */
  redraw(range) {
    const longest = Math.max(3, ...axisOf(this.shownSeries()).ticks.map(({label}) => label.length));
    this.frame.root.style.marginLeft = `${longest * 0.5 + 0.5}em`;
    this.frame.draw(range);
  }

  /**
   * Without a cursor, the legend has each series' last sample.
   * @param {number | undefined} time
   */
  read(time) {
    const {range, width} = this.frame;
    const reach = (range.before - range.after) / width * CURSOR_REACH_PIXELS;
    const readings = this.series.map((series) => ({
      series, point: time === undefined ? series.latest : pointAt(series.points, time, reach),
    }));
    const drawn = readings.flatMap(({series, point}) => point && isSwitchedOn(series) ? point : []);
    const main = nearestFirst(drawn, time ?? range.before).at(0);
    const {when, words} = showLegend(readings, main, this.isRate);
    let at = when && `Last ${this.plot?.isSelector ? "sample" : "value"} ${when}`;
    if (time !== undefined) {
      at = when ? when[0].toUpperCase() + when.slice(1) : `Near ${formatTime(time)}`;
      at = listed([at, lacksAt(this.plot?.lacks ?? [], time)]);
    }
    setText(find("#plot-time"), at);
    setText(find(".readout", this.root), this.note);
    return {text: `${at}: ${words}`, time: main && middleOf(main)};
  }
}
