// The drawing, its filters and the selection.

const UNITS_PER_METRE = 220;
const FEW_RELATIONS = 40; // with more, only supports are drawn at first
const part = (id) => document.getElementById(id);
const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const onPlan = ([x, y]) => ({ x: x * UNITS_PER_METRE, y: -y * UNITS_PER_METRE });

const diagram = layOut(objects);
const state = { plan: false, predicates: new Set(), shown: new Set(), found: new Set(), chosen: null };
const nodes = new vis.DataSet();
const edges = new vis.DataSet();
const network = new vis.Network(part("canvas"), { nodes, edges }, {
  physics: false,
  layout: { improvedLayout: false },
  interaction: { dragNodes: false, hideEdgesOnZoom: objects.size > 200, hideEdgesOnDrag: objects.size > 200 },
  nodes: { borderWidth: 3, borderWidthSelected: 7, shapeProperties: { useBorderWithImage: true },
           font: { size: 19, face: "sans-serif", color: "#1d2430", strokeWidth: 4 } },
  edges: { arrows: { to: { enabled: true, scaleFactor: 0.6 } }, selectionWidth: 2,
           font: { size: 13, face: "sans-serif", color: "#4a5565", strokeWidth: 4, align: "middle" } },
});

function nodeOf(object) {
  const node = {
    id: object.id,
    label: `${shorten(object.label.replace(/\s+/g, " "), 15)} ${object.id}`,
    color: { border: object.colour, background: object.colour, highlight: { border: "#d6336c", background: "#d6336c" } },
    opacity: state.found.has(object.id) ? 1 : 0.15,
  };
  if (!state.found.has(object.id)) node.font = { color: "#c9ced6" };
  if (state.plan) {
    const [a, , c] = data.plan.footprints[object.id];
    return { ...node, ...onPlan([(a[0] + c[0]) / 2, (a[1] + c[1]) / 2]), shape: "dot", size: 6 };
  }
  const look = object.thumbnail ? { shape: "image", image: object.thumbnail, size: 48 } : { shape: "dot", size: 28 };
  return { ...node, ...diagram.places.get(object.id), ...look };
}

function edgeOf(relation) {
  const strong = relation.support && !objects.get(relation.object_id).structure;
  const faded = !state.found.has(relation.subject_id) && !state.found.has(relation.object_id);
  const colour = strong ? "#e08a00" : relation.support ? "#8791a0" : "#4c8be0";
  const [from, to] = endsOf(relation).map((o) => diagram.places.get(o.id));
  const hasRoom = Math.hypot(from.x - to.x, from.y - to.y) > 1.5 * CELL.width;
  const named = !state.plan && !faded && hasRoom && (strong || relations.size <= FEW_RELATIONS);
  return {
    id: relation.id,
    from: relation.subject_id,
    to: relation.object_id,
    title: element("div", {}, sentenceOf(relation)),
    label: named ? shorten(relation.predicate, 20) : undefined,
    width: strong ? 2.5 : 1.2,
    dashes: !relation.support,
    // Bends differ by id, so that several relations of one pair lie apart.
    smooth: !relation.support && { type: "curvedCW", roundness: 0.15 + 0.1 * (relation.id % 4) },
    color: { color: colour, highlight: "#d6336c", opacity: faded ? 0.08 : strong ? 1 : objects.size > 150 ? 0.22 : 0.5 },
  };
}

function isFound(object, words) {
  const text = `${object.label} ${object.description} ${object.room}`.toLowerCase();
  const isId = (word) => (data.aliases[word] ?? Number(word)) === object.id;
  return words.every((word) => (/^\d+$/.test(word) ? isId(word) : text.includes(word)));
}

function redraw() {
  const least = part("confidence").valueAsNumber;
  const words = part("search").value.toLowerCase().split(/[\s_#]+/).filter(Boolean);
  const sure = data.objects.filter((o) => o.confidence >= least);
  const shown = sure.filter((o) => !state.plan || o.id in data.plan.footprints);
  const found = sure.filter((o) => isFound(o, words));
  state.shown = new Set(shown.map((o) => o.id));
  state.found = new Set(found.map((o) => o.id));
  const drawn = data.relations.filter((r) => r.confidence >= least && state.predicates.has(r.predicate) &&
    state.shown.has(r.subject_id) && state.shown.has(r.object_id) && !(state.plan && r.support));
  edges.clear();
  nodes.clear();
  nodes.add(shown.map(nodeOf));
  edges.add(drawn.map(edgeOf));
  if (state.shown.has(state.chosen)) network.selectNodes([state.chosen]);
  part("least").value = least.toFixed(2);
  part("found").textContent = `${found.length} of ${objects.size} objects`;
  found.sort((a, b) => a.label.localeCompare(b.label) || a.id - b.id);
  part("objects").replaceChildren(...found.map(objectRow));
}

function paintRooms(pen) {
  for (const frame of diagram.frames) {
    pen.fillStyle = "#f3f5f8";
    pen.fillRect(frame.x, frame.y, frame.width, frame.height);
    pen.fillStyle = "#4a5565";
    pen.font = `600 ${frame.titleSize}px sans-serif`;
    pen.textAlign = "left";
    pen.textBaseline = "bottom";
    pen.fillText(frame.room, frame.x, frame.y - 4, frame.width + frame.titleSize);
  }
}

function paintPlan(pen) {
  const outline = (points) => {
    pen.beginPath();
    points.map(onPlan).forEach(({ x, y }) => pen.lineTo(x, y));
    pen.closePath();
  };
  const { x: left, y: top } = network.DOMtoCanvas({ x: 0, y: 0 });
  const { x: right, y: bottom } = network.DOMtoCanvas({ x: part("canvas").clientWidth, y: part("canvas").clientHeight });
  const [hair, step] = [1 / network.getScale(), UNITS_PER_METRE];
  pen.fillStyle = "#e6e9ee";
  if (step > 4 * hair) {
    for (let x = step * Math.floor(left / step); x < right; x += step) pen.fillRect(x, top, hair, bottom - top);
    for (let y = step * Math.floor(top / step); y < bottom; y += step) pen.fillRect(left, y, right - left, hair);
  }
  pen.fillStyle = "#4a556580";
  for (const [[x, y], [dx, dy]] of data.plan.cameras) {
    outline([[x + 0.12 * dx, y + 0.12 * dy], [x - 0.03 * dy, y + 0.03 * dx], [x + 0.03 * dy, y - 0.03 * dx]]);
    pen.fill();
  }
  for (const id of state.shown) {
    const object = objects.get(id);
    outline(data.plan.footprints[id]);
    pen.fillStyle = object.colour + (object.structure || !state.found.has(id) ? "18" : "55");
    pen.strokeStyle = id === state.chosen ? "#d6336c" : object.colour;
    pen.lineWidth = 2 * hair;
    pen.fill();
    pen.stroke();
  }
}

// The library would fit the nodes alone, and cut off the rooms' titles and the footprints.
function showAll() {
  const corners = state.plan ? Object.values(data.plan.footprints).flat().map(onPlan) :
    diagram.frames.flatMap((f) => [{ x: f.x, y: f.y - 1.3 * f.titleSize }, { x: f.x + f.width, y: f.y + f.height }]);
  if (!corners.length) return;
  const [left, right, top, bottom] = ["x", "y"].flatMap((axis) =>
    [Math.min, Math.max].map((end) => corners.reduce((value, corner) => end(value, corner[axis]), corners[0][axis])));
  const { clientWidth, clientHeight } = part("canvas");
  const scale = Math.min(1.2, 0.95 * clientWidth / (right - left), 0.95 * clientHeight / (bottom - top));
  network.moveTo({ position: { x: (left + right) / 2, y: (top + bottom) / 2 }, scale });
}

function showDetails(parts) {
  const close = element("button", { className: "close", onclick: deselect }, "Close");
  part("details").replaceChildren(close, ...parts);
  part("details").hidden = false;
  part("details").scrollTop = 0;
}

function selectObject(id, goThere) {
  state.chosen = id;
  showDetails(objectDetails(objects.get(id)));
  network.selectNodes(state.shown.has(id) ? [id] : []);
  if (goThere && state.shown.has(id)) {
    const offset = { x: -part("details").clientWidth / 2, y: 0 };
    network.focus(id, { scale: Math.max(0.8, network.getScale()), offset });
  }
}

function selectRelation(id) {
  state.chosen = null;
  showDetails(relationDetails(relations.get(id)));
  network.selectEdges(edges.get(id) ? [id] : []);
}

function deselect() {
  state.chosen = null;
  part("details").hidden = true;
  network.unselectAll();
}

function showMode(plan) {
  state.plan = plan;
  part("show-plan").setAttribute("aria-pressed", plan);
  part("show-graph").setAttribute("aria-pressed", !plan);
  part("caption").textContent = plan ?
    `From above, in frame ${data.frame_id}. A square is 1 m. Triangles are the camera's views.` :
    "Things are drawn above what holds them. Click a picture or an arrow for its evidence. Scroll to zoom.";
  redraw();
  showAll();
}

const byPredicate = [...groupBy(data.relations, (r) => r.predicate)];
byPredicate.sort(([, a], [, b]) => b[0].support - a[0].support || b.length - a.length);
for (const [predicate, members] of byPredicate) {
  const checked = members[0].support || relations.size <= FEW_RELATIONS;
  if (checked) state.predicates.add(predicate);
  const onchange = (event) => {
    state.predicates[event.target.checked ? "add" : "delete"](predicate);
    redraw();
  };
  part("predicates").append(element("label", {}, element("input", { type: "checkbox", checked, onchange }),
    ` ${predicate} `, element("span", { className: "quiet" }, String(members.length))));
}
document.title = `${data.title}, revision ${data.revision}`;
part("title").textContent = data.title;
part("totals").textContent = `${objects.size} objects, ${relations.size} relations`;
part("search").oninput = part("confidence").oninput = redraw;
part("search").onkeydown = (event) => event.key === "Enter" && part("objects").firstChild?.click();
part("show-graph").onclick = () => showMode(false);
part("show-plan").onclick = () => showMode(true);
part("fit").onclick = showAll;
if (!data.plan) Object.assign(part("show-plan"), { disabled: true, title: "This map has no positions." });
network.on("beforeDrawing", (pen) => (state.plan ? paintPlan : paintRooms)(pen));
network.on("click", ({ nodes: [node], edges: [edge] }) =>
  node !== undefined ? selectObject(node) : edge !== undefined ? selectRelation(edge) : deselect());
showMode(false);
network.once("afterDrawing", showAll);
