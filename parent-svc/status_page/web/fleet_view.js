// The fleet: the summary, a plot, and the worst children that match the search.

import {get} from "./api.js";
import {
  STATES, faultOf, lastContactOf, showStatus, stateOf, strandedSecondsOf, timeLeftOf,
} from "./child_status.js";
import {showAnswered, showRecalled} from "./connection.js";
import {find, findAs, fromTemplate, setAttribute, setRows, setText} from "./dom.js";
import {children, countChildren, showSummary} from "./fleet_summary.js";
import {UNKNOWN, formatCount, formatPercent, formatSeconds, listed} from "./format.js";
import {amend, bindSearch, here, linkTo} from "./place.js";
import {Poller} from "./poller.js";
import {showProblems} from "./problems.js";
import {chosenRange} from "./range.js";

const FIRST_ROWS = 100;
const MAX_ROWS = 1000;
const WITH_LOSSES = "lost";
const USUAL_PRESET = "1h";

/** @param {HTMLElement} cell @param {ChildRow} row */
function showLosses(cell, row) {
  const {gaps} = row;
  let text = gaps ? "none" : "checking";
  const lost = gaps?.lostSeconds ? formatSeconds(gaps.lostSeconds) : "";
  const stranded = strandedSecondsOf(row) > 0 &&
      `${formatSeconds(strandedSecondsOf(row))} not\u00a0fetched`;
  if (lost || stranded) text = listed([lost, stranded]);
  else if (gaps?.skippedSeconds) text = `none, ${formatSeconds(gaps.skippedSeconds)} skipped`;
  setText(cell, text);
  setAttribute(cell, "data-tone", lost || stranded ? "bad" : "quiet");
}

/** @param {ChildRow} row */
function lastSeenOf(row) {
  const {child, peer, address, connected} = row.replication;
  if (connected || !stateOf(row).isBehind || !address) return "";
  return `Last seen ${peer && peer !== child ? `through ${peer} ` : ""}at ${address}`;
}

/** @param {HTMLElement} element @param {ChildRow} row */
function showRow(element, row) {
  const {child, completion} = row.replication;
  const link = find("a", element);
  setText(link, child);
  setAttribute(link, "href", linkTo({child}));
  showStatus(element, row);
  setText(find(".fault", element), listed([lastSeenOf(row), faultOf(row)]));
  showLosses(find(".losses", element), row);
  const cells = {
    ".progress span": formatPercent(completion),
    ".left": timeLeftOf(row),
    ".lag": formatSeconds(row.lagSeconds),
    ".contact": lastContactOf(row),
  };
  for (const [selector, text] of Object.entries(cells)) {
    const cell = find(selector, element);
    setText(cell, text);
    cell.classList.toggle("is-quiet", text === UNKNOWN || !stateOf(row).isBehind);
  }
}

/** @param {Fleet} fleet */
function showFilters(fleet) {
  const {only} = here();
  const filters = [
    {id: "", name: "All", count: countChildren(fleet)},
    ...STATES.map(({id, name}) => ({id, name, count: fleet.states[id] ?? 0})),
    {id: WITH_LOSSES, name: "With losses", count: fleet.childrenWithLosses},
  ].filter(({id, count}) => count > 0 || id === "" || id === only);
  const create = () => document.createElement("button");
  setRows(find("#filters"), filters, ({id}) => id, create, (button, {id, name, count}) => {
    setText(button, `${name} ${formatCount(count)}`);
    setAttribute(button, "aria-pressed", id === only);
    button.onclick = () => amend({only: id});
  });
}

/** @param {Fleet} fleet */
function describeCount(fleet) {
  const shown = fleet.children.length;
  if (countChildren(fleet) === 0) {
    return "Name children with --child, --children-dns or --children-file, or let them dial in.";
  }
  if (shown === 0) return "No child matches.";
  if (shown === fleet.matches) return children(shown);
  return `The worst ${formatCount(shown)} of ${children(fleet.matches)}`;
}

export class FleetView {
  /**
   * @param {(error: Error) => void} fail
   * @param {import("./plot_view.js").PlotView} plot
   * @param {import("./range.js").RangeControls} controls
   */
  constructor(fail, plot, controls) {
    this.root = find("#fleet");
    this.plot = plot;
    this.controls = controls;
    this.limit = FIRST_ROWS;
    /** @type {ChildRow[]} */
    this.rows = [];
    /** When the figures were taken, and 0 while there are none. */
    this.taken = 0;
    this.poller = new Poller((signal) => this.load(signal), fail);
    bindSearch(findAs("#fleet-search", HTMLInputElement), "search");
    find("#fleet-more").addEventListener("click", () => {
      this.limit = MAX_ROWS;
      this.poller.start();
    });
    /** Runs whenever the view has been filled. */
    this.onShown = () => {};
  }

  show() {
    if (this.root.hidden) {
      showRecalled(this.taken);
      this.root.hidden = this.taken === 0;
      if (this.taken) this.onShown();
    }
    if (this.taken) this.showPlot();
    this.poller.start();
  }

  showPlot() {
    const rangeNow = () => chosenRange(USUAL_PRESET, undefined);
    const home = find(".range-home", this.root);
    home.hidden = !here().query;
    this.controls.show(home, rangeNow(), USUAL_PRESET);
    this.plot.show(find(".plot-home", this.root), rangeNow);
  }

  hide() {
    this.poller.stop();
    if (!this.root.hidden) this.plot.stop();
    this.root.hidden = true;
  }

  /** For figures that the next token may have no right to. */
  forget() {
    this.hide();
    this.rows = [];
    this.taken = 0;
  }

  /** @param {string} child */
  lastRowOf(child) {
    return {row: this.rows.find((row) => row.replication.child === child), taken: this.taken};
  }

  /** @param {AbortSignal} signal */
  async load(signal) {
    const {search, only} = here();
    const isKnown = only === WITH_LOSSES || STATES.some(({id}) => id === only);
    const query = {search, only: isKnown ? only : "", limit: this.limit};
    const asked = Date.now();
    const fleet = await get("fleet", query, signal);
    this.taken = showAnswered(fleet.parent.name, "Children", asked, fleet.ageSeconds);
    this.rows = fleet.children;
    showSummary(fleet);
    showProblems(fleet);
    showFilters(fleet);
    setRows(find("#children tbody"), fleet.children, (row) => row.replication.child,
            () => fromTemplate("#child-row"), showRow);
    setText(find("#fleet-count"), describeCount(fleet));
    find("#fleet-more").hidden = fleet.matches <= this.limit || this.limit === MAX_ROWS;
    this.root.hidden = false;
    this.showPlot();
    this.onShown();
  }
}
