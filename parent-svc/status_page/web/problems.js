// What is wrong with the parent itself, and with peers that have no row of their own.

import {parentNow} from "./api.js";
import {find, setText, setTexts} from "./dom.js";
import {MINUTE, counted, formatBytes, formatCount, formatTime} from "./format.js";

const RECENT = 5 * MINUTE;

/** @param {ParentStatus} parent */
function faultsOf({store, access, discovery, forwards, sites}) {
  const faults = [...access?.faults ?? []];
  if (sites?.fault) faults.push(`The list of sites: ${sites.fault}`);
  if (store?.pendingRemoval) {
    const {samples, bytes, due} = store.pendingRemoval;
    faults.unshift(
        "A lowered --retention or --max-disk will remove about " +
        `${counted(Number(samples), "sample")} (${formatBytes(Number(bytes))}) ` +
        `at ${formatTime(Date.parse(due))}. ` +
        "Raise it again to keep them, or call Admin.Purge to remove them now.");
  }
  if (store?.fault) faults.unshift(`The store: ${store.fault}`);
  for (const {source, fault} of discovery) {
    if (fault) faults.push(`Finding children in ${source}: ${fault}`);
  }
  for (const {url, fault, setAsideSamples, lastLoss} of forwards) {
    const setAside = Number(setAsideSamples);
    if (fault) faults.push(`Forwarding to ${url}: ${fault}`);
    if (setAside) {
      faults.push(`${url} refuses ${counted(setAside, "sample")}, which will be tried again.`);
    }
    if (lastLoss && parentNow() - Date.parse(lastLoss) < RECENT) {
      faults.push(`Samples were removed here before ${url} had them.`);
    }
  }
  return faults;
}

/** @param {string} selector @param {string} summary @param {string[]} lines */
function showDetails(selector, summary, lines) {
  const details = find(selector);
  details.hidden = lines.length === 0;
  setText(find("summary", details), summary);
  setTexts(find("ul", details), "li", lines);
}

/** @param {Fleet} fleet */
export function showProblems({parent, unreachableTargets: unreachable}) {
  setTexts(find("#problems"), "p", faultsOf(parent));

  const addresses = parent.targets.map((it) => `${it.address}: ${it.lastError || "no answer yet"}`);
  const unlisted = unreachable - addresses.length;
  if (unlisted > 0) addresses.push(`and ${formatCount(unlisted)} more`);
  const summary = `${counted(unreachable, "address", "addresses")} cannot be reached`;
  showDetails("#unreachable", summary, addresses);

  const waiting = parent.sites?.waiting ?? 0;
  const sites = (parent.sites?.waitingSites ?? [])
      .map(({child, enrolled}) => `${child}, enrolled at ${formatTime(Date.parse(enrolled))}`);
  if (waiting > sites.length) sites.push(`and ${formatCount(waiting - sites.length)} more`);
  showDetails("#waiting", `${counted(waiting, "enrolled site")} never connected`, sites);

  // Signing in to this page begins with a refusal, which is no news.
  const denials = (parent.access?.denials ?? [])
      .filter(({call}) => !call.startsWith("GET /status/"))
      .filter(({lastTime}) => !lastTime || parentNow() - Date.parse(lastTime) < RECENT)
      .map(({child, address, call, reason}) =>
        `${child ? `${child} at ` : ""}${address}, ${call}: ${reason}`);
  showDetails("#denials", `${counted(denials.length, "caller")} turned away lately`, denials);
}
