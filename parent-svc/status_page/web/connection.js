// Says whether the figures are fresh: the time of the last answer, an outage, or a refusal.

import {Age} from "./age.js";
import {ApiError, hasToken, setToken} from "./api.js";
import {find, findAs, setNotice, setText} from "./dom.js";
import {SECOND} from "./format.js";

const SLOW_STORE_SECONDS = 3;

const form = find("#sign-in");
const tokenInput = findAs("input", HTMLInputElement, form);
const signOut = find("#sign-out");

/** Why the last request failed, if it did. */
let failure = "";
let isStoreSlow = false;
const age = new Age(showAge);

function showAge() {
  const since = age.taken ? ` These figures are from ${age.time()}.` : "";
  const slow = isStoreSlow ? "The parent's store" : "The parent";
  let text = "";
  if (failure) text = `${failure}${since} Trying again…`;
  else if (age.isOld()) text = `${slow} is slow to answer.${since}`;
  setNotice(find("#outage"), text);
  document.body.classList.toggle("is-stale", text !== "");
  setText(find("#updated"), age.taken ? `Updated ${age.time()}` : "");
}

/**
 * For a view that shows its last figures until it has an answer.
 * @param {number} taken As in Age.
 */
export function showRecalled(taken) {
  age.recall(taken);
  if (failure) showAge();
}

/**
 * Returns when the figures were taken, as in Age.
 * @param {string} parent
 * @param {string} subject
 * @param {number} asked When the request was sent.
 */
export function showAnswered(parent, subject, asked, ageSeconds = 0) {
  failure = "";
  isStoreSlow = ageSeconds >= SLOW_STORE_SECONDS;
  age.set(Math.min(asked, Date.now() - ageSeconds * SECOND));
  form.hidden = true;
  signOut.hidden = !hasToken();
  setText(find("#parent-name"), parent);
  document.title = `${subject} · ${parent} · Gapless`;
  return age.taken;
}

/** @param {ApiError} refusal */
function showSignIn(refusal) {
  let title = "Sign in";
  let text = "This parent shows its children to a token with the right “read”.";
  if (refusal.status === 403) {
    title = "Not allowed";
    text = `The parent refused: ${refusal.message}.`;
  } else if (hasToken()) {
    title = "Unknown token";
    text = "The parent does not know this token. It may have been replaced.";
  }
  failure = "";
  age.set(0);
  setText(find("h1", form), title);
  setText(find("p", form), text);
  document.title = `${title} · Gapless`;
  signOut.hidden = !hasToken();
  form.hidden = false;
  tokenInput.focus();
}

/**
 * Returns whether asking again is of no use without another token.
 * @param {Error} error
 */
export function showFailure(error) {
  if (error instanceof ApiError && (error.status === 401 || error.status === 403)) {
    showSignIn(error);
    return true;
  }
  const isRefusal = error instanceof ApiError && error.status >= 400 && error.status < 500;
  const trouble = isRefusal ? "refused the request" : "is not answering";
  failure = `The parent ${trouble}: ${error.message}.`;
  showAge();
  return false;
}

/** @param {() => void} retry */
export function onSignIn(retry) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    setToken(tokenInput.value.trim());
    tokenInput.value = "";
    retry();
  });
  signOut.addEventListener("click", () => {
    setToken("");
    location.reload();
  });
}
