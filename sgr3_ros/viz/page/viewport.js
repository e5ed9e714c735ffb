// Which part of the drawing the canvas shows, and how mouse, fingers and keys move it.

const canvas = part("canvas");
const view = { x: 0, y: 0, scale: 1, fitted: true }; // x and y are at the canvas's centre
const DRAG_PX = 5;

const toScreen = ([x, y]) =>
  [(x - view.x) * view.scale + view.width / 2, (y - view.y) * view.scale + view.height / 2];
const toDrawing = ([x, y]) =>
  [(x - view.width / 2) / view.scale + view.x, (y - view.height / 2) / view.scale + view.y];

function boundsOf(points) {
  const bounds = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y] of points) {
    bounds[0] = Math.min(bounds[0], x), bounds[1] = Math.min(bounds[1], y);
    bounds[2] = Math.max(bounds[2], x), bounds[3] = Math.max(bounds[3], y);
  }
  return bounds;
}

function measure() {
  Object.assign(view, { width: canvas.clientWidth, height: canvas.clientHeight });
}

function fit(points, most = 1.3) {
  if (!points.length) return;
  const [left, top, right, bottom] = boundsOf(points);
  const room = [Math.max(view.width - 50, 50) / (right - left), Math.max(view.height - 70, 50) / (bottom - top)];
  Object.assign(view, { x: (left + right) / 2, y: (top + bottom) / 2, scale: Math.min(most, ...room) });
}

// In 3D it turns the view, unless `isShift`.
function move(dx, dy, factor = 1, about = [view.width / 2, view.height / 2], isShift = false) {
  view.fitted = false;
  repaint();
  if (state.space) return turn(dx, dy, factor, isShift);
  const before = toDrawing(about);
  view.scale = Math.min(8, Math.max(Math.min(view.scale, 0.002), view.scale * factor));
  const after = toDrawing(about);
  view.x += before[0] - after[0] - dx / view.scale;
  return (view.y += before[1] - after[1] - dy / view.scale);
}

const pointers = new Map();
let travelled = 0;
const placeOf = (event) => [event.offsetX, event.offsetY];

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  travelled = pointers.size ? Infinity : 0;
  pointers.set(event.pointerId, placeOf(event));
};

canvas.onpointermove = (event) => {
  const [from, to] = [pointers.get(event.pointerId), placeOf(event)];
  if (!from) return hover(to);
  const [dx, dy] = [to[0] - from[0], to[1] - from[1]];
  const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
  const apart = (point) => Math.hypot(point[0] - other[0], point[1] - other[1]) || 1;
  pointers.set(event.pointerId, to);
  travelled += Math.hypot(dx, dy);
  if (other) move(state.space ? dx / 2 : 0, state.space ? dy / 2 : 0, apart(to) / apart(from), other, true);
  else if (travelled > DRAG_PX) move(dx, dy, 1, to, event.shiftKey || event.buttons > 1);
};

canvas.onpointerup = canvas.onpointercancel = (event) => {
  pointers.delete(event.pointerId);
};

canvas.oncontextmenu = () => !state.space;

canvas.onclick = (event) => {
  if (travelled <= DRAG_PX) clickAt(placeOf(event));
};

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  move(0, 0, Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.0015)), placeOf(event));
}, { passive: false });

canvas.onkeydown = (event) => {
  const step = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60],
                 "+": [0, 0, 1.4], "=": [0, 0, 1.4], "-": [0, 0, 1 / 1.4] }[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey || !(step || event.key === "0")) return;
  event.preventDefault();
  if (step) move(step[0], step[1], step[2], undefined, event.shiftKey);
  else showAll();
};

part("zoom-in").onclick = () => move(0, 0, 1.5);
part("zoom-out").onclick = () => move(0, 0, 1 / 1.5);
