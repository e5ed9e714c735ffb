// Paints the scene. Lines and names keep their size on the screen, whatever the zoom.

const INK = "#1d2430", CHOSEN = "#d6336c", DOUBT = "#a35c00", PATH = "#2b6fd6", WALL = "#3f4856";
const FOUND = "#7a2bd6", SUPPORT = "#e08a00", FLOOR = "#f6f3ed";
const WALL_M = 0.13;
const PICTURE_PX = 15; // smaller tiles are plain colours, so a large map loads few pictures
const pen = canvas.getContext("2d");
const thumbnails = new Map();
let isPaintDue = false;

function repaint() {
  if (!isPaintDue) requestAnimationFrame(paint);
  isPaintDue = true;
}

function trace(points, closed = true) {
  pen.beginPath();
  for (const point of points) pen.lineTo(...toScreen(point));
  if (closed) pen.closePath();
}

// A line through points of which some may not show.
function traceThrough(points, toPixel, isNew = true) {
  if (isNew) pen.beginPath();
  points.map(toPixel).forEach((pixel, i, pixels) => pixel && pen[pixels[i - 1] ? "lineTo" : "moveTo"](...pixel));
}

function stroke(colour, width, dashes = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.setLineDash(dashes);
  pen.stroke();
}

function fill(colour) {
  pen.fillStyle = colour;
  pen.fill();
}

function arrowhead([x, y], angle, size, colour) {
  pen.beginPath();
  for (const [reach, turn] of [[0, 0], [size, 2.75], [size, -2.75]]) {
    pen.lineTo(x + reach * Math.cos(angle + turn), y + reach * Math.sin(angle + turn));
  }
  fill(colour);
}

function paint() {
  isPaintDue = false;
  [canvas.width, canvas.height] = [view.width * devicePixelRatio, view.height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.lineJoin = "round";
  showScale();
  if (state.space) return paintSpace();
  const [[left, top], [right, bottom]] = [[0, 0], [view.width, view.height]].map(toDrawing);
  const inSight = ({ bounds: b }) => b[2] >= left && b[0] <= right && b[3] >= top && b[1] <= bottom;
  const [areas, things] = [scene.areas.filter(inSight), scene.shown.filter((t) => inSight(t) && (t.isTile || isInPlan(t.object)))];
  for (const area of areas.filter((a) => a.room)) { // so that no crack shows between two rooms
    trace(area.points);
    stroke(FLOOR, 0.3 * UNITS_PER_METRE * view.scale);
  }
  areas.forEach(paintArea);
  scene.paths.forEach(paintPath);
  if (!state.plan) scene.lines.forEach(paintLine);
  things.filter((thing) => !rankOf(thing.object)).forEach(paintThing);
  pen.globalAlpha = 1;
  areas.filter((area) => area.room).forEach(paintWalls);
  things.filter((thing) => rankOf(thing.object)).forEach(paintThing);
  if (state.plan) scene.lines.forEach(paintLine);
  pen.globalAlpha = 1;
  if (state.plan) paintWays((point) => toScreen(onPlan(point)));
  const widthOf = ({ bounds: b }) => Math.max(b[2] - b[0], b[3] - b[1]) * view.scale;
  paintNames(areas.map((a) => ({ ...a, pixel: toScreen(a.room ? onPlan(data.plan.spots[a.room.id]) : a.bounds), pixels: widthOf(a) })),
    things.map((t) => ({ ...t, pixel: toScreen(t.middle), pixels: widthOf(t) })));
  return view.scale > 0.6 && !state.plan && paintPredicates(things);
}

function paintArea(area) {
  trace(area.points);
  fill(area.room && isRoomLit(area.room) ? "#fbe3ec" : area.room ? FLOOR : "#f3f5f8");
  if (area.room) stroke("#c9c3b6", 1, [3, 4]); // it shows where there is no wall
  else if (state.plan) stroke(WALL, 1, [6, 5]);
}

function paintWalls({ room }) {
  pen.beginPath();
  for (const ends of data.plan.walls[room.id]) traceThrough(ends, (point) => toScreen(onPlan(point)), false);
  pen.lineCap = "square";
  stroke(WALL, Math.max(1, WALL_M * UNITS_PER_METRE * view.scale));
  pen.lineCap = "butt";
}

function paintPath(stops) {
  trace(stops.map((stop) => stop.at), false);
  stroke(`${PATH}60`, 1.2, [2, 3]);
  for (const { at, heading: [dx, dy] } of view.scale > 0.05 ? stops : []) {
    const [x, y] = toScreen(at);
    arrowhead([x + 6 * dx, y - 6 * dy], Math.atan2(-dy, dx), 8, `${PATH}80`);
  }
}

function paintThing({ object, points, middle, isTile }) {
  const [chosen, found] = [isChosenOrEnd(object), results.ids?.has(object.id)];
  pen.globalAlpha = isLit(object) ? 1 : 0.2;
  trace(points);
  const [x, y] = toScreen(middle);
  const side = TILE * view.scale;
  const picture = isTile && side > PICTURE_PX && thumbnailOf(object);
  if (picture) pen.drawImage(picture, x - side / 2, y - side / 2, side, side);
  else fill(object.colour + (object.doubt || (object.structure && !isTile) ? "18" : isTile ? "" : "66"));
  const width = isTile ? Math.min(3, side / 6) : 0.8;
  if (chosen) stroke(CHOSEN, 3.5);
  else if (rankOf(object)) stroke(found ? FOUND : INK, 2.5, object.doubt ? [5, 4] : []);
  else if (object.doubt) stroke(isTile ? DOUBT : `${DOUBT}90`, width, [5, 4]);
  else stroke(isTile ? object.colour : `${INK}80`, width);
}

function thumbnailOf({ thumbnail }) {
  if (!thumbnail) return null;
  if (!thumbnails.has(thumbnail)) thumbnails.set(thumbnail, Object.assign(new Image(), { onload: repaint, src: thumbnail }));
  const picture = thumbnails.get(thumbnail);
  return picture.complete && picture.naturalWidth ? picture : null;
}

function paintLine(line) {
  const { relation, from, to } = line;
  const chosen = isChosen("relation", relation.id);
  const strong = relation.support && !to.object.structure;
  const colour = chosen ? CHOSEN : strong ? SUPPORT : relation.support ? "#8791a0" : "#4c8be0";
  pen.globalAlpha = chosen ? 1 : !isLit(from.object) && !isLit(to.object) ? 0.1 : strong ? 1 : 0.45;
  const ends = endsOfLine(line);
  trace(ends, false);
  stroke(colour, chosen ? 4 : Math.min(strong ? 2.5 : 1.2, 8 * view.scale), relation.support ? [] : [5, 4]);
  const angle = Math.atan2(ends[1][1] - ends[0][1], ends[1][0] - ends[0][0]);
  if (view.scale > 0.2) arrowhead(toScreen(ends[1]), angle, 10, colour);
}

function paintPredicates(things) {
  for (const line of scene.lines.filter((l) => !l.to.object.structure && isLit(l.from.object))) {
    const [x, y] = toScreen(middleOf(endsOfLine(line)));
    const isClear = y > 0 && y < view.height && !things.some((t) => encloses(t.points, toDrawing([x, y])));
    if (isClear) write(shorten(line.relation.predicate, 20), "11px system-ui, sans-serif", WALL, (w) => [[x - w / 2, y - 2]]);
  }
}

// The longest round length that takes up to 130 pixels.
function showScale() {
  const perMetre = UNITS_PER_METRE * view.scale;
  const power = 10 ** Math.floor(Math.log10(130 / perMetre));
  const metres = [5, 2, 1].map((step) => step * power).find((length) => length * perMetre <= 130) ?? power;
  const about = data.geometry.scale_error ? "≈ " : "";
  Object.assign(part("scale"), { hidden: !state.plan || state.space, textContent: `${about}${Number(metres.toPrecision(1))} m` });
  part("scale").style.width = `${metres * perMetre}px`;
}
