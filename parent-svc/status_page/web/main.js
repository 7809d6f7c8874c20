// Shows the view that the URL names.

import {ChildView} from "./child_view.js";
import {onSignIn, showFailure} from "./connection.js";
import {FleetView} from "./fleet_view.js";
import {find, setAttribute} from "./dom.js";
import {here, linkTo} from "./place.js";
import {PlotView} from "./plot_view.js";
import {RangeControls} from "./range.js";

/** @param {Error} error */
function fail(error) {
  if (!showFailure(error)) return;
  fleet.forget();
  child.forget();
  plot.forget();
}

const plot = new PlotView();
const controls = new RangeControls();
const fleet = new FleetView(fail, plot, controls);
const child = new ChildView(fail, (name) => fleet.lastRowOf(name), plot, controls);

let shown = here();
let fleetScroll = 0;

/**
 * Puts the focus where a reader goes on, once the view has something to show.
 * @param {FleetView | ChildView} view
 * @param {string} cameFrom The child that was on view, if any.
 */
function arriveAt(view, cameFrom) {
  view.onShown = () => {
    view.onShown = () => {};
    const way = linkTo({child: cameFrom});
    const link = [...view.root.querySelectorAll("a")].find((a) => a.hash === way);
    (view === fleet && link ? link : find("h1", view.root)).focus({preventScroll: true});
    scrollTo(0, view === fleet ? fleetScroll : 0);
  };
}

function route() {
  const place = here();
  const [view, other] = place.child ? [child, fleet] : [fleet, child];
  if (place.child !== shown.child) {
    if (!shown.child) fleetScroll = scrollY;
    arriveAt(view, shown.child);
  }
  if (!place.child) setAttribute(find("#back"), "href", linkTo(place));
  shown = place;
  other.hide();
  view.show();
}

addEventListener("hashchange", route);
onSignIn(route);
route();
