// The nucleus that was clicked: its mark on the slide, and its measurements.

import { ask, newestOnly } from "./server.js";
import { rectOf, viewer } from "./slide.js";

const heading = document.querySelector("#details h2");
const table = document.querySelector("#details table");
const marker = document.getElementById("marker");
const INVITATION = heading.textContent;
const newest = newestOnly();

// With no route, nothing is shown.
export async function measure(route) {
  mark(null);
  table.replaceChildren();
  heading.textContent = route ? "…" : INVITATION;
  try {
    const nucleus = await newest(route ? ask(route) : Promise.resolve());
    if (route) describe(nucleus);
  } catch (error) {
    heading.textContent = error.message;
  }
}

function describe(nucleus) {
  heading.textContent = nucleus ? `Nucleus ${nucleus.id}: ${nucleus.class}` : "No nucleus here";
  for (const cells of nucleus?.measurements ?? []) {
    const row = table.insertRow();
    for (const cell of cells) row.insertCell().textContent = cell;
  }
  mark(nucleus?.outline);
}

export function mark(outline) {
  viewer.removeOverlay(marker);
  marker.hidden = !outline;
  if (!outline) return;
  const [xs, ys] = [0, 1].map((axis) => outline.map((point) => point[axis]));
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  const box = [x, y, Math.max(...xs) - x, Math.max(...ys) - y];
  marker.querySelector("svg").setAttribute("viewBox", box.join(" "));
  marker.querySelector("polygon").setAttribute("points", outline.join(" "));
  viewer.addOverlay(marker, rectOf(...box));
}
