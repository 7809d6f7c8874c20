// The range of time that the timeline and the plot share: presets, typed times, and steps.

import {parentNow} from "./api.js";
import {find, findAs, setAttribute, setRows, setText, setValue} from "./dom.js";
import {DAY, HOUR, MINUTE, SECOND, localIso} from "./format.js";
import {go, here} from "./place.js";

const PRESETS = new Map([
  ["5m", 5 * MINUTE], ["15m", 15 * MINUTE], ["1h", HOUR], ["6h", 6 * HOUR],
  ["24h", DAY], ["7d", 7 * DAY], ["30d", 30 * DAY], ["all", Infinity],
]);
const SHORTEST = 10;
// No sample is later.
const END_OF_TIME = 2 ** 46;

/** @param {Span} range */
function withinTime(range) {
  const after = Math.min(Math.max(Math.round(range.after), 0), END_OF_TIME - SHORTEST);
  const before = Math.min(Math.max(Math.round(range.before), after + SHORTEST), END_OF_TIME);
  return {after, before};
}

/**
 * The fields of a place that stand for a fixed range.
 * @param {Span} range
 */
export function placeOf(range) {
  const {after, before} = withinTime(range);
  return {last: "", from: String(after), to: String(before)};
}

/**
 * Multiplies the range's length, around `centre`.
 * @param {Span} range
 * @param {number} factor
 */
export function scaled({after, before}, factor, centre = (after + before) / 2) {
  return {after: centre - (centre - after) * factor, before: centre + (before - centre) * factor};
}

/**
 * The shortest preset that shows a child's backlog, with room to spare.
 * @param {ChildDetail} detail
 */
export function fittingPreset({row, extent}) {
  const needed = Math.max((row.lagSeconds ?? Infinity) * SECOND * 1.1, HOUR);
  const history = parentNow() - (extent?.after ?? parentNow() - HOUR);
  const [name, length] = [...PRESETS].find(([, each]) => each >= needed) ?? ["all", Infinity];
  return length < history ? name : "all";
}

/** The fleet's view does not know how far back the samples go, so it has no "all". */
function offeredPresets() {
  return [...PRESETS.keys()].filter((name) => name !== "all" || here().child);
}

/** @param {string} fallback The preset for a URL without a range. */
function chosenPreset(fallback) {
  const {last, from, to} = here();
  if (from && to && Number(from) < Number(to)) return "";
  return offeredPresets().includes(last) ? last : fallback;
}

/** @param {string} fallback @param {Span | undefined} extent @returns {Span} */
export function chosenRange(fallback, extent) {
  const length = PRESETS.get(chosenPreset(fallback));
  if (!length) return withinTime({after: Number(here().from), before: Number(here().to)});
  // A child's clock may be ahead.
  const before = Math.max(parentNow(), extent?.before ?? 0);
  const first = Math.min(extent?.after ?? before, before - MINUTE);
  return withinTime({after: length < Infinity ? before - length : first, before});
}

export class RangeControls {
  constructor() {
    this.form = find("#range");
    this.from = findAs("#from", HTMLInputElement);
    this.to = findAs("#to", HTMLInputElement);
    this.range = {after: 0, before: 1};
    this.isEdited = false;
    const shifted = (/** @type {number} */ share) => {
      const shift = (this.range.before - this.range.after) * share;
      return {after: this.range.after + shift, before: this.range.before + shift};
    };
    find("#earlier").addEventListener("click", () => go(placeOf(shifted(-0.5))));
    find("#later").addEventListener("click", () => go(placeOf(shifted(0.5))));
    find("#zoom-in").addEventListener("click", () => go(placeOf(scaled(this.range, 0.5))));
    find("#zoom-out").addEventListener("click", () => go(placeOf(scaled(this.range, 2))));
    this.form.addEventListener("input", () => {
      this.isEdited = true;
    });
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.submit();
    });
    addEventListener("hashchange", () => this.settle(""));
  }

  /** @param {string} error */
  settle(error) {
    this.isEdited = error !== "";
    setText(find(".error", this.form), error);
  }

  submit() {
    const [after, before] = [this.from, this.to].map((input) => new Date(input.value).getTime());
    if (Number.isNaN(after) || Number.isNaN(before)) {
      this.settle("Give both a date and a time, in both fields.");
    } else if (after >= before) {
      this.settle("The end must be after the start.");
    } else {
      this.settle("");
      // A range leaves out its start, and a sample at the typed time belongs in it.
      go(placeOf({after: after - 1, before}));
    }
  }

  /**
   * Both views have these controls, each in a place of its own.
   * @param {HTMLElement} home
   * @param {Span} range
   * @param {string} fallback
   */
  show(home, range, fallback) {
    if (this.form.parentElement !== home) home.append(this.form);
    this.range = range;
    const create = () => Object.assign(document.createElement("button"), {type: "button"});
    setRows(find("#presets"), offeredPresets(), String, create, (button, last) => {
      setText(button, last === "all" ? "All" : last);
      setAttribute(button, "aria-pressed", last === chosenPreset(fallback));
      button.onclick = () => go({last, from: "", to: ""});
    });
    if (this.isEdited) return;
    setValue(this.from, localIso(range.after + 1).slice(0, 19));
    setValue(this.to, localIso(range.before).slice(0, 19));
  }
}
