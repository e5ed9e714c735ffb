// Paints the scene. Lines and names keep their size on the screen, whatever the zoom.

const INK = "#1d2430", CHOSEN = "#d6336c", DOUBT = "#a35c00", PATH = "#2b6fd6", WALL = "#566070";
const MAX_LABELS = 250;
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
  const [[left, top], [right, bottom]] = [[0, 0], [view.width, view.height]].map(toDrawing);
  const inSight = ({ bounds: b }) => b[2] >= left && b[0] <= right && b[3] >= top && b[1] <= bottom;
  const [areas, things] = [scene.areas.filter(inSight), scene.shown.filter(inSight)];
  areas.forEach(paintArea);
  scene.doors.forEach(paintDoor);
  if (!state.plan) scene.lines.forEach(paintLine);
  things.forEach(paintThing);
  if (state.plan) scene.lines.forEach(paintLine);
  pen.globalAlpha = 1;
  scene.paths.forEach(paintPath);
  paintNames(areas, things);
  showScale();
}

function paintArea(area) {
  const chosen = area.room && isChosen("room", area.room.id);
  trace(area.points);
  fill(chosen || (area.room && results.rooms?.includes(area.room)) ? "#fdeef3" : "#f3f5f8");
  if (area.room) stroke(chosen ? CHOSEN : WALL, view.scale > 0.05 ? 2.5 : 1);
  else if (state.plan) stroke(WALL, 1, [6, 5]);
}

function paintDoor(point) {
  pen.beginPath();
  pen.arc(...toScreen(point), Math.min(13, Math.max(2, 0.25 * UNITS_PER_METRE * view.scale)), 0, 7);
  fill("#fff");
  stroke("#1b8a5a", 2);
}

function paintPath(stops) {
  trace(stops.map((stop) => stop.at), false);
  stroke(`${PATH}70`, 1.5, [2, 3]);
  for (const { at, heading: [dx, dy] } of view.scale > 0.05 ? stops : []) {
    const [x, y] = toScreen(at);
    arrowhead([x + 6 * dx, y - 6 * dy], Math.atan2(-dy, dx), 11, `${PATH}b0`);
  }
}

// What a result holds up is part of the answer's picture, so it is not faded.
function isLit(object) {
  for (let o = object; o && results.ids; o = objects.get(o.holder)) {
    if (results.ids.has(o.id) && (o === object || !o.structure)) return true;
  }
  return !results.ids || isChosen("object", object.id);
}

function paintThing({ object, points, middle, isTile }) {
  const chosen = isChosen("object", object.id) || (state.kind === "relation" && state.item && endsOf(state.item).includes(object));
  const found = results.ids?.has(object.id);
  pen.globalAlpha = isLit(object) || chosen ? 1 : 0.2;
  trace(points);
  const [x, y] = toScreen(middle);
  const side = TILE * view.scale;
  const picture = isTile && side > PICTURE_PX && thumbnailOf(object);
  if (picture) pen.drawImage(picture, x - side / 2, y - side / 2, side, side);
  else fill(object.colour + (object.doubt || (object.structure && !isTile) ? "30" : isTile ? "" : "88"));
  const width = Math.min(isTile ? 3 : 1.5, side / 6);
  if (chosen) stroke(CHOSEN, 4);
  else if (object.doubt) stroke(DOUBT, width + 0.5, [5, 4]);
  else stroke(found ? INK : isTile ? object.colour : `${INK}70`, found ? width + 1 : isTile ? width : 0.8);
  if (!isTile && (found || chosen || view.scale > 0.05)) {
    pen.beginPath();
    pen.arc(x, y, found || chosen ? 4 : 2, 0, 7);
    fill(chosen ? CHOSEN : INK);
  }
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
  const colour = chosen ? CHOSEN : strong ? "#e08a00" : relation.support ? "#8791a0" : "#4c8be0";
  pen.globalAlpha = chosen ? 1 : !isLit(from.object) && !isLit(to.object) ? 0.1 : strong ? 1 : 0.45;
  const ends = endsOfLine(line);
  trace(ends, false);
  stroke(colour, chosen ? 4 : Math.min(strong ? 2.5 : 1.2, 8 * view.scale), relation.support ? [] : [5, 4]);
  const angle = Math.atan2(ends[1][1] - ends[0][1], ends[1][0] - ends[0][0]);
  if (view.scale > 0.2) arrowhead(toScreen(ends[1]), angle, 10, colour);
}

// The most wanted names go first, and one that would cover another is left for a closer look.
function paintNames(areas, things) {
  scene.labels = [];
  Object.assign(pen, { textAlign: "left", textBaseline: "top", strokeStyle: "#fff", lineWidth: 3 });
  pen.setLineDash([]);
  const write = (text, font, colour, places, thing) => {
    pen.font = font;
    const width = pen.measureText(text).width;
    const isFree = (b) => b[0] >= 0 && b[2] <= view.width &&
      !scene.labels.some(({ box: a }) => a[0] < b[2] + 3 && b[0] < a[2] + 3 && a[1] < b[3] && b[1] < a[3]);
    const box = places(width).map(([x, y]) => [x, y, x + width, y + 14]).find(isFree);
    if (!box) return;
    scene.labels.push({ box, thing });
    pen.fillStyle = colour;
    pen.strokeText(text, box[0], box[1]);
    pen.fillText(text, box[0], box[1]);
  };
  const rank = ({ object }) => 2 * isChosen("object", object.id) + Boolean(results.ids?.has(object.id));
  const name = (thing) => {
    const { object, isTile } = thing;
    const [x, y] = toScreen(thing.middle);
    const below = y + (isTile ? (TILE / 2) * view.scale + 4 : 4);
    const places = (w) => (isTile ? [[x - w / 2, below]] : [[x - w / 2, below], [x - w / 2, y - 18], [x + 6, y - 7], [x - w - 6, y - 7]]);
    const text = `${shorten(object.label, 20)} ${object.id}${object.doubt ? "?" : ""}`;
    const colour = rank(thing) > 1 ? CHOSEN : object.doubt ? DOUBT : INK;
    write(text, `${rank(thing) ? "600 " : ""}12px system-ui, sans-serif`, colour, places, thing);
  };
  const wanted = things.filter((t) => isLit(t.object) && (rank(t) || view.scale > (t.isTile ? 0.25 : 0.1)));
  wanted.sort((a, b) => rank(b) - rank(a) || a.object.structure - b.object.structure).splice(MAX_LABELS);
  wanted.filter(rank).forEach(name);
  for (const { title, room, points, middle, bounds } of areas.filter((a) => (a.bounds[2] - a.bounds[0]) * view.scale > 44)) {
    const [[left, top], [x, y]] = [bounds, middle].map(toScreen);
    const corner = toDrawing([left + 12, top + 12]);
    const inside = (w) => [...(encloses(points, corner) ? [[left + 8, top + 7]] : []), [x - w / 2, y], [x - w / 2, y + 16]];
    write(shorten(title, 40), "600 13px system-ui, sans-serif", WALL, room ? inside : (w) => [[Math.min(left, view.width - w), top - 16]]);
  }
  wanted.filter((thing) => !rank(thing)).forEach(name);
  for (const line of view.scale > 0.6 && !state.plan ? scene.lines.filter((l) => !l.to.object.structure && isLit(l.from.object)) : []) {
    const [x, y] = toScreen(middleOf(endsOfLine(line)));
    const isClear = y > 0 && y < view.height && !things.some((t) => encloses(t.points, toDrawing([x, y])));
    if (isClear) write(shorten(line.relation.predicate, 20), "11px system-ui, sans-serif", WALL, (w) => [[x - w / 2, y - 2]]);
  }
}

function shorten(text, most) {
  const line = text.replace(/\s+/g, " ");
  return line.length > most ? `${line.slice(0, most - 1)}…` : line;
}

// The longest round length that takes up to 130 pixels.
function showScale() {
  const perMetre = UNITS_PER_METRE * view.scale;
  const power = 10 ** Math.floor(Math.log10(130 / perMetre));
  const metres = [5, 2, 1].map((step) => step * power).find((length) => length * perMetre <= 130) ?? power;
  const about = data.geometry.scale_error ? "≈ " : "";
  Object.assign(part("scale"), { hidden: !state.plan, textContent: `${about}${Number(metres.toPrecision(1))} m` });
  part("scale").style.width = `${metres * perMetre}px`;
}
