// The way from one room to another, and the goal that a served page asks for.

const WAY = "#0b8a57";
const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
let goal = {}; // {key, note, goal}: for the chosen object, once the server has answered

// Dijkstra's. `stepsFrom` gives [next, length, what lies between] for a node and how it was reached.
function shortest(start, end, stepsFrom) {
  const best = new Map([[start, { length: 0, steps: [] }]]);
  for (const open = new Set([start]); open.size;) {
    const node = [...open].reduce((a, b) => (best.get(a).length <= best.get(b).length ? a : b));
    const { length, steps } = best.get(node);
    if (node === end) return steps;
    open.delete(node);
    for (const [next, further, via] of stepsFrom(node, steps.at(-1))) {
      if (length + further >= (best.get(next)?.length ?? Infinity)) continue;
      best.set(next, { length: length + further, steps: [...steps, { to: next, via }] });
      open.add(next);
    }
  }
  return null;
}

// [{to: a room, via: its doorway, if that has a place}]; null if no way is known.
function roomsBetween(start, end) {
  const spotOf = (room) => data.plan?.spots[room.id];
  return shortest(start, end, (room, last) => room.neighbours.map((id) => rooms.get(id)).filter(Boolean).map((next) => {
    const here = last?.via?.at ?? spotOf(room);
    const doors = (data.plan?.doorways ?? []).filter((door) => door.rooms.includes(room.id) && door.rooms.includes(next.id));
    const [door] = here ? doors.sort((a, b) => apart(here, a.at) - apart(here, b.at)) : [];
    return [next, door ? apart(here, door.at) : 10, door];
  }));
}

// A sketch, and no route to drive: round the room's corners and, where it can, its furniture.
function across(room, start, end) {
  const [outline, height] = [data.plan.outlines[room.id], data.plan.heights[room.floor]];
  const furniture = objectsIn(room).filter((o) => !o.structure && !o.fixture && !o.doubt && data.plan.spans[o.id]?.[0] < height + 0.3)
    .sort((a, b) => b.size?.[0] * b.size?.[1] - a.size?.[0] * a.size?.[1]).slice(0, 12).map((o) => data.plan.footprints[o.id]);
  const outside = (box) => box.map((corner) => plus(corner, plus(corner, middleOf(box), -1), 0.35 / apart(corner, middleOf(box))));
  const search = (boxes) => {
    // A doorway lies a little outside the room.
    const isFree = (p) => apart(p, start) < 0.4 || apart(p, end) < 0.4 || (!boxes.some((box) => encloses(box, p)) &&
      (encloses(outline, p) || outline.some((corner, i) => distanceToLine(p, corner, outline.at(i - 1)) < 0.02)));
    const isClear = (a, b) => Array.from({ length: Math.ceil(apart(a, b) / 0.15) }, (_, i) => (0.15 * i) / apart(a, b))
      .every((share) => isFree(plus(a, plus(b, a, -1), share)));
    const turns = [...outline, ...boxes.flatMap(outside)];
    return shortest(start, end, (p) => (isClear(p, end) ? [end] : turns.filter((q) => isClear(p, q))).map((q) => [q, apart(p, q)]));
  };
  return [start, ...(search(furniture) ?? search([]) ?? []).map((step) => step.to)].map((xy) => [...xy, height]);
}

let wayShown = {};
function currentWay() {
  const asked = results.is_route && results.rooms.length ? [results.rooms[0], results.rooms.at(-1)] : [];
  const [start, end] = state.start ? [state.start, state.item] : asked;
  if (wayShown.start === start && wayShown.end === end) return wayShown;
  const steps = start && roomsBetween(start, end);
  const visits = steps ? [{ to: start }, ...steps] : [];
  const lines = visits.filter(({ to }) => data.plan?.outlines[to.id]).map((visit) => {
    const spot = data.plan.spots[visit.to.id];
    return { floor: visit.to.floor, points: across(visit.to, visit.via?.at ?? spot, visits[visits.indexOf(visit) + 1]?.via?.at ?? spot) };
  });
  return (wayShown = { start, end, steps, lines, rooms: visits.map((visit) => visit.to) });
}

const currentGoal = () => (state.goal ? goal.goal : results.goal);

async function askForGoal() {
  const key = state.goal && `${state.goal} ${state.item.id} ${data.revision}`;
  if (key === goal.key) return;
  const mine = (goal = { key, note: key && "Looking…" });
  if (!key) return;
  const answer = await call(`goal?${new URLSearchParams({ kind: state.goal, id: state.item.id })}`).catch((error) => ({ note: error.message }));
  if (goal !== mine) return;
  Object.assign(goal, answer);
  render();
  reveal(wayPoints());
}

function wayPoints() {
  const { at, route = [] } = currentGoal() ?? {};
  return [...(currentWay().lines ?? []).flatMap((line) => line.points), ...route, ...(at ? [at] : [])];
}

// `toPixel` takes x, y and z.
function paintWays(toPixel) {
  const line = (points) => {
    traceThrough(points, toPixel);
    stroke("#fff", 6);
    stroke(WAY, 3.5);
  };
  const dot = (point, radius, colour) => {
    if (!toPixel(point)) return;
    pen.beginPath();
    pen.arc(...toPixel(point), radius, 0, 7);
    fill(colour);
    stroke("#fff", 2);
  };
  for (const { floor, points } of currentWay().lines ?? []) {
    if (floor !== state.floor) continue;
    line(points);
    for (const end of [points[0], points.at(-1)]) dot(end, 5, WAY);
  }
  const { at, heading, route, spot } = currentGoal() ?? {};
  if (!at) return;
  line(route);
  const [foot, tip] = [at, [at[0] + 0.1 * heading[0], at[1] + 0.1 * heading[1], at[2]]].map(toPixel);
  if (foot && tip) {
    const angle = Math.atan2(tip[1] - foot[1], tip[0] - foot[0]);
    arrowhead([foot[0] + 26 * Math.cos(angle), foot[1] + 26 * Math.sin(angle)], angle, 20, WAY);
  }
  dot(at, 9, WAY);
  if (spot) dot(spot, 7, CHOSEN);
}
