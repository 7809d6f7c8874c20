// The words and tones for a child's replication, which both views show.

import {parentNow} from "./api.js";
import {find, setAttribute, setText, setTexts} from "./dom.js";
import {SECOND, UNKNOWN, formatSeconds} from "./format.js";

/** The worst first. */
export const STATES = [
  {id: "CHILD_STATE_FAULTY", name: "Fault", tone: "bad", isBehind: true},
  {id: "CHILD_STATE_DISCONNECTED", name: "Disconnected", tone: "bad", isBehind: true},
  {id: "CHILD_STATE_PAUSED", name: "Paused", tone: "warning", isBehind: true},
  {id: "CHILD_STATE_CATCHING_UP", name: "Catching up", tone: "busy", isBehind: true},
  {id: "CHILD_STATE_HELD_BACK", name: "Priority only", tone: "busy", isBehind: true},
  {id: "CHILD_STATE_ON_SCHEDULE", name: "Away as planned", tone: "quiet", isBehind: true},
  {id: "CHILD_STATE_UP_TO_DATE", name: "Up to date", tone: "good", isBehind: false},
  {id: "CHILD_STATE_OTHER_SHARD", name: "Other shard", tone: "quiet", isBehind: false},
  {id: "CHILD_STATE_ENDED", name: "Ended", tone: "quiet", isBehind: false},
  {id: "CHILD_STATE_RETIRED", name: "Retired", tone: "quiet", isBehind: false},
];

/** @param {ChildRow} row */
export function stateOf(row) {
  // A tab may outlast an upgrade of the parent.
  const unknown = {id: row.state, name: "Unknown", tone: "quiet", isBehind: false};
  return STATES.find((state) => state.id === row.state) ?? unknown;
}

/** @param {ChildRow} row */
export function faultOf(row) {
  return stateOf(row).isBehind ? row.replication.fault : "";
}

/**
 * What was still pending when an ephemeral child ended.
 * @param {ChildRow} row
 */
export function strandedSecondsOf({state, gaps}) {
  return state === "CHILD_STATE_ENDED" ? gaps?.pendingSeconds ?? 0 : 0;
}

/** @param {ChildRow} row */
export function timeLeftOf(row) {
  if (row.state !== "CHILD_STATE_CATCHING_UP") return UNKNOWN;
  const {timeLeft} = row.replication;
  return timeLeft ? formatSeconds(parseFloat(timeLeft)) : "not known";
}

/** @param {ChildRow} row */
export function lastContactOf({replication: {lastContact, connected}}) {
  if (!lastContact) return UNKNOWN;
  const seconds = (parentNow() - Date.parse(lastContact)) / SECOND;
  // A busy stream is heard every two seconds.
  return connected && seconds < 5 ? "now" : `${formatSeconds(seconds)} ago`;
}

/** @param {HTMLElement} root @param {ChildRow} row */
export function showStatus(root, row) {
  const {name, tone} = stateOf(row);
  const badge = find(".state", root);
  setText(badge, name);
  setAttribute(badge, "data-tone", tone);

  const {child, completion} = row.replication;
  const bar = find("progress", root);
  setAttribute(bar, "value", completion ?? 0);
  setAttribute(bar, "data-tone", tone);
  setAttribute(bar, "aria-label", `Progress of ${child}`);
  setAttribute(bar, "aria-hidden", completion === undefined);

  const labels = Object.entries(row.labels).map(([label, value]) => `${label}=${value}`);
  setTexts(find(".labels", root), "bdi", labels.sort());
}

/**
 * Fills one of the four tiles under a heading.
 * @param {string} selector
 * @param {string} value
 */
export function showFigure(selector, value, note = "", tone = "plain") {
  const tile = find(selector);
  setAttribute(tile, "data-tone", value === UNKNOWN ? "quiet" : tone);
  setText(find("dd", tile), value);
  setText(find("dd + dd", tile), note);
}
