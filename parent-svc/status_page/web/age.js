// Watches the age of figures by the clock, since an answer that never comes tells nothing.

import {onParentClock} from "./api.js";
import {setNotice} from "./dom.js";
import {SECOND, formatTime} from "./format.js";

const OLD = 6 * SECOND;

export class Age {
  /** @param {() => void} show Runs when figures come, and every second after. */
  constructor(show) {
    this.show = show;
    /** On the browser's clock, and 0 while there are no figures. */
    this.taken = 0;
    this.timer = 0;
  }

  /** @param {number} taken When the request was sent: an answer may have been long on its way. */
  set(taken) {
    this.recall(taken);
    this.show();
  }

  /**
   * For figures that come back into view. It gives a fresh answer a second to replace them.
   * @param {number} taken
   */
  recall(taken) {
    this.taken = taken;
    clearInterval(this.timer);
    this.timer = setInterval(this.show, SECOND);
  }

  isOld() {
    return this.taken > 0 && Date.now() - this.taken >= OLD;
  }

  /** On the parent's clock. */
  time() {
    return formatTime(onParentClock(this.taken));
  }
}

/**
 * For a part of the page that is renewed on its own.
 * @param {HTMLElement} note
 */
export function ageShownIn(note) {
  /** @type {Age} */
  const age = new Age(() => setNotice(note, age.isOld() ? `As of ${age.time()}` : ""));
  return age;
}
