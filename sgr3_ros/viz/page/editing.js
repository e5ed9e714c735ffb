// What only a served page does: follow the map, and correct it.

const FOLLOW_MS = 1000;
let isSaving = false; // so that a double click undoes one edit, and not two

async function call(path, body) {
  const sending = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(path, sending).catch(() => {
    throw new Error("The map cannot be reached. Is sgr3 view still running?");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.status === 204 ? null : reply.json();
}

async function refresh() {
  const fresh = await call(`data?have=${encodeURIComponent(data.version_tag)}`);
  if (!fresh || (fresh.map_id === data.map_id && fresh.revision < data.revision)) return;
  adopt(fresh);
  render();
}

async function follow() {
  showTotals(await refresh().then(() => "", (error) => error.message));
  setTimeout(follow, FOLLOW_MS);
}

// `revision` is the one that the user was looking at, so that a stale edit is refused.
async function correct(request, revision = detailsShown.revision, form = null) {
  const list = doubtful();
  const place = state.kind === "object" && state.list === "doubtful" ? list.indexOf(state.item) : -1;
  if (isSaving) return;
  isSaving = true;
  tell("Saving…");
  try {
    const done = await call("edit", { ...request, map_id: data.map_id, revision });
    part("enlarged").close();
    detailsShown.content = null;
    part("details").querySelector("form")?.remove();
    await refresh();
    tell(done.message);
    if (place >= 0 && request.action !== "undo" && !state.item?.doubt) {
      select({ object: (list[place + 1] ?? doubtful()[0])?.id ?? null });
    } else if (done.object) select({ object: done.object });
    else if (request.action === "delete") deselect();
  } catch (error) {
    tell(error.message, true);
    if (form) form.querySelector(".refusal").textContent = error.message;
  } finally {
    isSaving = false;
  }
}

function field(title, name, more, className = "") {
  return element("label", { className }, title, element("input", { name, required: true, autocomplete: "off", ...more }));
}

function choiceField(title, name, choices) {
  const label = field(title, name);
  label.append(element("datalist", { id: `choices-${name}` }, ...choices.map((value) => element("option", { value }))));
  label.querySelector("input").setAttribute("list", `choices-${name}`);
  return label;
}

// "cup 7" or "7". Anything else goes as it is, for the server to refuse.
const idIn = (text) => Number(/(\d+)\)?\s*$/.exec(text)?.[1] ?? NaN) || text;

function form(verb, fields, requestOf, revision) {
  const made = element("form", {}, ...fields, element("button", {}, verb), element("p", { className: "refusal", role: "alert" }));
  made.onsubmit = (event) => {
    event.preventDefault();
    correct(requestOf(new FormData(made)), revision, made);
  };
  return made;
}

// A row of buttons. One with fields opens its form below the row; one without acts at once.
function actions(subject, choices) {
  const slot = element("div", {});
  const buttons = choices.filter(Boolean).map(([verb, requestOf, fields]) => button(verb, () => {
    if (!fields) return correct({ ...subject, ...requestOf() });
    slot.replaceChildren(form("Save", fields(), (values) => ({ ...subject, ...requestOf(values) })));
    slot.querySelector("input").focus();
    return slot.querySelector("input").select();
  }));
  return [element("div", { className: "actions" }, ...buttons), slot];
}

const renaming = (title, value) =>
  ["Rename", (values) => ({ action: "rename", label: values.get("label") }), () => [field(title, "label", { value })]];
const deleting = ["Delete", () => ({ action: "delete" })];

function objectActions(object) {
  const others = (title) => choiceField(title, "other", data.objects.filter((o) => o !== object).map(nameOf));
  const views = object.sightings.map((s) => s.keyframe);
  const tick = (id) => element("label", {}, element("input", { type: "checkbox", name: "keyframes", value: id }),
    ` Key frame ${id}`, data.pictures[id] && pictureOf(id, [object], "div"));
  return actions({ id: object.id }, [
    !object.attributes.corrected && ["Confirm", () => ({ action: "confirm" })],
    renaming("New name", object.label),
    ["Merge", (values) => ({ action: "merge", other: idIn(values.get("other")) }), () => [others("It is the same thing as")]],
    views.length > 1 && ["Split", (values) => ({ action: "split", keyframes: values.getAll("keyframes").map(Number) }),
      () => [element("p", {}, "Tick the views that show another thing."), ...views.map(tick)]],
    ["Relate", (values) => ({ action: "relate", label: values.get("label"), other: idIn(values.get("other")) }),
      () => [choiceField("It is", "label", data.predicates), others("Other object")]],
    deleting,
  ]);
}

const relationActions = (relation) =>
  actions({ target: "relation", id: relation.id }, [renaming("New predicate", relation.predicate), deleting]);

const roomActions = (room) => actions({ target: "room", id: room.id }, [
  renaming("New name", room.name),
  ["Set type", (values) => ({ action: "retype", label: values.get("label") }), () => [field("Type", "label", { value: room.type })]],
  ["Merge", (values) => ({ action: "merge", other: idIn(values.get("other")) }),
    () => [choiceField("It is part of", "other", data.rooms.filter((r) => r !== room).map((r) => r.title))]],
]);

// The box is dragged on the picture, or typed.
function addingForm(keyframeId, picture) {
  const sides = ["left", "top", "right", "bottom"];
  const fields = sides.map((side) => field(`${side} %`, side, { type: "number", min: 0, max: 100, step: "any" }, "number"));
  const boxOf = (values) => sides.map((side) => values.get(side) / 100);
  const made = form("Add", [element("p", { className: "quiet" }, "Did the map miss something? Drag a box round it, and name it."),
    field("Name", "label"), ...fields],
  (values) => ({ action: "add", label: values.get("label"), keyframes: [keyframeId], box: boxOf(values) }), data.revision);
  let [drawn, start] = [picture.appendChild(element("div", {})), null];
  made.oninput = () => drawn.replaceWith((drawn = box(boxOf(new FormData(made)), "#fff")));
  const shareOf = (event) => {
    const { left, top, width, height } = picture.getBoundingClientRect();
    return [(event.clientX - left) / width, (event.clientY - top) / height].map((v) => 100 * Math.min(1, Math.max(0, v)));
  };
  picture.classList.add("drawable");
  picture.onpointerdown = (event) => {
    picture.setPointerCapture(event.pointerId);
    start = shareOf(event);
  };
  picture.onpointermove = (event) => {
    if (!start) return;
    boundsOf([start, shareOf(event)]).forEach((value, i) => (made.elements[sides[i]].value = value.toFixed(1)));
    made.oninput();
  };
  picture.onpointerup = picture.onpointercancel = () => {
    start = null;
    made.elements.label.focus();
  };
  return made;
}
