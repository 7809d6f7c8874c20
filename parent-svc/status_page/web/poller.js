// Repeats a load for as long as someone can see the page.

import {SECOND} from "./format.js";

export const INTERVAL = 2 * SECOND;
const LONGEST_INTERVAL = 60 * SECOND;
const REST_PER_WORK = 5;

/**
 * The rest after a load that is dear: the longer it takes the less often it is repeated, so that
 * watching costs the parent little. One slow answer alone changes nothing.
 */
export function restByWork() {
  let previous = 0;
  return (/** @type {number} */ work) => {
    const usual = Math.min(work, previous);
    previous = work;
    return Math.min(Math.max(usual * REST_PER_WORK, INTERVAL), LONGEST_INTERVAL);
  };
}

export class Poller {
  /**
   * @param {(signal: AbortSignal) => Promise<void>} load
   * @param {(error: Error) => void} fail
   * @param {(work: number) => number} restAfter The pause after a load that took this long.
   */
  constructor(load, fail, restAfter = () => INTERVAL) {
    this.load = load;
    this.fail = fail;
    this.restAfter = restAfter;
    this.isWanted = false;
    this.round = new AbortController();
    this.timer = 0;
    document.addEventListener("visibilitychange", () => {
      if (this.isWanted) this.start();
    });
  }

  /** Drops the load in flight, and begins another. */
  start() {
    this.stop();
    this.isWanted = true;
    this.round = new AbortController();
    if (!document.hidden) this.poll(this.round.signal);
  }

  stop() {
    this.isWanted = false;
    this.round.abort();
    clearTimeout(this.timer);
  }

  /** @param {AbortSignal} signal */
  async poll(signal) {
    const began = performance.now();
    let rest = INTERVAL;
    try {
      await this.load(signal);
      rest = this.restAfter(performance.now() - began);
    } catch (error) {
      if (!signal.aborted) this.fail(error instanceof Error ? error : new Error(String(error)));
    }
    if (!signal.aborted) this.timer = setTimeout(() => this.poll(signal), rest);
  }
}
