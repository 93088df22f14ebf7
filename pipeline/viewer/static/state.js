// Keeps the page in step with the server: its classes, their colours on the slide, and what it has to say.

import { hiddenBits, onSwitch, showClasses } from "./classes.js";
import { showOutlines } from "./outlines.js";
import { ask, newestOnly } from "./server.js";
import { retryTiles } from "./slide.js";

const POLL_MS = 2000;
const SETTLE_AFTER_MS = 1000;
const newest = newestOnly();
let state, poll;

export const mode = () => document.querySelector("[name=mode]:checked").value;
export const isTeaching = () => document.body.matches(".teach");

// Asking again and again is how the page learns of other tabs' labels, and that the server has gone or come back.
export async function refresh(route = mode()) {
  clearTimeout(poll);
  const news = await newest(ask(`state/${route}`)).catch(() => null); // ask() has said that the server is gone
  if (news) show(news);
  // In a pause, the server is asked for what takes longer: the accuracy, and exact classes for the far views.
  poll = news?.unsettled ? setTimeout(refresh, SETTLE_AFTER_MS, "settled") : setTimeout(refresh, POLL_MS);
}

// Text that is the same is left alone, so that it can be selected and copied.
function write(id, text = "") {
  const element = document.getElementById(id);
  if (element.textContent !== text) element.textContent = text;
}

function show(news) {
  state = news;
  const unread = retryTiles() ? "A part of the slide could not be read. Trying again." : "";
  write("problem", state.problem ?? unread);
  write("advice", state.advice);
  document.body.classList.toggle("teach", state.teaching);
  document.body.classList.toggle("drafted", Boolean(state.drafted));
  showClasses(state.classes, state.teaching);
  redraw();
}

function redraw() {
  const [{ teaching, version }, hidden] = [state, hiddenBits()];
  showOutlines((tile) => `${teaching ? "taught" : "nuclei"}/${hidden}/${tile}?${version}`);
}

onSwitch(redraw);
