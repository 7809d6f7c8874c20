// What is held of the chosen child and range, what is not and why, and the whole of it as a file.

import {ageShownIn} from "./age.js";
import {download, get, hasToken, rangeParameters, urlOf} from "./api.js";
import {find, findAs, fromTemplate, setAttribute, setRows, setText} from "./dom.js";
import {counted, formatSeconds} from "./format.js";
import {here} from "./place.js";
import {Poller, restByWork} from "./poller.js";
import {showSpanLinks} from "./span_links.js";

const FORMATS = ["csv", "json"];

// The timeline has fewer states, and these take the fills of its nearest.
const FILLS = new Map([["not collected", "track"], ["removed", "track"], ["unknown", "unchecked"]]);

/** @param {HTMLElement} element @param {CoverageGroup} group */
function showGroup(element, {state, explanation, charts, seconds, spans}) {
  const kind = state.replace("COVERAGE_STATE_", "").replace("_", " ").toLowerCase();
  setAttribute(findAs("rect", SVGElement, element), "class", FILLS.get(kind) ?? kind);
  setText(find("strong", element), `${formatSeconds(seconds)} ${kind}`);
  const where = charts ? counted(charts, "chart") : "charts that this parent cannot name";
  setText(find(".reason", element), `in ${where}: ${explanation}`);
  showSpanLinks(element, spans);
}

/** @param {CoverageSummary} summary */
function describe({samples, charts, groups, isPartial}) {
  const held = `${counted(Number(samples), "sample")} held in`;
  if (isPartial) {
    return `${held} the first ${counted(charts, "chart")}. The rest take too long for this page, ` +
        "and are in the downloads.";
  }
  const isWhole = charts > 0 && groups.length === 0;
  return `${held} ${counted(charts, "chart")}.${isWhole ? " This range is whole." : ""}`;
}

export class CoverageView {
  /** @param {() => Span} rangeNow */
  constructor(rangeNow) {
    this.root = find("#coverage");
    this.rangeNow = rangeNow;
    /** The child and the range that the figures are for. */
    this.choice = "";
    this.age = ageShownIn(find(".age", this.root));
    this.poller = new Poller(
        (signal) => this.load(signal),
        (error) => setText(find("#coverage-count"), `The coverage is not fresh: ${error.message}.`),
        restByWork());
    for (const format of FORMATS) {
      const link = findAs(`#coverage-${format}`, HTMLAnchorElement);
      link.addEventListener("click", (event) => this.save(event, link));
    }
  }

  show() {
    const {child, last, from, to} = here();
    const choice = JSON.stringify([child, last, from, to]);
    if (choice === this.choice && this.poller.isWanted) return;
    if (choice !== this.choice) this.clear();
    this.choice = choice;
    this.poller.start();
  }

  clear() {
    this.choice = "";
    this.age.set(0);
    setText(find("#coverage-count"), "");
    setText(find(".error", this.root), "");
    this.draw([]);
  }

  /** @param {CoverageGroup[]} groups */
  draw(groups) {
    const create = () => fromTemplate("#span-row");
    setRows(find("#coverage-spans"), groups, (group) => group.state + group.explanation, create,
            showGroup);
  }

  /**
   * A plain link cannot carry the token that was typed in.
   * @param {Event} event
   * @param {HTMLAnchorElement} link
   */
  async save(event, link) {
    if (!hasToken()) return;
    event.preventDefault();
    const note = find(".error", this.root);
    setText(note, "");
    try {
      await download(link.href, link.download);
    } catch (error) {
      setText(note, `The download failed: ${error instanceof Error ? error.message : error}.`);
    }
  }

  /** @param {AbortSignal} signal */
  async load(signal) {
    const {child} = here();
    const parameters = {child, ...rangeParameters(this.rangeNow())};
    for (const format of FORMATS) {
      const url = urlOf("api/v1/coverage", {...parameters, format});
      setAttribute(find(`#coverage-${format}`), "href", url.href);
    }
    const asked = Date.now();
    const summary = await get("coverage", parameters, signal);
    this.age.set(asked);
    setText(find("#coverage-count"), describe(summary));
    this.draw(summary.groups);
  }
}
