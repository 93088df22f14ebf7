// Labelling, undoing and saving. The server keeps the labels; the page keeps only what it can undo.

import { addClass, choose, chosen, classNamed, classWithKey, hiddenBits, usedColours } from "./classes.js";
import * as gallery from "./gallery.js";
import { onLasso } from "./lasso.js";
import { ask } from "./server.js";
import { isTeaching, refresh } from "./state.js";

const COLOURS = ["#00d5e6", "#ff3cdc", "#a8f000", "#8c50ff", "#ffffff", "#a05a1e", "#008c82", "#ffaaaa"];
const [said, undoButton, form] = ["said", "undo", "add-class"].map((id) => document.getElementById(id));
const done = [];
let sent = Promise.resolve();

const tool = () => document.querySelector("[name=tool]:checked").value;

function say(text, isFault = false) {
  said.textContent = text;
  said.className = isFault ? "warning" : "quiet";
}

// Changes go one at a time, so that they are saved, and undone, in the order they were made.
function inTurn(change) {
  const mine = (sent = sent.then(change).then(say, (error) => say(error.message, true)));
  mine.then(() => {
    undoButton.disabled = !done.length;
    if (mine === sent) refresh().then(gallery.topUp);
  });
}

// `where` is a click's point, a lasso's corners or a nucleus's row. With no class, labels are erased.
function label(where, given, fromGallery) {
  inTurn(async () => {
    try {
      const answer = await ask("label", { ...where, name: given?.name, colour: given?.colour });
      if (answer.change !== null) done.push({ change: answer.change, fromGallery });
      return answer.said;
    } catch (error) {
      if (fromGallery) gallery.putFirst(fromGallery);
      throw new Error(`Not saved. ${error.message}`);
    }
  });
}

export function labelAt(points) {
  if (tool() === "erase" || chosen) label({ points, hidden: hiddenBits() }, tool() === "erase" ? null : chosen);
  else say("Choose a class first.", true);
}

function undo() {
  inTurn(async () => {
    if (!done.length) return "Nothing to undo.";
    const answer = await ask("undo", { change: done.at(-1).change });
    const { fromGallery } = done.pop();
    if (fromGallery) gallery.putFirst(fromGallery);
    return answer.said;
  });
}

export function teachingKey(key) {
  const keyed = classWithKey(key);
  if (key === "z") undo();
  else if (gallery.isOpen() && (keyed || key === "s")) {
    const nucleus = gallery.takeFirst();
    if (nucleus && keyed) label({ row: nucleus.row }, keyed, nucleus);
    else gallery.topUp();
  } else if (keyed) choose(keyed);
}

function offerColour() {
  form.elements.colour.value = COLOURS.find((colour) => !usedColours().includes(colour)) ?? COLOURS[0];
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const { title, colour } = form.elements;
  const name = title.value.trim();
  if (name.endsWith("*")) return say("QuPath ignores a class whose name ends in *. Choose another name.", true);
  if (name) choose(classNamed(name) ?? addClass(name, colour.value));
  title.value = "";
  title.blur(); // so that keys choose classes again
  offerColour();
});
form.elements.title.addEventListener("focus", () => usedColours().includes(form.elements.colour.value) && offerColour());
undoButton.addEventListener("click", undo);
document.getElementById("save").addEventListener("click", () => inTurn(async () => (await ask("model", {})).said));
for (const input of document.getElementsByName("mode")) input.addEventListener("change", () => gallery.setOpen(false));
onLasso((press) => isTeaching() && (press.shiftKey || tool() === "lasso"), labelAt);
offerColour();
