// The nuclei, as pictures that the server draws. Only those in view are asked for, and each stays until its successor
// has come, so a change of classes costs one screenful and does not flicker.

import { layout, rectOf, stepOf, viewer } from "./slide.js";

const pictures = new Map(); // by "level/column/row"
let wanted = new Map();
let addressOf = null;

// `address` gives a tile's address from its key.
export function showOutlines(address) {
  addressOf = address;
  update();
}

function tilesInView() {
  const level = Math.min(Math.max(Math.round(Math.log2(stepOf())), layout.finest), layout.coarsest);
  const side = layout.tile * 2 ** level;
  const view = viewer.viewport.getBounds().times(layout.width);
  const starts = (start, length, limit) => {
    const [first, end] = [Math.floor(Math.max(start, 0) / side), Math.ceil(Math.min(start + length, limit) / side)];
    return Array.from({ length: end - first }, (_, index) => (first + index) * side);
  };
  const tiles = new Map();
  for (const y of starts(view.y, view.height, layout.height)) {
    for (const x of starts(view.x, view.width, layout.width)) {
      const rect = rectOf(x, y, Math.min(side, layout.width - x), Math.min(side, layout.height - y));
      tiles.set(`${level}/${x / side}/${y / side}`, rect);
    }
  }
  return tiles;
}

function update() {
  if (!addressOf || !viewer.isOpen()) return;
  wanted = tilesInView();
  for (const [key, rect] of wanted) {
    const picture = pictures.get(key) ?? add(key, rect);
    if (picture.getAttribute("src") !== addressOf(key)) picture.src = addressOf(key);
  }
  tidy();
}

function add(key, rect) {
  const picture = Object.assign(new Image(), { className: "nuclei", alt: "", onload: tidy });
  picture.onerror = () => remove(key); // so that the next update asks again
  pictures.set(key, picture);
  viewer.addOverlay({ element: picture, location: rect, checkResize: false });
  return picture;
}

function remove(key) {
  const picture = pictures.get(key);
  picture.onerror = picture.onload = null;
  picture.removeAttribute("src"); // stops its request
  viewer.removeOverlay(picture);
  pictures.delete(key);
}

// Pictures of another zoom fill in until all that are wanted have come.
function tidy() {
  const ready = [...wanted.keys()].every((key) => pictures.get(key)?.complete ?? true);
  for (const [key, picture] of pictures) if (!wanted.has(key) && (ready || !picture.complete)) remove(key);
}

viewer.addHandler("viewport-change", update);
viewer.addOnceHandler("open", update);
