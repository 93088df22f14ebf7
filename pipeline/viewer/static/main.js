// Joins the page's parts: what a click and a key do in each mode.

import "./gauges.js";
import { recall, remember } from "./address.js";
import { choose, hiddenBits, onSwitch } from "./classes.js";
import { measure } from "./details.js";
import { goHome, placeOf, viewer } from "./slide.js";
import { isTeaching, mode, refresh } from "./state.js";
import { labelAt, teachingKey } from "./teaching.js";

const outlines = document.getElementById("outlines");

function switchOutlines() {
  outlines.ariaPressed = !document.body.classList.toggle("bare");
}

function switchMode() {
  remember({ mode: mode() });
  measure(null);
  choose(null);
  if (mode() === "teach") document.getElementById("problem").textContent = "Reading the embeddings…";
  refresh();
}

viewer.addHandler("canvas-click", ({ quick, position }) => {
  const { x, y } = placeOf(position);
  if (quick && isTeaching()) labelAt([[x, y]]);
  else if (quick) measure(`nucleus/${hiddenBits()}/${x.toFixed(2)}/${y.toFixed(2)}`);
});

// Quick clicks on two neighbours are two labels.
viewer.addHandler("canvas-double-click", (event) => (event.preventDefaultAction = isTeaching()));

// Before OpenSeadragon, which keeps some keys to itself.
addEventListener("keydown", pressed, true);

function pressed(event) {
  const key = event.key.toLowerCase();
  if (event.target.type === "text" || event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z")) return;
  if (key === "home") goHome();
  else if (key === "h") switchOutlines();
  else if (isTeaching() && !event.repeat) teachingKey(key);
}

outlines.addEventListener("click", switchOutlines);
document.getElementById("home").addEventListener("click", goHome);
onSwitch(() => isTeaching() || measure(null));
for (const input of document.getElementsByName("mode")) {
  input.addEventListener("change", switchMode);
  if (input.value === recall("mode")) input.checked = true;
}
switchMode();
