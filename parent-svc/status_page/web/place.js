// What is on view, kept in the URL's fragment so that it can be shared, reloaded and gone back to.

const NOWHERE = {
  search: "", only: "",
  child: "", charts: "", gap: "", page: "",
  query: "", off: "", view: "",
  last: "", from: "", to: "",
};

/** @typedef {typeof NOWHERE} Place */

/** @returns {Place} */
export function here() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const entries = Object.keys(NOWHERE).map((name) => [name, fields.get(name) ?? ""]);
  return Object.fromEntries(entries);
}

/** @param {Partial<Place>} place */
export function linkTo(place) {
  return `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;
}

/** @param {Partial<Place>} changes */
export function linkNearby(changes) {
  return linkTo({...here(), ...changes});
}

/** @param {Partial<Place>} changes */
export function go(changes) {
  location.hash = linkNearby(changes);
}

/**
 * Like go(), but adds nothing to the history.
 * @param {Partial<Place>} changes
 */
export function amend(changes) {
  location.replace(linkNearby(changes));
}

/**
 * Keeps a field of the place in step with what is typed.
 * @param {HTMLInputElement} input
 * @param {keyof Place} field
 * @param {Partial<Place>} resets What else a new search changes.
 */
export function bindSearch(input, field, resets = {}) {
  const typingPause = 150;
  let timer = 0;
  input.addEventListener("input", () => {
    const {child} = here();
    clearTimeout(timer);
    timer = setTimeout(() => {
      timer = 0;
      if (here().child === child) amend({...resets, [field]: input.value});
    }, typingPause);
  });
  const follow = () => {
    if (timer === 0 && input.value !== here()[field]) input.value = here()[field];
  };
  addEventListener("hashchange", follow);
  follow();
}
