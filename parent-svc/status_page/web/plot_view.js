// The plot of the chosen chart: loading it piece by piece, its legend and its notes.

import {ageShownIn} from "./age.js";
import {ApiError, get, rangeParameters} from "./api.js";
import {find, findAs, setAttribute, setText} from "./dom.js";
import {SECOND, formatCount, formatPercent, formatSeconds, formatTime, listed} from "./format.js";
import {isSwitchedOn, showLegend} from "./legend.js";
import {bindSearch, go, here, linkNearby} from "./place.js";
import {
  axisOf, latestOf, middleOf, nearestFirst, paintPlot, pointAt, pointsOf,
} from "./plot_lines.js";
import {Poller, restByWork} from "./poller.js";
import {TimeFrame} from "./time_frame.js";

/** @typedef {import("./plot_lines.js").Series} Series */

const PIXELS_PER_STEP = 2;
const MAX_COLUMNS = 1000;
const CURSOR_REACH_PIXELS = 6;

/** @param {Plot} plot @param {Series[]} series @param {Span} range */
function describePlot({stepMillis, resume, matches, isCounter}, series, {after, before}) {
  const points = series.flatMap((each) => each.points);
  const step = stepMillis < SECOND ? `${stepMillis} ms` : formatSeconds(stepMillis / SECOND);
  const isRate = here().view === "rate";
  let state = `The least and greatest ${isRate ? "rate" : "value"} of every ${step}`;
  if (resume) state = `Reading… ${formatPercent((resume - after) / (before - after))}`;
  else if (matches === 0 && here().series) state = "No series matches";
  else if (points.length === 0) state = "No samples in this range";
  return listed([
    matches > series.length &&
        `The first ${series.length} of ${formatCount(matches)} series: search for the others`,
    state,
    isRate && isCounter && "A fall counts as a restart from 0",
    points.some(({others}) => others.length > 0) && "▲\u00a0+Inf, ▼\u00a0-Inf, ◆\u00a0NaN",
  ]);
}

export class PlotView {
  /** @param {() => Span} rangeNow */
  constructor(rangeNow) {
    this.rangeNow = rangeNow;
    this.root = find("#plot");
    this.search = findAs("#series-search", HTMLInputElement);
    /** @type {Series[]} */
    this.series = [];
    /** @type {GapGroup[]} */
    this.gaps = [];
    this.isRate = false;
    this.note = "";
    this.placeKey = "";
    this.chartKey = "";
    this.isComplete = false;
    /** It was chosen, and has yet to be drawn at its full height. */
    this.isAwaited = false;
    this.age = ageShownIn(find(".age", this.root));
    /** @type {TimeFrame} */
    this.frame = new TimeFrame(
        find(".frame", this.root), () => paintPlot(this.shownSeries(), this.gaps, this.frame),
        (time) => this.read(time));
    this.poller = new Poller(
        (signal) => this.load(signal), (error) => this.fail(error), restByWork());
    bindSearch(this.search, "series");
    find("#rate").addEventListener("click", () => go({view: here().view === "rate" ? "" : "rate"}));
  }

  bringIntoView() {
    find("#plot-title").focus({preventScroll: true});
    this.root.scrollIntoView({block: "nearest"});
    this.isAwaited = true;
  }

  show() {
    // A long plot is dear, so it is not read again for what leaves its samples as they are.
    const placeKey = linkNearby({charts: "", gap: "", page: "", off: ""});
    if (placeKey === this.placeKey && this.poller.isWanted) {
      this.redraw(this.frame.range);
      return;
    }
    this.placeKey = placeKey;
    const {child, chart, job, instance} = here();
    const chartKey = JSON.stringify([child, chart, job, instance]);
    if (chartKey !== this.chartKey) {
      this.chartKey = chartKey;
      this.age.set(0);
      this.search.hidden = true;
      find("#plot-body").hidden = true;
      setText(find(".error", this.root), "");
      setText(find("#plot-title"), chart || "Plot");
      setText(find("#plot-help"), chart ? "Reading…" : "Choose a chart to plot it.");
    }
    find("#rate").hidden = !chart;
    setAttribute(find("#rate"), "aria-pressed", here().view === "rate");
    this.isComplete = false;
    if (chart) this.poller.start();
    else this.poller.stop();
  }

  /** @param {Error} error */
  fail(error) {
    if (error instanceof ApiError && error.status === 404) find("#plot-body").hidden = true;
    if (find("#plot-body").hidden) setText(find("#plot-help"), "");
    setText(find(".error", this.root), `Cannot read the chart: ${error.message}.`);
  }

  /** @param {AbortSignal} signal */
  async load(signal) {
    const {child, chart, job, instance, series: search} = here();
    const view = here().view === "rate" ? "rate" : "";
    const asked = Date.now();
    const range = this.rangeNow();
    const columns = Math.min(Math.ceil(this.root.clientWidth / PIXELS_PER_STEP) || 1, MAX_COLUMNS);
    const query = {child, chart, job, instance, search, view, columns, ...rangeParameters(range)};
    /** @type {Map<string, Series>} */
    const series = new Map();
    /** @type {number | undefined} */
    let resume;
    do {
      /** @type {Plot} */
      const plot = await get("plot", {...query, resume: resume && resume / SECOND}, signal);
      for (const [colour, line] of plot.lines.entries()) {
        const earlier = series.get(line.labels);
        series.set(line.labels, {
          labels: line.labels, colour,
          points: [...earlier?.points ?? [], ...pointsOf(line)],
          latest: latestOf(line) ?? earlier?.latest,
        });
      }
      ({resume} = plot);
      // A whole plot stays until its successor is whole too.
      if (resume === undefined || !this.isComplete) this.draw(plot, [...series.values()], range);
    } while (resume !== undefined);
    this.isComplete = true;
    this.age.set(asked);
  }

  /** @param {Plot} plot @param {Series[]} series @param {Span} range */
  draw(plot, series, range) {
    const {job, instance, series: search} = here();
    this.note = describePlot(plot, series, range);
    this.series = series;
    this.gaps = plot.gaps;
    this.isRate = here().view === "rate";
    this.search.hidden = plot.matches <= 1 && !search && this.search !== document.activeElement;
    const about = [job && `job ${job}`, instance && `instance ${instance}`, plot.help];
    setText(find("#plot-help"), listed(about));
    setText(find(".error", this.root), "");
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
    let at = when && `Last sample ${when}`;
    if (time !== undefined) {
      at = when ? when[0].toUpperCase() + when.slice(1) : `Near ${formatTime(time)}`;
    }
    setText(find("#plot-time"), at);
    setText(find(".readout", this.root), this.note);
    return {text: `${at}: ${words}`, time: main && middleOf(main)};
  }
}
