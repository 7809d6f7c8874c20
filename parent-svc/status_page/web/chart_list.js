// The charts of a child that match the search and the chosen gap, as links to their plots.

import {ageShownIn} from "./age.js";
import {get, rangeParameters} from "./api.js";
import {find, findAs, fromTemplate, setAttribute, setRows, setText} from "./dom.js";
import {counted, formatCount, formatSeconds, formatSpan, listed} from "./format.js";
import {chosenGap} from "./gap_list.js";
import {bindSearch, go, here, linkNearby} from "./place.js";
import {Poller, restByWork} from "./poller.js";

/** @param {HTMLElement} element @param {ChartRow} row */
function showRow(element, {name, job, instance, selector, series, gaps}) {
  const link = find("a", element);
  const isCurrent = here().query === selector;
  setAttribute(link, "href", linkNearby(isCurrent ? {} : {query: selector, off: "", view: ""}));
  setAttribute(link, "aria-current", isCurrent);
  setText(find("bdi", element), name);
  setText(find(".muted", element), listed([
    `${formatCount(series)} series`, job, instance,
    gaps.pendingSeconds > 0 && `${formatSeconds(gaps.pendingSeconds)} pending`,
    gaps.skippedSeconds > 0 && `${formatSeconds(gaps.skippedSeconds)} skipped`,
  ]));
  const losses = find(".losses", element);
  setText(losses, `${formatSeconds(gaps.lostSeconds)} lost`);
  setAttribute(losses, "data-tone", "bad");
  losses.hidden = gaps.lostSeconds === 0;
}

/** @param {ChartList} list */
function describeCount({charts, matches, earlier}) {
  if (matches === 0 && (here().charts || here().gap)) return "No chart matches.";
  if (charts.length === matches) return counted(matches, "chart");
  const shown = `${formatCount(earlier + 1)} to ${formatCount(earlier + charts.length)}`;
  return `${shown} of ${counted(matches, "chart")}`;
}

export class ChartListView {
  /** @param {() => void} onChoose Runs when a chart is chosen. */
  constructor(onChoose) {
    this.root = find("#charts");
    this.list = find("#chart-list");
    /** @type {ChartRow[]} */
    this.rows = [];
    this.page = 1;
    this.queryKey = "";
    this.age = ageShownIn(find(".age", this.root));
    this.poller = new Poller(
        (signal) => this.load(signal),
        (error) => setText(find("#chart-count"), `The list is not fresh: ${error.message}.`),
        restByWork());
    bindSearch(findAs("#chart-search", HTMLInputElement), "charts", {page: ""});
    find("#gap-filter button").addEventListener("click", () => {
      go({gap: "", page: ""});
      find("#chart-search").focus();
    });
    find("#previous-charts").addEventListener("click", () => go({page: String(this.page - 1)}));
    find("#next-charts").addEventListener("click", () => go({page: String(this.page + 1)}));
    this.list.addEventListener("click", (event) => {
      const isElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
      if (!isElsewhere && event.target instanceof Element && event.target.closest("a")) onChoose();
    });
    this.list.addEventListener("keydown", (event) => this.takeKey(event));
    this.list.addEventListener("focusin", () => this.keepOneTabStop());
  }

  show() {
    this.draw(this.rows);
    this.poller.start();
  }

  clear() {
    this.draw([]);
    this.age.set(0);
    setText(find("#chart-count"), "");
    for (const part of ["#gap-filter", "#chart-pages"]) find(part).hidden = true;
  }

  bringIntoView() {
    find("h2", this.root).focus({preventScroll: true});
    this.root.scrollIntoView({block: "nearest"});
  }

  links() {
    return [...this.list.querySelectorAll("a")];
  }

  /** The list is one stop for the Tab key, and the arrows move within it. */
  keepOneTabStop() {
    const links = this.links();
    const stop = links.find((link) => link === document.activeElement) ??
        links.find((link) => link.getAttribute("aria-current") === "true") ?? links[0];
    for (const link of links) setAttribute(link, "tabindex", link === stop ? 0 : -1);
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    const links = this.links();
    const at = links.findIndex((link) => link === document.activeElement);
    const to = new Map([
      ["ArrowUp", at - 1], ["ArrowDown", at + 1], ["Home", 0], ["End", links.length - 1],
    ]).get(event.key);
    if (to === undefined || event.altKey) return;
    event.preventDefault();
    links[to]?.focus();
  }

  /** @param {ChartRow[]} rows */
  draw(rows) {
    this.rows = rows;
    setRows(this.list, rows, ({name, job, instance}) => JSON.stringify([name, job, instance]),
            () => fromTemplate("#chart-row"), showRow);
    this.keepOneTabStop();
  }

  /** @param {AbortSignal} signal */
  async load(signal) {
    const {child, charts: search, page} = here();
    const gap = chosenGap();
    const within = gap?.span && rangeParameters(gap.span);
    const query = {child, search, page, reason: gap?.reason, ...within};
    const asked = Date.now();
    const list = await get("charts", query, signal);
    this.age.set(asked);
    this.page = list.page;
    this.draw(list.charts);
    if (this.queryKey !== JSON.stringify(query)) this.list.scrollTop = 0;
    this.queryKey = JSON.stringify(query);

    setText(find("#chart-count"), describeCount(list));
    find("#chart-pages").hidden = list.charts.length === list.matches;
    findAs("#previous-charts", HTMLButtonElement).disabled = list.earlier === 0;
    findAs("#next-charts", HTMLButtonElement).disabled =
        list.earlier + list.charts.length === list.matches;
    find("#gap-filter").hidden = !gap;
    const when = gap?.span ? ` in ${formatSpan(gap.span)}` : "";
    setText(find("#gap-filter span"), `Only those with this gap${when}: ${list.gapExplanation}`);
  }
}
