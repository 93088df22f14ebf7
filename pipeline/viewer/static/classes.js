// The list of classes: which are shown, and which one labels are given.

const KEYS = "1234567890abcdefgijklmnopqrtuvwx"; // one for each class that a model can have, without H, S and Z
const list = document.getElementById("classes");
const template = document.getElementById("class-row").content.firstElementChild;

// By name, in the order of first sight, so that a class keeps its key while the page is open.
const known = new Map();
let coloured = []; // the names of the classes that the server colours by, in its order
export let chosen = null;

export const onSwitch = (listener) => list.addEventListener("change", listener);
export const classWithKey = (key) => [...known.values()].find((entry) => entry.key === key);
export const classNamed = (name) => [...known.values()].find((entry) => entry.name.toLowerCase() === name.toLowerCase());
export const usedColours = () => [...known.values()].map((entry) => entry.colour);
export const hiddenBits = () => coloured.reduce((bits, name, index) => bits + (known.get(name).box.checked ? 0 : 2 ** index), 0);

export function choose(entry) {
  chosen = entry;
  for (const other of known.values()) other.button.ariaPressed = other === entry;
}

// An added class lives only here until it has a label.
export function addClass(name, colour) {
  const row = list.appendChild(template.cloneNode(true));
  const [box, button] = row.children;
  const entry = { name, colour, row, box, button, key: KEYS[known.size] };
  row.querySelector(".title").textContent = name;
  row.querySelector("kbd").textContent = entry.key?.toUpperCase();
  button.addEventListener("click", () => (document.body.matches(".teach") ? choose(entry) : box.click()));
  known.set(name, entry);
  fill(entry, { colour });
  return entry;
}

export function showClasses(classes, teaching) {
  const told = new Map(classes.map((each) => [each.name, each]));
  coloured = [...told.keys()];
  for (const { name, colour } of classes) if (!known.has(name)) addClass(name, colour);
  for (const entry of known.values()) {
    entry.row.hidden = !teaching && !told.has(entry.name);
    fill(entry, told.get(entry.name) ?? entry);
  }
}

function fill(entry, { colour, count, learned = "no labels" }) {
  entry.colour = colour;
  entry.row.querySelector(".swatch").style.background = colour;
  entry.row.querySelector(".count").textContent = count?.toLocaleString("en");
  entry.row.querySelector(".learned").textContent = learned;
}
