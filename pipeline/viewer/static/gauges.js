// The scale bar, the magnification and the position.

import { layout, placeOf, stage, stepOf, viewer } from "./slide.js";

const LONGEST_BAR = 150;
const MPP_AT_1X = 10; // so that 0.25 µm a pixel is 40×, as with scanners
const [bar, magnification, position] = ["bar", "magnification", "position"].map((id) => document.getElementById(id));
let pointer = null;

function update() {
  const mpp = stepOf(true) * layout.mpp;
  const decade = 10 ** Math.floor(Math.log10(LONGEST_BAR * mpp));
  const length = decade * [5, 2, 1].find((factor) => factor * decade <= LONGEST_BAR * mpp);
  bar.style.width = `${length / mpp}px`;
  bar.textContent = length >= 1000 ? `${length / 1000} mm` : `${length} µm`;
  magnification.textContent = `${Number((MPP_AT_1X / mpp).toPrecision(2))}×`;

  const place = placeOf(pointer ?? viewer.viewport.getContainerSize().divide(2));
  const [x, y] = [place.x, place.y].map((value) => (Math.round(value) || 0).toLocaleString("en"));
  position.textContent = `x ${x}  y ${y} px`;
}

function point(screenPoint) {
  pointer = screenPoint;
  update();
}

viewer.addHandler("viewport-change", update);
viewer.addOnceHandler("open", update);
stage.addEventListener("pointerleave", () => point(null));
stage.addEventListener("pointermove", ({ clientX, clientY }) => {
  const { left, top } = stage.getBoundingClientRect();
  point(new OpenSeadragon.Point(clientX - left, clientY - top));
});
