// A drawing over time: its axis, a cursor for the pointer and the keys, and dragging to zoom.

import {setAttribute, svgElement} from "./dom.js";
import {go} from "./place.js";
import {placeOf, scaled} from "./range.js";
import {timeTicks} from "./ticks.js";

const AXIS_HEIGHT = 22;
const PIXELS_PER_TICK = 90;
const SHORTEST_DRAG = 6;
const KEY_STEPS = 100;

/** @param {string} className */
function overlay(className) {
  return Object.assign(document.createElement("div"), {className, hidden: true});
}

export class TimeFrame {
  /**
   * @param {HTMLElement} root
   * @param {() => SVGElement[]} paint
   * @param {(time: number | undefined) => {text: string, time?: number}} read Shows what is at the
   *     cursor. Returns it in words, and its own time if the cursor is to be drawn there.
   */
  constructor(root, paint, read) {
    this.root = root;
    this.paint = paint;
    this.read = read;
    this.range = {after: 0, before: 1};
    this.width = 0;
    this.height = 0;
    /**
     * The cursor, from 0 to 1.
     * @type {number | undefined}
     */
    this.share = undefined;
    /** @type {number | undefined} */
    this.dragStart = undefined;
    this.svg = svgElement("svg", {"aria-hidden": "true"});
    this.cursor = overlay("cursor");
    this.selection = overlay("selection");
    root.append(this.svg, this.cursor, this.selection);
    root.tabIndex = 0;
    root.setAttribute("role", "slider");
    root.setAttribute("aria-valuenow", "100");
    root.setAttribute("aria-description", "Left and right move the cursor. Plus and minus zoom.");

    root.addEventListener("pointerdown", (event) => this.press(event));
    root.addEventListener("pointermove", (event) => this.moveCursor(this.shareAt(event)));
    root.addEventListener("pointerup", (event) => this.release(this.shareAt(event)));
    root.addEventListener("pointercancel", () => this.leave());
    root.addEventListener("pointerleave", (event) => {
      // A finger leaves as soon as it lifts, and its reading should stay.
      if (event.pointerType !== "touch") this.leave();
    });
    root.addEventListener("blur", () => this.leave());
    root.addEventListener("keydown", (event) => this.takeKey(event));
    new ResizeObserver(() => this.draw(this.range)).observe(root);
  }

  /** @param {number} time */
  xOf(time) {
    return (time - this.range.after) / (this.range.before - this.range.after) * this.width;
  }

  /** @param {number} share */
  timeAt(share) {
    return this.range.after + share * (this.range.before - this.range.after);
  }

  /** @param {Span} range */
  draw(range) {
    this.range = range;
    this.width = this.root.clientWidth;
    this.height = this.root.clientHeight - AXIS_HEIGHT;
    if (this.width === 0) return;
    const axis = timeTicks(range, this.width / PIXELS_PER_TICK).flatMap(({time, label}) => {
      const x = this.xOf(time);
      const halfLabel = label.length * 3.5;
      if (x < halfLabel || x > this.width - halfLabel) return [];
      return [
        svgElement("path", {class: "grid", d: `M${x} 0V${this.height + 4}`}),
        svgElement("text", {x, y: this.height + 16, "text-anchor": "middle"}, label),
      ];
    });
    this.svg.replaceChildren(...axis, ...this.paint());
    this.showReading();
  }

  showReading() {
    const at = this.share === undefined ? undefined : this.timeAt(this.share);
    const {text, time = at} = this.read(at);
    this.cursor.hidden = at === undefined;
    if (time !== undefined) this.cursor.style.left = `${this.xOf(time)}px`;
    return text;
  }

  /** @param {PointerEvent} event */
  shareAt(event) {
    return (event.clientX - this.root.getBoundingClientRect().left) / this.width;
  }

  /** @param {number} to */
  moveCursor(to) {
    const share = Math.min(Math.max(to, 0), 1);
    this.share = share;
    // Only a move changes these, or a screen reader would speak at every update.
    setAttribute(this.root, "aria-valuenow", Math.round(share * 100));
    setAttribute(this.root, "aria-valuetext", this.showReading());
    if (this.dragStart === undefined) return;
    this.selection.hidden = false;
    this.selection.style.left = `${Math.min(share, this.dragStart) * 100}%`;
    this.selection.style.width = `${Math.abs(share - this.dragStart) * 100}%`;
  }

  /** @param {PointerEvent} event */
  press(event) {
    if (event.button !== 0) return;
    this.root.setPointerCapture(event.pointerId);
    this.moveCursor(this.shareAt(event));
    this.dragStart = this.share;
  }

  /** @param {number} share */
  release(share) {
    const start = this.dragStart;
    const end = Math.min(Math.max(share, 0), 1);
    this.dragStart = undefined;
    this.selection.hidden = true;
    if (start === undefined || Math.abs(end - start) * this.width < SHORTEST_DRAG) return;
    const [after, before] = [start, end].sort((a, b) => a - b).map((each) => this.timeAt(each));
    go(placeOf({after, before}));
  }

  leave() {
    this.share = undefined;
    this.dragStart = undefined;
    this.selection.hidden = true;
    this.showReading();
  }

  /** @param {KeyboardEvent} event */
  takeKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const share = this.share ?? 1;
    const step = (event.shiftKey ? 10 : 1) / KEY_STEPS;
    const zoom = (/** @type {number} */ factor) =>
      go(placeOf(scaled(this.range, factor, this.timeAt(this.share ?? 0.5))));
    const action = new Map([
      ["ArrowLeft", () => this.moveCursor(share - step)],
      ["ArrowRight", () => this.moveCursor(share + step)],
      ["Home", () => this.moveCursor(0)],
      ["End", () => this.moveCursor(1)],
      ["+", () => zoom(0.5)],
      ["=", () => zoom(0.5)],
      ["-", () => zoom(2)],
      ["Escape", () => this.leave()],
    ]).get(event.key);
    if (!action) return;
    event.preventDefault();
    action();
  }
}
