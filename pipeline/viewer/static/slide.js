// The slide, and moving about it. Other modules give and get places in level-0 pixels.

import { recall, remember } from "./address.js";

const MOVING_KEYS = /^(Arrow.*|\+|=|-)$/;

export const stage = document.getElementById("stage");
export const layout = JSON.parse(stage.dataset.layout);
export const viewer = OpenSeadragon({
  element: stage,
  drawer: "canvas",
  tileSources: {
    width: layout.width,
    height: layout.height,
    tileSize: layout.tile,
    minLevel: 0,
    maxLevel: layout.coarsest,
    // The server counts levels up from the finest; OpenSeadragon counts down to it.
    getTileUrl: (level, x, y) => `slide/${layout.coarsest - level}/${x}/${y}`,
  },
  showNavigationControl: false,
  showNavigator: true,
  navigatorAutoFade: false,
  navigatorOpacity: 1,
  navigatorBackground: "#fff",
  maxZoomPixelRatio: Math.max(1.5, layout.mpp * 16),
  animationTime: 0.4,
  timeout: 300000,
  gestureSettingsMouse: { clickToZoom: false, dblClickToZoom: true },
});
const viewport = viewer.viewport;

export const placeOf = (screenPoint) => viewport.pointFromPixel(screenPoint, true).times(layout.width);
export const rectOf = (...box) => new OpenSeadragon.Rect(...box).times(1 / layout.width);
export const goHome = () => viewport.goHome();

// Level-0 pixels to a pixel of the screen: now, or when the view has come to rest.
export const stepOf = (now) => layout.width / (viewport.getZoom(now) * viewport.getContainerSize().x);

export function goTo(x, y, step, atOnce) {
  viewport.zoomTo((viewport.getZoom() * stepOf()) / step, null, atOnce);
  viewport.panTo(rectOf(x, y, 0, 0).getTopLeft(), atOnce);
}

const failed = new Set();

// Says whether there were any.
export function retryTiles() {
  for (const tile of failed) tile.exists = true;
  const any = failed.size > 0;
  failed.clear();
  if (any) for (const each of [viewer, viewer.navigator]) each.world.update(true);
  return any;
}

function rememberPlace() {
  const { x, y } = viewport.getCenter().times(layout.width);
  remember({ x: x.toFixed(0), y: y.toFixed(0), step: stepOf().toPrecision(4) });
}

function recallPlace() {
  const place = ["x", "y", "step"].map((name) => parseFloat(recall(name)));
  if (!place.every(Number.isFinite) || place[2] <= 0) return;
  goTo(...place, true);
  viewport.applyConstraints(true);
}

viewer.addOnceHandler("open", recallPlace);
addEventListener("hashchange", recallPlace);
viewer.addHandler("animation-finish", rememberPlace);
viewer.addHandler("canvas-key", (event) => (event.preventDefaultAction = !MOVING_KEYS.test(event.originalEvent.key)));
for (const each of [viewer, viewer.navigator]) each.addHandler("tile-load-failed", ({ tile }) => failed.add(tile));
for (const button of document.querySelectorAll("[data-zoom]")) {
  button.addEventListener("click", () => viewport.zoomBy(Number(button.dataset.zoom)).applyConstraints());
}
