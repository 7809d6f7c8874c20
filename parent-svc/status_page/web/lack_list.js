// What a plot's answer lacks, in words: how long, at which children, why, and when.

import {find, findAs, fromTemplate, setAttribute, setRows, setText} from "./dom.js";
import {formatCount, formatSeconds} from "./format.js";
import {here} from "./place.js";
import {showSpanLinks} from "./span_links.js";

/**
 * "pending", "skipped", "lost" or "unknown".
 * @param {Lack} lack
 */
export function stateOf({state}) {
  return state.replace("COVERAGE_STATE_", "").toLowerCase();
}

/** @param {Lack} lack */
function describeChildren({children, childCount}) {
  if (here().child || childCount === 0) return "";
  const others = childCount - children.length;
  return `at ${children.join(", ")}${others > 0 ? ` and ${formatCount(others)} more` : ""}: `;
}

/** @param {HTMLElement} element @param {Lack} lack */
function showLack(element, lack) {
  setAttribute(findAs("rect", SVGElement, element), "class", stateOf(lack));
  setText(find("strong", element), `${formatSeconds(lack.seconds)} ${stateOf(lack)}`);
  setText(find(".reason", element), describeChildren(lack) + lack.explanation);
  showSpanLinks(element, lack.spans);
}

/** @param {Lack[]} lacks */
export function showLacks(lacks) {
  const create = () => fromTemplate("#span-row");
  const keyOf = (/** @type {Lack} */ lack) => JSON.stringify([lack.explanation, lack.children]);
  setRows(find("#plot-lacks"), lacks, keyOf, create, showLack);
}

/**
 * Empty where the answer is whole.
 * @param {Lack[]} lacks
 * @param {number} time
 */
export function lacksAt(lacks, time) {
  const states = lacks
      .filter(({shades}) => shades.some(({after, before}) => after < time && time <= before))
      .map(stateOf);
  return states.length > 0 ? `incomplete (${[...new Set(states)].join(", ")})` : "";
}
