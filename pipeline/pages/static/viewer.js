// Two deep-zoom layers, the slide and its nuclei, both drawn by the server.
"use strict";

const stage = document.getElementById("stage");
const layout = JSON.parse(stage.dataset.layout);
const toggles = [...document.querySelectorAll("#classes input")];
const details = document.getElementById("details");
const marker = document.getElementById("marker");

// The server counts levels up from `finest`; OpenSeadragon counts down to it.
function layer(finest, url) {
  return {
    width: layout.width * 2 ** -finest,
    height: layout.height * 2 ** -finest,
    tileSize: layout.tile,
    minLevel: 0,
    maxLevel: layout.coarsest - finest,
    getTileUrl: (level, x, y) => url(`${layout.coarsest - level}/${x}/${y}`),
    hasTransparency: () => finest < 0,
  };
}

const viewer = OpenSeadragon({
  element: stage,
  drawer: "canvas",
  tileSources: layer(0, (tile) => `slide/${tile}`),
  showNavigationControl: false,
  showNavigator: true,
  maxZoomPixelRatio: 1.5,
  animationTime: 0.4,
  timeout: 300000,
  gestureSettingsMouse: { clickToZoom: false, dblClickToZoom: true },
});

let overlay = null;
let latest = 0;

function showNuclei() {
  const hidden = toggles.reduce((bits, toggle, index) => bits + (toggle.checked ? 0 : 2 ** index), 0);
  const turn = ++latest;
  viewer.addTiledImage({
    tileSource: layer(layout.finest, (tile) => `nuclei/${tile}/${hidden}`),
    success: ({ item }) => {
      const stale = turn === latest ? overlay : item;
      if (turn === latest) overlay = item;
      if (stale) viewer.world.removeItem(stale);
    },
  });
}

function describe(nucleus) {
  details.querySelector("h2").textContent = nucleus ? `Nucleus ${nucleus.id}: ${nucleus.class}` : "No nucleus here";
  const table = details.querySelector("table");
  table.replaceChildren();
  for (const cells of nucleus ? nucleus.measurements : []) {
    const row = table.insertRow();
    for (const cell of cells) row.insertCell().textContent = cell;
  }
  viewer.removeOverlay(marker);
  if (!nucleus) return;
  const [xs, ys] = [0, 1].map((axis) => nucleus.outline.map((point) => point[axis]));
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  const box = [x, y, Math.max(...xs) - x, Math.max(...ys) - y];
  marker.firstElementChild.setAttribute("viewBox", box.join(" "));
  marker.querySelector("polygon").setAttribute("points", nucleus.outline.join(" "));
  marker.hidden = false;
  viewer.addOverlay(marker, new OpenSeadragon.Rect(...box.map((value) => value / layout.width)));
}

viewer.addOnceHandler("open", showNuclei);
toggles.forEach((toggle) => toggle.addEventListener("change", showNuclei));
viewer.addHandler("canvas-click", async ({ quick, position }) => {
  if (!quick) return;
  const { x, y } = viewer.viewport.pointFromPixel(position).times(layout.width);
  describe(await (await fetch(`nucleus/${x.toFixed(2)}/${y.toFixed(2)}`)).json());
});
