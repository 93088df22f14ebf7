// Drawing round nuclei, in place of dragging the slide.

import { placeOf, viewer } from "./slide.js";

const LEAST_MOVE = 4; // pixels of the screen between corners
const polygon = document.querySelector("#lasso polygon");
let corners = null;

// `wanted` says of a press whether it starts a lasso. `done` gets the corners, in level-0 pixels.
export function onLasso(wanted, done) {
  viewer.addHandler("canvas-press", ({ position, originalEvent }) => {
    corners = wanted(originalEvent) ? [position] : null;
  });
  viewer.addHandler("canvas-drag", (event) => {
    if (!corners) return;
    event.preventDefaultAction = true;
    if (event.position.distanceTo(corners.at(-1)) >= LEAST_MOVE) corners.push(event.position);
    polygon.setAttribute("points", corners.map(({ x, y }) => [x, y]).join(" "));
  });
  viewer.addHandler("canvas-release", () => {
    polygon.removeAttribute("points");
    if (corners?.length >= 3) done(corners.map(placeOf).map(({ x, y }) => [x, y]));
    corners = null;
  });
}
