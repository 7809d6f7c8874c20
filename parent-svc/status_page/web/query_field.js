// The field for a PromQL query, and the error beside it.

import {find, findAs, setAttribute, setText} from "./dom.js";

export class QueryField {
  /** @param {(query: string) => void} submit */
  constructor(submit) {
    const form = findAs("#query-form", HTMLFormElement);
    this.input = findAs("#query", HTMLTextAreaElement);
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      submit(this.input.value.trim());
    });
    this.input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      form.requestSubmit();
    });
    this.input.addEventListener("input", () => this.fit());
    // A change of height from within the observer would be reported to it as a loop.
    new ResizeObserver(() => requestAnimationFrame(() => this.fit())).observe(this.input);
  }

  /** It grows with its text, so that a long query can be read on a phone. */
  fit() {
    const {input} = this;
    input.style.height = "";
    const borders = input.offsetHeight - input.clientHeight;
    if (input.value) input.style.height = `${input.scrollHeight + borders}px`;
  }

  /** @param {string} query @param {string} hint */
  show(query, hint) {
    if (this.input.value.trim() !== query) this.input.value = query;
    this.input.placeholder = hint;
    this.fit();
  }

  /** @param {string} error @param {boolean} isOfQuery */
  showError(error, isOfQuery) {
    setText(find("#query-error"), error);
    setAttribute(this.input, "aria-invalid", isOfQuery);
  }
}
