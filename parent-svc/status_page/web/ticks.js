// Round values and times at which to label an axis.

import {DAY, HOUR, MINUTE, SECOND, formatDay, formatValue, localIso} from "./format.js";

/**
 * The least of 1, 2 and 5 times a power of ten that is at least `size`.
 * @param {number} size
 */
function roundUp(size) {
  const power = 10 ** Math.floor(Math.log10(size));
  return power * ([1, 2, 5].find((factor) => factor * power >= size) ?? 10);
}

/**
 * An axis for finite values. It works with halves, since a difference of doubles can overflow.
 * @param {number} least @param {number} greatest
 */
export function valueAxis(least, greatest) {
  const size = Math.max(Math.abs(least), Math.abs(greatest));
  const spread = greatest / 2 - least / 2;
  const isFlat = spread <= Math.max(size * 1e-14, 1e-300);
  const margin = isFlat ? (size > 1e-290 ? size / 10 : 1) : spread / 8;
  const low = Math.max(least - margin, least < 0 || size === 0 ? -Number.MAX_VALUE : 0);
  const high = Math.min(greatest + margin, Number.MAX_VALUE);
  const halfLength = high / 2 - low / 2;
  const step = roundUp(halfLength / 2.75);
  const digits = Math.min(Math.max(Math.ceil(Math.log10(size / step)) + 1, 3), 17);
  const ticks = [];
  for (let index = Math.ceil(low / step); index * step <= high; ++index) {
    const value = index * step;
    // 1234610600 reads better than 1.2346106G.
    const plain = String(Number(value.toPrecision(digits)));
    ticks.push({value, label: digits > 6 ? plain : formatValue(value, digits)});
  }
  return {ticks, shareOf: (/** @type {number} */ value) => (value / 2 - low / 2) / halfLength};
}

const TIME_STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
].sort((a, b) => a - b);

/** @param {number} time @param {number} step */
function timeLabel(time, step) {
  const clock = localIso(time).slice(11);
  if (step >= DAY || clock === "00:00:00.000") return formatDay(time);
  if (step >= MINUTE) return clock.slice(0, 5);
  return step >= SECOND ? clock.slice(0, 8) : clock;
}

/**
 * At most about `count` ticks, at round local times.
 * @param {Span} range
 * @param {number} count
 */
export function timeTicks({after, before}, count) {
  const least = Math.max((before - after) / count, 1);
  const step = least <= SECOND / 2 ? roundUp(least) :
    TIME_STEPS.find((each) => each >= least) ?? roundUp(Math.max(least / DAY, 1)) * DAY;
  const offsetAt = (/** @type {number} */ time) => new Date(time).getTimezoneOffset() * MINUTE;
  const offset = offsetAt(after);
  const ticks = [];
  const first = Math.ceil((after - offset) / step) * step + offset;
  for (let even = first; even <= before; even += step) {
    // Long steps stay on round hours across a change to or from summer time.
    const time = step > HOUR ? even - offset + offsetAt(even) : even;
    ticks.push({time, label: timeLabel(time, step)});
  }
  return ticks;
}
