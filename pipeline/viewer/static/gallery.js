// A queue of the nuclei that the classifier is least sure of. New ones join at its end, so none moves under a finger.

import { mark } from "./details.js";
import { ask } from "./server.js";
import { goTo, layout } from "./slide.js";

const LENGTH = 8;
const CLOSE_MPP = 0.2;
const REMEMBERED = 500;
const [gallery, cards, opener] = ["gallery", "cards", "open-gallery"].map((id) => document.getElementById(id));
const offered = [];
let queue = [];
let asking = false;

export const isOpen = () => !gallery.hidden;

export function takeFirst() {
  const first = queue.shift();
  show();
  return first;
}

export function putFirst(nucleus) {
  queue = [nucleus, ...queue.filter((other) => other !== nucleus)];
  show();
}

export async function topUp() {
  if (!isOpen() || asking || queue.length >= LENGTH) return;
  asking = true;
  const wanted = { count: LENGTH - queue.length, offered: offered.slice(-REMEMBERED) };
  const nuclei = await ask("gallery", wanted).catch(() => null);
  asking = false;
  if (!nuclei) return;
  offered.push(...nuclei.map(({ row }) => row));
  queue.push(...nuclei.map((nucleus) => ({ ...nucleus, card: cardOf(nucleus) })));
  show(queue.length === nuclei.length);
  if (!queue.length) cards.textContent = "There are no more to offer.";
  if (nuclei.length) topUp();
}

function cardOf({ row, guess }) {
  const card = Object.assign(document.createElement("button"), { className: "card", title: guess });
  card.append(Object.assign(new Image(), { src: `picture/${row}`, alt: "" }), guess);
  card.addEventListener("click", () => putFirst(queue.find((nucleus) => nucleus.row === row)));
  return card;
}

// The slide follows the first, since a nucleus is judged by its surroundings.
function show(follow = true) {
  cards.replaceChildren(...queue.map(({ card }) => card));
  mark(isOpen() ? queue[0]?.outline : null);
  if (follow && isOpen() && queue.length) goTo(...queue[0].centre, CLOSE_MPP / layout.mpp, true);
}

export function setOpen(open) {
  gallery.hidden = !open;
  opener.ariaPressed = open;
  queue = [];
  show();
  topUp();
}

opener.addEventListener("click", () => setOpen(!isOpen()));
