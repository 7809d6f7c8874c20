// Reads the parent's JSON routes, with the token that was typed in, if any.

import {SECOND} from "./format.js";

const TIMEOUT = 10 * SECOND;
const TOKEN_KEY = "gapless-token";

export class ApiError extends Error {
  /** @param {number} status 0 when there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

let clockOffset = 0;

/** @param {number} time On the browser's clock. */
export function onParentClock(time) {
  return time + clockOffset;
}

/** The time on the parent's clock, since the browser's may be wrong. */
export function parentNow() {
  return onParentClock(Date.now());
}

let token = "";

// The token outlasts a reload, unless the browser forbids storage.
try {
  token = sessionStorage.getItem(TOKEN_KEY) ?? "";
} catch {
  token = "";
}

export function hasToken() {
  return token !== "";
}

/** @param {string} text */
export function setToken(text) {
  token = text;
  try {
    sessionStorage.setItem(TOKEN_KEY, text);
  } catch {
    // It lasts until the reload, then.
  }
}

function headers() {
  // This header keeps the browser's own dialog away, which would hold up the request.
  const all = new Headers({"X-Requested-With": "fetch"});
  if (hasToken()) {
    const bytes = new TextEncoder().encode(`:${token}`);
    all.set("Authorization", `Basic ${btoa(String.fromCharCode(...bytes))}`);
  }
  return all;
}

/** @param {URL} url @param {AbortSignal} signal @param {number} timeout */
async function fetchText(url, signal, timeout) {
  const request = new AbortController();
  const abort = () => request.abort();
  const timer = setTimeout(abort, timeout);
  signal.addEventListener("abort", abort);
  try {
    const response = await fetch(url, {headers: headers(), signal: request.signal});
    return {status: response.status, text: await response.text()};
  } catch {
    return {status: 0, text: request.signal.aborted ? "it timed out" : "the connection failed"};
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", abort);
  }
}

/**
 * Beside the page, so that it works under a proxy's prefix.
 * @param {string} path
 * @param {Record<string, string | number | undefined>} parameters
 */
export function urlOf(path, parameters) {
  const url = new URL(path, location.origin + location.pathname);
  for (const [name, value] of Object.entries(parameters)) {
    if (value !== undefined && value !== "") url.searchParams.set(name, String(value));
  }
  return url;
}

/**
 * Fetches a file with the token, and has the browser save it.
 * @param {string} url
 * @param {string} name
 */
export async function download(url, name) {
  const response = await fetch(url, {headers: headers()});
  if (!response.ok) throw new ApiError(response.status, (await response.text()).trim());
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), {href, download: name}).click();
  setTimeout(() => URL.revokeObjectURL(href), TIMEOUT);
}

/**
 * @template {keyof Routes} Route
 * @param {Route} route
 * @param {Record<string, string | number | undefined>} parameters
 * @param {AbortSignal} signal
 * @returns {Promise<Routes[Route]>}
 */
export async function get(route, parameters, signal, timeout = TIMEOUT) {
  const url = urlOf(`status/${route}`, parameters);
  const sent = Date.now();
  const {status, text} = await fetchText(url, signal, timeout);
  signal.throwIfAborted();
  if (status !== 200) throw new ApiError(status, text.trim().slice(0, 500));
  const answer = JSON.parse(text);
  if (answer.now) {
    // The parent read its clock at some time during the exchange, which may have been slow.
    const now = Date.parse(answer.now);
    clockOffset = Math.min(Math.max(clockOffset, now - Date.now()), now - sent);
  }
  return answer;
}

/**
 * A range as the routes take it: in seconds, with both ends included.
 * @param {Span} range
 */
export function rangeParameters({after, before}) {
  return {start: (after + 1) / SECOND, end: before / SECOND};
}
