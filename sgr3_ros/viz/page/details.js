// The panel: an object, a relation or a room, and the evidence for it.

const FIRST_PICTURES = 4;
const metres = (values, between) => `${values.map((v) => v.toFixed(2)).join(between)} m`;
const rivals = (ranking, word) => ranking.filter(([other, score]) => other !== word && score >= 0.01)
  .map(([other, score]) => `${other} (${percent(score)})`).join(", ");
const heading = (text) => element("h2", {}, text);

function facts(pairs) {
  const known = pairs.filter(([, value]) => value);
  return element("dl", {}, ...known.flatMap(([k, v]) => [element("dt", {}, k), element("dd", {}, v)]));
}

// Attributes in plain words. Those of other systems keep their own.
function attributeFacts(attributes) {
  const sayings = new Map([
    ["corrected", ["Checked", "by a person"]],
    ["moved", ["Moved", "since it was first seen"]],
    ["derived", ["Source", "worked out from positions"]],
  ]);
  return Object.entries(attributes).map(([name, value]) => {
    const title = name === "frame_of_reference" ? "As seen from" : name.replaceAll("_", " ");
    return (value === "true" && sayings.get(name)) ||
      [title.charAt(0).toUpperCase() + title.slice(1), { true: "yes", false: "no" }[value] ?? value];
  });
}

function box([left, top, right, bottom], colour, name) {
  const className = `box ${top < 0.08 ? "high" : ""} ${left > 0.7 ? "right" : ""}`;
  const made = element("div", { className }, name && element("span", { style: `background:${colour}` }, name));
  made.style.cssText = `left:${100 * left}%;top:${100 * top}%;width:${100 * (right - left)}%;` +
    `height:${100 * (bottom - top)}%;color:${colour}`;
  return made;
}

function pictureOf(keyframeId, shown, tag, properties) {
  const boxes = shown.flatMap((o) =>
    o.sightings.filter((s) => s.keyframe === keyframeId).map((s) => box(s.box, o.colour, nameOf(o))));
  const image = element("img", { src: data.pictures[keyframeId], alt: `Key frame ${keyframeId}`, draggable: false });
  return element(tag, { className: "picture", ...properties }, image, ...boxes);
}

// Without objects to point out, it shows all that the map found there.
function enlarge(keyframeId, shown) {
  const dialog = part("enlarged");
  if (!data.pictures[keyframeId]) return lookFrom(keyframeId);
  const picture = pictureOf(keyframeId, shown.length ? shown : data.objects, "div");
  dialog.replaceChildren(
    element("div", { className: "line" }, element("h1", {}, `Key frame ${keyframeId}`),
      element("span", { className: "actions" }, lookButton(keyframeId), button("Close", () => dialog.close()))),
    picture, data.served ? addingForm(keyframeId, picture) : "");
  return dialog.showModal();
}

function lookFrom(keyframeId) {
  part("enlarged").close();
  space.from = undefined; // so that it goes back there
  showView({ view: "3d", from: keyframeId });
}

const lookButton = (keyframeId) => stopOf(keyframeId) && button("Look from here", () => lookFrom(keyframeId), { className: "small" });

// The examples that name the objects shown come first, in bold.
function examples(keyframe, shown) {
  const bears = ([subject, , object]) => shown.every((o) => o.label === subject || o.label === object);
  const edges = [...keyframe.references].sort((a, b) => bears(b) - bears(a));
  return edges.length && element("details", { className: "references" },
    element("summary", {}, "Examples from similar rooms"),
    element("ul", {}, ...edges.map((e) => element("li", {}, element(bears(e) ? "b" : "span", {}, e.join(" "))))),
    quiet(keyframe.reference_scenes.length && `In the knowledge base: ${keyframe.reference_scenes.join(", ")}`));
}

function figureOf(id, shown) {
  const keyframe = keyframes.get(id);
  const caption = [`Key frame ${id}`, keyframe.source, keyframe.index !== null && `frame ${keyframe.index}`];
  const enlarging = { onclick: () => enlarge(id, shown), ariaLabel: `Enlarge key frame ${id}` };
  return element("figure", {}, data.pictures[id] && pictureOf(id, shown, "button", enlarging),
    element("figcaption", { className: "line" }, caption.filter(Boolean).join(" · "), lookButton(id)), examples(keyframe, shown));
}

function evidence(title, keyframeIds, shown) {
  const figures = (ids) => ids.map((id) => figureOf(id, shown));
  const rest = keyframeIds.slice(FIRST_PICTURES);
  const showRest = (event) => event.target.replaceWith(...figures(rest));
  return [keyframeIds.length && heading(title), ...figures(keyframeIds.slice(0, FIRST_PICTURES)),
          rest.length && button(`Show ${rest.length} more`, showRest, { style: "margin-top:10px" })];
}

function doubtBanner(object) {
  const list = doubtful();
  const place = list.indexOf(object);
  const step = (text, by) => button(text, () => select({ object: list[place + by].id }), { disabled: !list[place + by] });
  return element("div", { className: "doubt" }, `Doubtful, ${place + 1} of ${list.length}. ${object.doubt}`,
    element("div", { className: "actions" }, step("Previous", -1), step("Next", 1)));
}

function goalControls(object) {
  const toggle = (kind, text) => button(text, () => go({ goal: state.goal === kind ? null : kind }), { id: `goal-${kind}`, ariaPressed: state.goal === kind });
  return [element("div", { className: "actions" }, toggle("stand", "Where to stand"), object.surfaces.length && toggle("place", "Where to put a thing")),
          state.goal && element("p", { className: "way", role: "status" }, goal.note)];
}

function wayDetails() {
  const { start, steps } = currentWay();
  const passage = (door) => (!door ? "" : door.open ? "through the opening " : `through the doorway${door.width ? ` (${door.width.toFixed(1)} m)` : ""} `);
  return element("div", { className: "way" }, element("b", {}, `The way from ${start.title}`), steps ?
    element("ol", {}, ...steps.map(({ to, via }) => element("li", {}, `${passage(via)}into ${to.title}`))) :
    element("p", {}, "The map knows none. The camera may not have gone that way."));
}

function objectDetails(object) {
  const own = relationsOf.get(object.id).toSorted((a, b) => b.support - a.support || b.confidence - a.confidence);
  const [best, ...views] = object.sightings.map((s) => s.keyframe).filter((id) => keyframes.has(id));
  const frame = ` in frame ${data.frame_id}`;
  const history = data.events.filter((event) => objectWith(event.object_id) === object).toReversed();
  return [
    nameOf(object),
    object.doubt && doubtBanner(object),
    ...(data.served ? objectActions(object) : []),
    ...(data.served && object.position ? goalControls(object) : []),
    best !== undefined && figureOf(best, [object]),
    facts([
      ["Looks", object.description],
      ["Kind of", object.categories.join(", ")],
      ["Room", object.room_name],
      ["Confidence", percent(object.confidence)],
      ["Might be", rivals(object.labels, object.label)],
      ["Position", object.position ? metres(object.position, ", ") + frame : data.plan ? "not tied to this floor plan" : "unknown"],
      ["Size", object.size && metres(object.size, " × ")],
      ["Seen from", object.view_pose && metres(object.view_pose.position, ", ") + frame],
      ["Last seen", object.last_seen],
      ...attributeFacts(object.attributes),
    ]),
    own.length && element("details", { open: own.length <= 8 },
      element("summary", {}, `Relations (${own.length})`), appendRows(element("div", {}), rowsOf(own, relationRow))),
    history.length && element("details", { open: history.length <= 4 }, element("summary", {}, "History"),
      element("ul", {}, ...history.map((event) => element("li", {}, event.sentence)))),
    ...evidence("Other views", views, [object]),
  ];
}

function relationDetails(relation) {
  const ends = endsOf(relation);
  const boxed = (id) => ends.filter((o) => o.sightings.some((s) => s.keyframe === id)).length;
  const views = relation.keyframes.filter((id) => keyframes.has(id)).sort((a, b) => boxed(b) - boxed(a));
  return [
    sentenceOf(relation),
    ...(data.served ? relationActions(relation) : []),
    facts([
      ["Relation", String(relation.id)],
      ["Confidence", percent(relation.confidence)],
      ["Might be", rivals(relation.predicates, relation.predicate)],
      ...attributeFacts(relation.attributes),
    ]),
    heading("Objects"),
    ...ends.map(objectRow),
    ...evidence("Seen in", views, ends),
  ];
}

function roomDetails(room) {
  const beside = room.neighbours.map((id) => rooms.get(id)).filter(Boolean);
  return [
    room.title,
    ...(data.served ? roomActions(room) : []),
    state.start ? wayDetails() : element("p", { className: "quiet" }, "Choose another room to see the way there."),
    facts([["Type", room.type || "unknown"], ["Floor", String(room.floor)], ["Area", room.area && `${room.area.toFixed(1)} m²`]]),
    beside.length && heading("Next to"),
    ...beside.map(roomRow),
    heading("Objects"),
    appendRows(element("div", {}), rowsOf(objectsIn(room), objectRow)),
  ];
}

let detailsShown = {};
function showDetails() {
  const panel = part("details");
  const key = state.kind && `${state.kind} ${state.item?.id ?? state.asked}`;
  const around = state.kind === "room" ? data.revision : state.kind === "object" && relationsOf.get(state.item?.id);
  const content = JSON.stringify([state.item, around, state.start?.id, state.goal, goal.note]);
  const isOther = key !== detailsShown.key;
  if (!isOther && content === detailsShown.content) return false;
  detailsShown = { key, content };
  panel.hidden = !key;
  if (!key) return isOther;
  const make = { object: objectDetails, relation: relationDetails, room: roomDetails }[state.kind];
  const [title, ...parts] = state.item ? make(state.item) :
    ["Not in the map", element("p", {}, `The map has no ${state.kind} ${state.asked}. It may be gone, or deleted.`)];
  const [focused, open] = [document.activeElement, !isOther && part("form")];
  const hadFocus = panel.contains(focused);
  panel.replaceChildren(element("div", { className: "line" }, element("h1", {}, title), button("Close", deselect)),
    ...parts.filter(Boolean));
  if (open) part("form")?.replaceWith(open); // a new revision must not wipe what is being typed
  if (hadFocus) (focused.isConnected ? focused : part(focused.id) ?? panel).focus({ preventScroll: true });
  if (isOther) panel.scrollTop = 0;
  return isOther;
}
