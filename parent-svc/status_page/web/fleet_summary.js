// The top of the fleet's view: who is behind, by how much, until when, and what is lost.

import {parentNow} from "./api.js";
import {STATES, showFigure} from "./child_status.js";
import {find, setText} from "./dom.js";
import {
  SECOND, UNKNOWN, counted, formatBytes, formatCount, formatSeconds, formatTime, listed,
} from "./format.js";

/** @param {number} number */
export function children(number) {
  return counted(number, "child", "children");
}

/** @param {Fleet} fleet @param {(state: typeof STATES[0]) => boolean} isCounted */
export function countChildren(fleet, isCounted = () => true) {
  return STATES.filter(isCounted).reduce((sum, {id}) => sum + (fleet.states[id] ?? 0), 0);
}

/** @param {number} number */
function addresses(number) {
  return counted(number, "address", "addresses");
}

/** Whether there may be children or samples of which the parent has had no word.
 * @param {Fleet} fleet */
function hasUnheard({silentAddresses, parent}) {
  return Boolean(silentAddresses || parent.hasUnheardSibling || parent.sites?.waiting);
}

/** @param {Fleet} fleet @param {number} behind @param {number} total */
function describeChildren(fleet, behind, total) {
  if (total === 0) return `This parent copies no child ${countChildren(fleet) ? "now" : "yet"}.`;
  const are = (/** @type {number} */ number) => number === 1 ? "is" : "are";
  const state = behind ? "behind" : "up to date";
  if (total > 1 && behind) {
    return `${formatCount(behind)} of ${children(total)} ${are(behind)} behind.`;
  }
  // "The one" and "all" would deny the children that have ended, or have never answered.
  if (hasUnheard(fleet) || fleet.childrenEndedEarly) {
    return `${children(total)} ${are(total)} ${state}.`;
  }
  return total === 1 ? `The one child is ${state}.` : `All ${children(total)} are up to date.`;
}

/** @param {Fleet} fleet @param {number} behind @param {number} total */
function headline(fleet, behind, total) {
  const sentences = [fleet.parent.store?.readOnly ?
    "This parent is read-only, and copies nothing." : describeChildren(fleet, behind, total)];
  const silent = fleet.silentAddresses;
  if (silent) sentences.push(`${addresses(silent)} ${silent === 1 ? "has" : "have"} not answered.`);
  if (fleet.parent.hasUnheardSibling) sentences.push("A sibling has yet to tell what it holds.");
  const lost = fleet.childrenWithLosses;
  if (lost) sentences.push(`Some data from ${children(lost)} is lost.`);
  else if (total && !fleet.childrenUnsurveyed) sentences.push("No loss is on record.");
  return sentences.join(" ");
}

/** @param {Fleet} fleet @param {number} behind */
function showTimeLeft(fleet, behind) {
  const {states} = fleet;
  const stuck = behind - (states.CHILD_STATE_CATCHING_UP ?? 0) -
    (states.CHILD_STATE_HELD_BACK ?? 0) - (states.CHILD_STATE_ON_SCHEDULE ?? 0);
  if (behind === 0) {
    showFigure("#fleet-left", UNKNOWN, hasUnheard(fleet) ? "" : "nothing to fetch");
  } else if (stuck === behind) {
    showFigure("#fleet-left", UNKNOWN, "no catch-up is running");
  } else if (fleet.secondsLeft === undefined) {
    showFigure("#fleet-left", "not known", "a catch-up has no pace yet");
  } else {
    const end = formatTime(parentNow() + fleet.secondsLeft * SECOND);
    const note = stuck ? `but for ${formatCount(stuck)} that cannot go on` : `done at about ${end}`;
    showFigure("#fleet-left", formatSeconds(fleet.secondsLeft), note);
  }
}

/** @param {Fleet} fleet @param {number} behind */
function showLost(fleet, behind) {
  const {childrenWithLosses: lost, childrenUnsurveyed: unread, childrenEndedEarly: ended} = fleet;
  const reading = unread ? `still checking ${children(unread)}` : "";
  const hint = ended ? `${formatCount(ended)} ended before all was fetched` :
    "the timeline has the reason";
  if (lost) showFigure("#fleet-lost", `From ${children(lost)}`, reading || hint, "bad");
  else if (unread) showFigure("#fleet-lost", UNKNOWN, reading);
  else if (behind || hasUnheard(fleet)) {
    showFigure("#fleet-lost", "Nothing so far", "known once all have caught up");
  } else showFigure("#fleet-lost", "Nothing", "no span is lost", "good");
}

/** @param {Fleet} fleet */
export function showSummary(fleet) {
  const {parent} = fleet;
  const behind = countChildren(fleet, (state) => state.isBehind);
  const total = behind + (fleet.states.CHILD_STATE_UP_TO_DATE ?? 0);
  setText(find("#fleet h1"), headline(fleet, behind, total));
  setText(find("#fleet-about"), listed([
    fleet.onlyChild && `This credential shows only ${fleet.onlyChild}`,
    parent.store && `${formatCount(Number(parent.store.series))} series`,
    parent.store && `${formatBytes(Number(parent.store.diskBytes))} on disk`,
    parent.shard && parent.shard !== "0/1" && `shard ${parent.shard}`,
    parent.started && `running since ${formatTime(Date.parse(parent.started))}`,
    parent.version && `version ${parent.version}`,
  ]));

  const kinds = STATES.filter(({id, isBehind}) => isBehind && fleet.states[id])
      .map(({id, name}) => `${formatCount(fleet.states[id] ?? 0)} ${name.toLowerCase()}`);
  const silent = fleet.silentAddresses;
  if (silent) kinds.push(`${addresses(silent)} without an answer`);
  if (behind) showFigure("#fleet-behind", children(behind), kinds.join(", "));
  else if (hasUnheard(fleet)) showFigure("#fleet-behind", "not known", kinds.join(", "), "warning");
  else showFigure("#fleet-behind", "None", `of ${children(total)}`, "good");
  const {lagSeconds} = fleet;
  showFigure("#fleet-lag", formatSeconds(lagSeconds), lagSeconds === undefined ? "" :
      `complete until ${formatTime(parentNow() - lagSeconds * SECOND)}`);
  showTimeLeft(fleet, behind);
  showLost(fleet, behind);
}
