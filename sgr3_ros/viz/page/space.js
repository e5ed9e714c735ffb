// The 3D view. WebGL draws the points and all that they may hide. Names, and whatever is lit, are
// painted over it, so that they always show.

const CUT_M = 2.0; // above the floor: under any ceiling, and over nearly all furniture
const FIELD_DEGREES = 50;
const FRAME_MS = 40; // while it turns, it draws only as many points as fit in this time
const REST_MS = 150;
const EDGES = [0, 1, 2, 3].flatMap((i) => [[i, (i + 1) % 4], [i + 4, ((i + 1) % 4) + 4], [i, i + 4]]);
const orbit = { target: [0, 0, 0], distance: 10, yaw: 1.9, pitch: -0.95, field: FIELD_DEGREES };
const space = { movedAt: -Infinity, paintedAt: 0, few: 40000 };

const plus = (a, b, times = 1) => a.map((value, axis) => value + times * b[axis]);
const floorHeight = () => data.plan.heights[state.floor] ?? data.plan.lowest;
const bytesOf = (text) => Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), (c) => c.charCodeAt(0));
const rgbOf = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16) / 255);
const ahead = ({ yaw, pitch }) => [Math.cos(yaw) * Math.cos(pitch), Math.sin(yaw) * Math.cos(pitch), Math.sin(pitch)];
const cornersOf = ({ id }) => data.plan.spans[id].flatMap((z) => data.plan.footprints[id].map((xy) => [...xy, z]));
const centreOf = (points) => [0, 1, 2].map((axis) => points.reduce((sum, p) => sum + p[axis], 0) / points.length);
const stopOf = (keyframe) => data.plan?.paths.flat().find((stop) => stop.keyframe === keyframe);

// False without WebGL.
function startSpace() {
  if (space.isStarted !== undefined) return space.isStarted;
  try {
    space.renderer = new THREE.WebGLRenderer({ canvas: part("space") });
  } catch {
    return (space.isStarted = false);
  }
  space.renderer.outputColorSpace = THREE.LinearSRGBColorSpace; // the colours are the screen's already
  space.renderer.setClearColor(0xe9edf2);
  part("space").addEventListener("webglcontextrestored", repaint);
  space.world = new THREE.Scene();
  space.camera = new THREE.PerspectiveCamera();
  space.camera.up.set(0, 0, 1);
  return (space.isStarted = true);
}

function replaceInWorld(name, made) {
  if (space[name]) {
    space.world.remove(space[name]);
    space[name].geometry.dispose();
    space[name].material.dispose();
  }
  space[name] = made;
  if (made) space.world.add(made);
}

function showPoints(packed) {
  if (!packed) return replaceInWorld("points", null);
  const places = new Uint16Array(bytesOf(packed.places).buffer);
  // Without the camera's colours, the shade tells the height.
  const shade = (_, i) => [120, 135, 160][i % 3] + 75 * Math.sin((places[i - (i % 3) + 2] / 65535) * packed.span * 0.9);
  const colours = packed.colours ? bytesOf(packed.colours) : new Uint8Array(places.length).map(shade);
  const geometry = new THREE.BufferGeometry()
    .setAttribute("position", new THREE.BufferAttribute(places, 3, true))
    .setAttribute("color", new THREE.BufferAttribute(colours, 3, true));
  const points = new THREE.Points(geometry, new THREE.PointsMaterial({ vertexColors: true }));
  points.position.set(...packed.low);
  points.scale.setScalar(packed.span);
  Object.assign(points, { frustumCulled: false, userData: { voxel: packed.voxel, count: places.length / 3 } });
  replaceInWorld("points", points);
  return repaint();
}

// A live map's points are fetched anew when its key frames have changed, one request at a time.
async function loadPoints() {
  const tag = data.points_tag ?? "saved";
  if (space.isLoading || space.pointsTag === tag) return;
  space.isLoading = true;
  try {
    showPoints(data.served ? await call("points") : JSON.parse(part("points").textContent));
  } catch (error) {
    tell(error.message, true);
  }
  Object.assign(space, { isLoading: false, pointsTag: tag });
  if (state.space) loadPoints();
}

function* frustumOf({ at, height, ahead: forward }) {
  const [eye, flat] = [[...at, height], Math.hypot(forward[0], forward[1]) || 1];
  const right = [forward[1] / flat, -forward[0] / flat, 0];
  const rim = [[1, 1], [1, -1], [-1, -1], [-1, 1]].map(([i, j]) =>
    plus(plus(plus(eye, forward, 0.16), right, 0.09 * i), [0, 0, 0.07], j));
  for (const [i, corner] of rim.entries()) yield* [[eye, corner], [corner, rim[(i + 1) % 4]]];
}

function updateSpace() {
  const [places, colours] = [[], []];
  const add = (colour, segments) => {
    for (const ends of segments) for (const end of ends) places.push(...end), colours.push(...colour);
  };
  const cut = state.ceiling || stopOf(state.from) ? Infinity : floorHeight() + CUT_M;
  space.things = scene.shown.filter((t) => !t.isTile && isInPlan(t.object) && data.plan.spans[t.object.id][0] < cut)
    .map(({ object }) => ({ object, corners: cornersOf(object), centre: centreOf(cornersOf(object)) }));
  const centres = new Map(space.things.map((thing) => [thing.object.id, thing.centre]));
  for (const { object, corners } of space.things) {
    const strength = object.doubt || object.fixture ? 0.3 : 1;
    if (isLit(object)) add(rgbOf(object.colour).map((c) => 0.7 * c * strength + 0.8 * (1 - strength)), EDGES.map((edge) => edge.map((i) => corners[i])));
  }
  for (const r of data.relations) {
    const ends = [centres.get(r.subject_id), centres.get(r.object_id)];
    if (isDrawn(r) && r.confidence >= state.least && ends.every(Boolean)) add(rgbOf(r.support ? SUPPORT : PATH), [ends]);
  }
  for (const { room } of scene.areas.filter((area) => area.room)) {
    const z = data.plan.heights[room.floor] + 0.05;
    add(rgbOf(INK), data.plan.walls[room.id].map((ends) => ends.map((xy) => [...xy, z])));
  }
  space.stops = (stopOf(state.from) ? [] : scene.paths).map((path) => path.map(({ stop }) => stop));
  for (const path of space.stops) {
    add(rgbOf(PATH), path.slice(1).map((stop, i) => [path[i], stop].map((s) => [...s.at, s.height])));
    for (const stop of path) add(rgbOf(PATH), frustumOf(stop));
  }
  const geometry = new THREE.BufferGeometry()
    .setAttribute("position", new THREE.BufferAttribute(new Float32Array(places), 3))
    .setAttribute("color", new THREE.BufferAttribute(new Float32Array(colours), 3));
  replaceInWorld("lines", new THREE.LineSegments(geometry, new THREE.LineBasicMaterial({ vertexColors: true })));
  space.lines.renderOrder = 1;
  const below = data.plan.floors.length > 1 && cut < Infinity ? floorHeight() - 0.3 : -1e6;
  space.renderer.clippingPlanes = [[-1, Math.min(cut, 1e6)], [1, -below]].map(([z, at]) => new THREE.Plane(new THREE.Vector3(0, 0, z), at));
  if (state.from !== space.from) standAt(stopOf(state.from));
  space.from = state.from;
  loadPoints();
}

function standAt(stop) {
  if (!stop) return;
  const [x, y, z] = stop.ahead;
  const lens = keyframes.get(stop.keyframe).camera;
  const field = lens ? (2 * Math.atan(lens.height / 2 / lens.fy) * 180) / Math.PI : FIELD_DEGREES;
  Object.assign(orbit, { target: plus([...stop.at, stop.height], stop.ahead, 1.5), distance: 1.5, field,
                         yaw: Math.atan2(y, x), pitch: Math.asin(Math.max(-0.999, Math.min(0.999, z))) });
  view.fitted = false;
}

function fitSpace(points, least = 3) {
  if (!points.length) return;
  const ends = [Math.min, Math.max].map((pick) => [0, 1, 2].map((axis) => points.reduce((v, p) => pick(v, p[axis]), points[0][axis])));
  Object.assign(orbit, { target: centreOf(ends), field: FIELD_DEGREES, pitch: Math.min(orbit.pitch, -0.6), distance: least });
  const isInside = (p) => p && p[0] > 15 && p[1] > 15 && p[0] < view.width - 15 && p[1] < view.height - 15;
  for (let tries = 0; tries < 150; tries += 1, orbit.distance *= 1.05) {
    aim();
    if (points.every((point) => isInside(project(point)))) break;
  }
}

function turn(dx, dy, factor, isShift) {
  if (isShift) {
    const perPixel = (2 * orbit.distance * Math.tan((orbit.field * Math.PI) / 360)) / view.height;
    const [cos, sin] = [Math.cos(orbit.yaw), Math.sin(orbit.yaw)];
    orbit.target = plus(orbit.target, [cos * dy - sin * dx, sin * dy + cos * dx, 0], perPixel);
  } else {
    orbit.yaw -= dx * 0.006;
    orbit.pitch = Math.max(-1.55, Math.min(1.2, orbit.pitch - dy * 0.006));
  }
  orbit.distance = Math.max(0.2, Math.min(2000, orbit.distance / factor));
  space.movedAt = performance.now();
  clearTimeout(space.resting);
  space.resting = setTimeout(repaint, REST_MS + 20);
}

function aim() {
  const { camera } = space;
  Object.assign(camera, { fov: orbit.field, aspect: view.width / view.height, near: orbit.distance / 40, far: 400 + 4 * orbit.distance });
  camera.position.set(...plus(orbit.target, ahead(orbit), -orbit.distance));
  camera.lookAt(...orbit.target);
  camera.updateProjectionMatrix();
  camera.updateMatrixWorld();
}

// The pixel; null behind the camera.
function project(point) {
  const { x, y, z } = new THREE.Vector3(...point).project(space.camera);
  return Math.abs(z) < 1 ? [((1 + x) * view.width) / 2, ((1 - y) * view.height) / 2] : null;
}

function paintSpace() {
  const { renderer, points } = space;
  const now = performance.now();
  const isTurning = now - space.movedAt < REST_MS;
  if (isTurning && space.wasTurning) space.few = Math.max(8000, space.few * Math.max(0.6, Math.min(1.2, FRAME_MS / (now - space.paintedAt))));
  Object.assign(space, { paintedAt: now, wasTurning: isTurning });
  if (points) {
    const { count, voxel } = points.userData;
    space.few = Math.min(space.few, count);
    const drawn = isTurning ? Math.round(space.few) : count;
    points.geometry.setDrawRange(0, drawn);
    points.material.size = (1.35 * voxel * Math.min(2, Math.sqrt(count / drawn))) / Math.tan((orbit.field * Math.PI) / 360);
  }
  if (space.size !== `${view.width} ${view.height}`) {
    renderer.setPixelRatio(Math.min(2, devicePixelRatio));
    renderer.setSize(view.width, view.height, false);
    space.size = `${view.width} ${view.height}`;
  }
  aim();
  space.lines.material.depthTest = space.camera.position.z < floorHeight() + 2 * CUT_M; // from above, all show
  renderer.render(space.world, space.camera);
  const lit = space.things.filter(({ object }) => rankOf(object));
  for (const { room } of scene.areas.filter((area) => area.room && isRoomLit(area.room))) {
    const ring = data.plan.outlines[room.id].map((xy) => [...xy, data.plan.heights[room.floor]]);
    traceThrough([...ring, ring[0]], project);
    stroke(CHOSEN, 2.5);
  }
  for (const { object, corners } of lit.slice(0, MAX_LABELS)) {
    pen.beginPath();
    for (const edge of EDGES) traceThrough(edge.map((i) => corners[i]), project, false);
    stroke(isChosenOrEnd(object) ? CHOSEN : results.ids?.has(object.id) ? FOUND : INK, 2.5);
  }
  paintWays(project);
  paintNames(
    scene.areas.filter((area) => area.room).map((area) => ({ ...area, pixel: project([...data.plan.spots[area.room.id], floorHeight()]), pixels: 99 })),
    space.things.map((thing) => {
      const [pixel, corner] = [project(thing.centre), project(thing.corners[0])];
      return { ...thing, pixel, pixels: pixel && corner ? 1.4 * Math.hypot(...plus(pixel, corner, -1)) : 0 };
    }));
}

// Where a ray enters and leaves a box, in metres along it.
function crossing({ corners, centre }, origin, direction) {
  let [enters, leaves] = [0, Infinity];
  const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  for (const side of [1, 3, 4].map((i) => plus(corners[i], corners[0], -1))) {
    const length = Math.hypot(...side) || 1;
    const [offset, pace] = [dot(plus(centre, origin, -1), side) / length, dot(direction, side) / length];
    const ends = [-1, 1].map((sign) => (offset + sign * Math.max(length / 2, 0.03)) / pace);
    [enters, leaves] = [Math.max(enters, Math.min(...ends)), Math.min(leaves, Math.max(...ends))];
  }
  return enters < leaves ? { enters, leaves } : null;
}

// Of the boxes that begin before the nearest one ends, the smallest, since it stands in or on that.
function pickInSpace(pixel) {
  aim();
  const isNear = (point) => point && Math.hypot(...plus(point, pixel, -1)) < REACH_PX;
  const stop = space.stops.flat().find((s) => isNear(project([...s.at, s.height])));
  if (stop) return { keyframe: stop.keyframe };
  const origin = space.camera.position.toArray();
  const direction = new THREE.Vector3((2 * pixel[0]) / view.width - 1, 1 - (2 * pixel[1]) / view.height, 0.5)
    .unproject(space.camera).sub(space.camera.position).normalize().toArray();
  const hits = space.things.map((thing) => ({ thing, ...crossing(thing, origin, direction) })).filter((hit) => hit.enters > 0);
  const limit = Math.min(...hits.map((hit) => hit.leaves));
  const size = ({ thing }) => Math.hypot(...plus(thing.corners[0], thing.centre, -1));
  const [best] = hits.filter((hit) => hit.enters <= limit).sort((a, b) => size(a) - size(b));
  if (best) return { object: best.thing.object.id };
  if (labelAt(pixel)) return labelAt(pixel);
  const reach = (floorHeight() - origin[2]) / direction[2];
  const area = reach > 0 && scene.areas.find((a) => a.room && encloses(a.points, onPlan(plus(origin, direction, reach))));
  return area ? { room: area.room.id } : null;
}
