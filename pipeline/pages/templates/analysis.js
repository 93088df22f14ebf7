const MOST_GROUPS = 12;
const WIDTH = 280, ROW = 46, AXIS = 18;
const byId = (id) => document.getElementById(id);
const features = new Map(cohort.features.map((feature) => [feature.name, feature]));
const everyone = cohort.names.map((_, slide) => slide);
const maps = [...byId("maps").children];
const shown = new Set(cohort.main);
const inOrder = new Intl.Collator(undefined, { numeric: true }).compare;
const rounded = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function quantile(sorted, share) {
  const place = (sorted.length - 1) * share, below = Math.floor(place);
  return sorted[below] + (sorted[Math.ceil(place)] - sorted[below]) * (place - below);
}

// Each slide's label. A column of many numbers, such as age, is cut at its median; of many words, the rare are pooled.
function labelsOf(column) {
  const counts = new Map();
  for (const value of column.values) if (value !== null) counts.set(value, (counts.get(value) ?? 0) + 1);
  if (counts.size <= MOST_GROUPS) return column.values;
  const numbers = column.values.map((value) => parseFloat(/^[-+]?\d+([.,]\d+)?$/.exec(value)?.[0].replace(",", ".")));
  const sorted = numbers.filter(Number.isFinite).sort((a, b) => a - b);
  if (new Set(sorted).size > counts.size / 2) {
    const median = quantile(sorted, 0.5), cut = Number(median.toPrecision(6));
    return numbers.map((number) => (Number.isNaN(number) ? null : `${number <= median ? "up to" : "over"} ${cut}`));
  }
  const common = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a)).slice(0, MOST_GROUPS - 1);
  return column.values.map((value) => (value === null || common.includes(value) ? value : "(all others)"));
}

function groups() {
  const column = cohort.groups[byId("group").value];
  if (!column) return [{ label: "", slides: everyone }];
  const labels = labelsOf(column);
  const distinct = [...new Set(labels)].sort((a, b) => (a === null) - (b === null) || inOrder(a, b));
  return distinct.map((label) => ({ label: label ?? "(not given)", slides: everyone.filter((s) => labels[s] === label) }));
}

function ticksOf(values) {
  const low = Math.min(0, ...values), high = Math.max(0, ...values), rough = (high - low || 1) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step), last = Math.max(Math.ceil(high / step), first + 1);
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

function strip(feature, group, top, x) {
  const slides = group.slides.filter((slide) => feature.value[slide] !== null);
  const sorted = slides.map((slide) => feature.value[slide]).sort((a, b) => a - b);
  const label = group.label.length > 22 ? `${group.label.slice(0, 21)}…` : group.label;
  const words = [label, `n = ${slides.length}`, slides.length && `median ${rounded(quantile(sorted, 0.5))}`];
  const drawn = shape("g", { transform: `translate(0 ${top})` }, shape("text", { y: 13 }, words.filter(Boolean).join(", ")));
  if (!slides.length) return drawn;

  const [lower, median, upper] = [0.25, 0.5, 0.75].map((share) => x(quantile(sorted, share)));
  drawn.append(shape("rect", { x: lower, width: upper - lower, y: 18, height: 24 }));
  for (const slide of slides) {
    const scatter = slides.length > 3 ? (slide * 0.618) % 1 : 0.5; // even, and the same in every chart
    const dot = { cx: x(feature.value[slide]), cy: 21 + 18 * scatter, r: slides.length > 60 ? 1.7 : 3 };
    const title = shape("title", {}, `${cohort.names[slide]}: ${rounded(feature.value[slide])}`);
    drawn.append(shape("a", { href: `#slide-${slide}`, tabindex: -1 }, shape("circle", dot, title)));
  }
  drawn.append(shape("line", { class: "median", x1: median, x2: median, y1: 17, y2: 43 }));
  return drawn;
}

function chart(feature, grouped) {
  const ticks = ticksOf(feature.value.filter((value) => value !== null));
  const x = (value) => 6 + ((value - ticks[0]) / (ticks.at(-1) - ticks[0])) * (WIDTH - 24);
  const bottom = grouped.length * ROW;
  const svg = shape("svg", { viewBox: `0 0 ${WIDTH} ${bottom + AXIS}` });
  for (const tick of ticks) {
    svg.append(shape("line", { x1: x(tick), x2: x(tick), y1: 16, y2: bottom + 2 }));
    svg.append(shape("text", { x: x(tick), y: bottom + 14, "text-anchor": "middle" }, rounded(tick)));
  }
  svg.append(...grouped.map((group, row) => strip(feature, group, row * ROW, x)));
  const title = feature.definition.split(". ")[0] + (feature.unit && ` (${feature.unit})`);
  const caption = element("figcaption", element("b", title), feature.name);
  caption.title = feature.definition;
  return element("figure", caption, svg);
}

function drawCharts() {
  const grouped = groups();
  byId("charts").replaceChildren(...[...shown].map((name) => chart(features.get(name), grouped)));
}

function arrangeMaps() {
  const feature = features.get(byId("order").value), column = cohort.groups[byId("group").value];
  const wanted = byId("find").value.trim().toLowerCase();
  const valueOf = (slide) => feature?.value[slide] ?? null;
  const ordered = [...everyone].sort((a, b) => (valueOf(a) === null) - (valueOf(b) === null) || valueOf(b) - valueOf(a));
  for (const slide of ordered) {
    const group = column?.values[slide] ? `${column.name}: ${column.values[slide]}` : "";
    const value = valueOf(slide) === null ? "" : `${rounded(valueOf(slide))} ${feature.unit}`;
    maps[slide].querySelector(".chosen").textContent = [group, value].filter(Boolean).join("; ");
    maps[slide].hidden = !`${cohort.names[slide]} ${group}`.toLowerCase().includes(wanted);
  }
  byId("maps").replaceChildren(...ordered.map((slide) => maps[slide]));
}

for (const menu of [byId("another"), byId("order")]) {
  for (const topic of new Set(cohort.features.map((feature) => feature.topic))) {
    const names = cohort.features.filter((feature) => feature.topic === topic).map((feature) => feature.name);
    menu.append(Object.assign(element("optgroup", ...names.map((name) => new Option(name, name))), { label: topic }));
  }
}
byId("group").append(...cohort.groups.map((column, index) => new Option(column.name, index)));

byId("group").addEventListener("change", () => {
  drawCharts();
  arrangeMaps();
});
byId("another").addEventListener("change", ({ target }) => {
  if (target.value) shown.add(target.value);
  target.value = "";
  drawCharts();
  byId("charts").lastChild.scrollIntoView({ block: "nearest" });
});
byId("order").addEventListener("change", arrangeMaps);
byId("find").addEventListener("input", arrangeMaps);
drawCharts();
