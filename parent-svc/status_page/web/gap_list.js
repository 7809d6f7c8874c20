// A child's gaps in words: how long, why, in how many charts, and when. Each leads to its charts.

import {find, findAs, fromTemplate, setAttribute, setRows, setText} from "./dom.js";
import {counted, formatCount, formatSeconds, formatSpan} from "./format.js";
import {here, linkNearby} from "./place.js";
import {placeOf, scaled} from "./range.js";

const LATEST_SPANS = 8;

/**
 * "pending", "skipped" or "lost".
 * @param {GapGroup} group
 */
function kindOf(group) {
  return group.state.replace("GAP_STATE_", "").toLowerCase();
}

/** The gap to whose charts the list is kept: a reason, and perhaps one of its spans. */
export function chosenGap() {
  const [reason, after, before] = here().gap.split("-").map(Number);
  return reason ? {reason, span: after < before ? {after, before} : undefined} : undefined;
}

/** @param {GapGroup} group @param {Span} [span] */
function linkToCharts({reason, charts}, span) {
  const gap = [reason, ...span ? [span.after, span.before] : []].join("-");
  return linkNearby({
    gap: charts > 0 ? gap : "", charts: "", page: "",
    ...span && placeOf(scaled(span, 1.5)),
  });
}

/** @param {HTMLElement} element @param {GapGroup} group */
function showGroup(element, group) {
  setAttribute(findAs("rect", SVGElement, element), "class", kindOf(group));
  setText(find("strong", element), `${formatSeconds(group.seconds)} ${kindOf(group)}`);
  const named = find(".reason a", element);
  named.hidden = group.charts === 0;
  setText(named, counted(group.charts, "chart"));
  setAttribute(named, "href", linkToCharts(group));
  const unnamed = `${group.charts ? ", and " : ""}charts that this parent cannot name`;
  setText(find(".reason span", element),
          `${group.hasUnnamedCharts ? unnamed : ""}: ${group.explanation}`);

  const more = find("button", element);
  const isOpen = more.getAttribute("aria-expanded") === "true";
  const earlier = group.spans.length - LATEST_SPANS;
  more.hidden = earlier <= 0;
  setText(more, isOpen ? "Only the latest" : `${formatCount(earlier)} earlier`);
  more.onclick = () => {
    setAttribute(more, "aria-expanded", !isOpen);
    showGroup(element, group);
  };
  const spans = isOpen ? group.spans : group.spans.slice(-LATEST_SPANS);
  const create = () => document.createElement("a");
  setRows(find(".links", element), spans, ({before}) => String(before), create, (link, span) => {
    setText(link, formatSpan(span));
    setAttribute(link, "href", linkToCharts(group, span));
  });
}

/** @param {GapGroup[]} groups */
export function showGaps(groups) {
  const create = () => fromTemplate("#gap-row");
  setRows(find("#gaps"), groups, ({reason}) => String(reason), create, showGroup);
}
