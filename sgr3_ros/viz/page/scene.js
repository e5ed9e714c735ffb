// What is drawn where, in the drawing's own units, and what lies under a click.

const UNITS_PER_METRE = 220;
const TILE = 96;
const FEW_RELATIONS = 40; // with more, only supports are drawn at first
const FEW_RESULTS = 6; // of more, only the chosen one is kept in sight
const REACH_PX = 10; // how far a click may miss
const onPlan = ([x, y]) => [x * UNITS_PER_METRE, -y * UNITS_PER_METRE];
const middleOf = (points) => [0, 1].map((axis) => points.reduce((sum, p) => sum + p[axis], 0) / points.length);
const sizeOf = ([left, top, right, bottom]) => (right - left) * (bottom - top);

let scene;

function shape(points, more) {
  return { points, bounds: boundsOf(points), middle: middleOf(points), ...more };
}

function tilesOf({ places, frames }) {
  const tile = ([id, [x, y]]) =>
    shape(rectangle(x - TILE / 2, y - TILE / 2, TILE, TILE), { object: objects.get(id), isTile: true });
  return { things: [...places].map(tile), areas: frames.map((f) => shape(f.points, { title: f.title })) };
}

function arrange() {
  const aspect = Math.min(1.6, Math.max(0.6, view.width / view.height));
  if (!state.plan) return { ...tilesOf(layOut(data.objects, (o) => o.room_name, aspect)), paths: [] };
  const { footprints, outlines, paths } = data.plan;
  const here = (item) => data.plan.floors.length < 2 || (item.floor ?? state.floor) === state.floor;
  const things = data.objects.filter((o) => footprints[o.id] && here(o))
    .map((object) => shape(footprints[object.id].map(onPlan), { object }));
  things.sort((a, b) => b.object.structure - a.object.structure || sizeOf(b.bounds) - sizeOf(a.bounds));
  const areas = data.rooms.filter((room) => outlines[room.id] && here(room))
    .map((room) => shape(outlines[room.id].map(onPlan), { room, title: room.name || room.type || room.title }));
  const walks = paths.map((path) => path.filter(here).map((stop) => ({ ...stop, stop, at: onPlan(stop.at) })));
  const all = [...[...things, ...areas].flatMap((s) => s.points), ...walks.flat().map((stop) => stop.at)];
  // What has no place in this frame is drawn beside the plan, and never on it.
  const [, top, right] = all.length ? boundsOf(all) : [0, 0, 0];
  const titleOf = (o) => `Not placed${o.room_name && `: ${o.room_name}`}${data.pieces > 1 ? `, piece ${o.piece}` : ""}`;
  const apart = tilesOf(layOut(data.objects.filter((o) => !o.position), titleOf, 0.4, right + UNITS_PER_METRE, top));
  return {
    things: [...things, ...apart.things],
    areas: [...areas, ...apart.areas],
    paths: walks,
  };
}

function updateScene() {
  const key = `${state.plan} ${state.space} ${state.floor}`;
  const isOther = scene?.key !== key;
  if (isOther || scene.data !== data) {
    scene = { ...arrange(), key, data, labels: [] };
    scene.byObject = new Map(scene.things.map((thing) => [thing.object.id, thing]));
    if (isOther || view.fitted) showAll();
  }
  scene.shown = scene.things.filter((t) => t.object.confidence >= state.least || rankOf(t.object));
  const ids = new Set(scene.shown.map((thing) => thing.object.id));
  scene.lines = data.relations.flatMap((relation) => {
    if (!ids.has(relation.subject_id) || !ids.has(relation.object_id)) return [];
    const [from, to] = [relation.subject_id, relation.object_id].map((id) => scene.byObject.get(id));
    const chosen = isChosen("relation", relation.id);
    const wanted = isDrawn(relation) && relation.confidence >= state.least;
    // From above, a thing lies on what holds it, and needs no line to say so.
    const evident = relation.support && !(from.isTile && to.isTile);
    return chosen || (wanted && !evident) ? [{ relation, from, to }] : [];
  });
  if (state.space) updateSpace();
}

const isChosenOrEnd = (object) =>
  isChosen("object", object.id) || (state.kind === "relation" && Boolean(state.item) && endsOf(state.item).includes(object));
const rankOf = (object) => (isChosenOrEnd(object) ? 3 : results.ids?.has(object.id) ? 2 : Number(Boolean(results.beside?.has(object.id))));
const isRoomLit = (room) => isChosen("room", room.id) || results.rooms?.includes(room) || currentWay().rooms?.includes(room);

// The rooms' own walls and doorways stand for the objects that are walls and doors.
const isInPlan = (object) => rankOf(object) || !(object.structure || object.label === "door") || !scene.areas.some((area) => area.room);

// What a result holds up is part of the answer's picture, so it is not faded.
function isLit(object) {
  if (!results.ids?.size && results.rooms?.length) return true;
  for (let o = object; o && results.ids; o = objects.get(o.holder)) {
    if (results.ids.has(o.id) && !o.structure) return true;
  }
  return !results.ids || rankOf(object) > 0;
}

const isDrawn = (r) => (r.support || (!state.plan && relations.size <= FEW_RELATIONS)) !== state.toggled.has(r.predicate);

function showAll() {
  measure();
  if (state.space) fitSpace(placesOf([...scene.things, ...scene.areas]));
  else fit([...[...scene.things, ...scene.areas].flatMap((s) => s.points), ...scene.paths.flat().map((stop) => stop.at)]);
  view.fitted = true;
  repaint();
}

// In metres, of those that have a place.
const placesOf = (shapes) => shapes.flatMap(({ object, room, isTile }) => (object && !isTile ? cornersOf(object) :
  room ? data.plan.outlines[room.id].map((xy) => [...xy, data.plan.heights[room.floor]]) : []));

// Brings what is lit into sight, and near enough to be read, with as little movement as it takes.
function reveal(more = []) {
  const shapes = [...scene.areas.filter((a) => a.room && isRoomLit(a.room)), ...scene.things.filter((t) => rankOf(t.object))];
  const isFew = shapes.length <= FEW_RESULTS;
  const wanted = isFew || !state.item ? shapes : shapes.filter((s) => (s.room ? s.room === state.item : isChosenOrEnd(s.object)));
  const inSight = (p) => p && p[0] > 0 && p[1] > 0 && p[0] < view.width && p[1] < view.height;
  if (state.space) {
    const points = [...placesOf(wanted), ...more];
    aim();
    if (!points.length || (orbit.distance < 30 && points.map(project).every(inSight))) return;
    fitSpace(points, Math.min(orbit.distance, 9));
  } else {
    const points = [...wanted.flatMap((s) => s.points), ...(state.plan ? more.map(onPlan) : [])];
    const legible = state.plan ? 0.12 : 0.4;
    if (!points.length || (view.scale >= legible && points.map(toScreen).every(inSight))) return;
    fit(points, Math.max(view.scale, 2 * legible));
  }
  view.fitted = false;
  repaint();
}

function encloses(points, [x, y]) {
  return points.filter(([ax, ay], i) => {
    const [bx, by] = points[(i + 1) % points.length];
    return ay > y !== by > y && x < ax + ((y - ay) * (bx - ax)) / (by - ay);
  }).length % 2 === 1;
}

function distanceToLine([x, y], [ax, ay], [bx, by]) {
  const share = Math.min(1, Math.max(0, ((x - ax) * (bx - ax) + (y - ay) * (by - ay)) / ((bx - ax) ** 2 + (by - ay) ** 2 || 1)));
  return Math.hypot(x - ax - share * (bx - ax), y - ay - share * (by - ay));
}

// The smallest thing there, since it lies on top.
function pick(pixel) {
  if (state.space) return pickInSpace(pixel);
  const [point, reach] = [toDrawing(pixel), REACH_PX / view.scale];
  const near = (other) => Math.hypot(other[0] - point[0], other[1] - point[1]) < reach;
  const shown = scene.shown.filter((t) => t.isTile || isInPlan(t.object));
  const small = shown.findLast((t) => !t.isTile && near(t.middle));
  if (!small && labelAt(pixel)) return labelAt(pixel);
  const under = shown.findLast((t) => encloses(t.points, point));
  const line = !under?.isTile && scene.lines.find((l) => distanceToLine(point, ...endsOfLine(l)) < 0.6 * reach);
  const thing = small ?? (line ? null : under);
  if (thing) return { object: thing.object.id };
  if (line) return { relation: line.relation.id };
  const stop = scene.paths.flat().find((s) => data.pictures[s.keyframe] && near(s.at));
  if (stop) return { keyframe: stop.keyframe };
  const area = scene.areas.find((a) => a.room && encloses(a.points, point));
  return area ? { room: area.room.id } : null;
}

// Relations of one pair lie side by side, and stop at the edges of tiles.
function endsOfLine({ relation, from, to }) {
  const [dx, dy] = [to.middle[0] - from.middle[0], to.middle[1] - from.middle[1]];
  const length = Math.hypot(dx, dy) || 1;
  const edge = TILE / 2 / (Math.max(Math.abs(dx), Math.abs(dy)) || 1);
  const aside = relation.support || !from.isTile ? 0 : (8 + 9 * (relation.id % 3)) / length;
  const at = (share) => [from.middle[0] + share * dx - aside * dy, from.middle[1] + share * dy + aside * dx];
  return [at(from.isTile ? edge : 0), at(to.isTile ? 1 - edge : 1)];
}

function clickAt(pixel) {
  const hit = pick(pixel);
  const area = pickedKind() === "room" && !state.space && scene.areas.find((a) => a.room && encloses(a.points, toDrawing(pixel)));
  if (area) select({ room: area.room.id });
  else if (hit && "keyframe" in hit) enlarge(hit.keyframe, []);
  else select(hit ?? { object: null });
}

function hover(pixel) {
  const hit = pick(pixel) ?? {};
  canvas.style.cursor = Object.keys(hit).length && !("room" in hit) ? "pointer" : "grab";
  canvas.title = "object" in hit ? nameOf(objects.get(hit.object)) :
    "relation" in hit ? sentenceOf(relations.get(hit.relation)) : "keyframe" in hit ? `Key frame ${hit.keyframe}` : "";
}
