// The latest spans of a row, as links that zoom to them.

import {byPosition, find, setAttribute, setRows, setText} from "./dom.js";
import {formatCount, formatSpan} from "./format.js";
import {linkNearby} from "./place.js";
import {placeOf, scaled} from "./range.js";

const LATEST_SPANS = 8;

/** @param {HTMLElement} row Made from #span-row. @param {Span[]} spans */
export function showSpanLinks(row, spans) {
  const earlier = spans.length - LATEST_SPANS;
  find(".earlier", row).hidden = earlier <= 0;
  setText(find(".earlier", row), `${formatCount(earlier)} earlier`);
  const create = () => document.createElement("a");
  setRows(find(".links", row), spans.slice(-LATEST_SPANS), byPosition, create, (link, span) => {
    setText(link, formatSpan(span));
    setAttribute(link, "href", linkNearby(placeOf(scaled(span, 1.5))));
  });
}
