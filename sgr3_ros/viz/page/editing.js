// What only a served page does: follow the map, and correct it.

const FOLLOW_MS = 1000;
const REPEAT_MS = 700; // the same button again within this time is a double click, and no second wish
let saving = Promise.resolve(); // corrections are sent one after another
let [unsaved, ownRevision, lastPress] = [0, 0, {}];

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

// `revision` is the one that the user was looking at, so that a stale edit is refused. One that
// waits behind the user's own is not stale for that. Resolves to the refusal, or to nothing.
function correct(request, revision) {
  const [isQueued, mapId, chosen] = [unsaved > 0, data.map_id, location.hash];
  const list = doubtful();
  const place = state.kind === "object" && state.list === "doubtful" ? list.indexOf(state.item) : -1;
  unsaved += 1;
  tell("Saving…");
  return (saving = saving.then(async () => {
    let done;
    try {
      done = await call("edit", { ...request, map_id: mapId, revision: Math.max(revision, isQueued ? ownRevision : 0) });
    } catch (error) {
      tell(error.message, true);
      await refresh().catch(() => {});
      return error.message;
    } finally {
      unsaved -= 1;
    }
    ownRevision = done.revision;
    await refresh().catch(() => {});
    tell(done.message);
    if (location.hash !== chosen) return ""; // the user has gone on to something else
    if (place >= 0 && request.action !== "undo" && !state.item?.doubt) select({ object: (list[place + 1] ?? doubtful()[0])?.id ?? null });
    else if (done.object) select({ object: done.object });
    else if (request.action === "delete") deselect();
    return "";
  }));
}

// For a button that acts at once. By the second click, another thing may lie under the pointer.
function press(request) {
  const isRepeat = lastPress.action === request.action && performance.now() - lastPress.at < REPEAT_MS;
  const key = JSON.stringify(request);
  if (isRepeat || lastPress.pending === key) return;
  const mine = (lastPress = { action: request.action, at: performance.now(), pending: key });
  correct(request, data.revision).then(() => delete mine.pending);
}

const undo = (edit) => press({ action: "undo", edit: edit.number });

function field(title, name, more, className = "") {
  return element("label", { className }, title, element("input", { name, required: true, autocomplete: "off", ...more }));
}

function choiceField(title, name, choices) {
  const label = field(title, name);
  label.append(element("datalist", { id: `choices-${name}` }, ...choices.map((value) => element("option", { value }))));
  label.querySelector("input").setAttribute("list", `choices-${name}`);
  return label;
}

// An object or a room, by its whole name, by a name that no other has, or by a click on it.
function chooser(title, kind, but) {
  const namesOf = (item) => (kind === "room" ? [item.title, item.name, item.type, `room ${item.id}`] : [nameOf(item), item.label]);
  const others = () => (kind === "room" ? data.rooms : data.objects).filter((item) => item.id !== but.id);
  const made = choiceField(`${title} (type its name, or click it)`, "other", others().map((item) => namesOf(item)[0]));
  const input = made.querySelector("input");
  const plain = (text) => text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").trim();
  input.dataset.picks = kind;
  input.take = (id) => {
    const item = others().find((other) => other.id === id);
    if (item) input.value = namesOf(item)[0];
    input.focus();
  };
  made.chosen = () => {
    const text = plain(input.value);
    const whole = others().filter((item) => plain(namesOf(item)[0]) === text);
    const fitting = whole.length ? whole : others().filter((item) => namesOf(item).some((name) => name && plain(name) === text));
    if (fitting.length === 1) return fitting[0].id;
    throw new Error(fitting.length ? `That fits ${fitting.slice(0, 6).map((item) => namesOf(item)[0]).join(", ")}. Choose one.` :
      `No other ${kind} is called "${input.value}". Choose one from the list, or click it.`);
  };
  return made;
}

// It closes only once its correction is stored. After a refusal it holds for the map as it is then.
function form(verb, fields, requestOf, close) {
  const [submit, refusal] = [element("button", {}, verb), element("p", { className: "refusal", role: "alert" })];
  const made = element("form", {}, ...fields, submit, button("Cancel", () => close(made)), refusal);
  let [revision, isSent] = [data.revision, false];
  made.onsubmit = async (event) => {
    event.preventDefault();
    if (isSent) return;
    isSent = true;
    submit.textContent = "Saving…";
    try {
      refusal.textContent = await correct(requestOf(new FormData(made)), revision);
      revision = data.revision;
    } catch (error) {
      refusal.textContent = error.message;
    }
    [isSent, submit.textContent] = [false, verb];
    if (!refusal.textContent) close(made);
  };
  return made;
}

function closeForm(made) {
  const hadFocus = made.contains(document.activeElement);
  made.remove();
  if (hadFocus) part("details").focus();
}

// A row of buttons. One that gives fields opens its form below the row; one that does not acts at once.
function actions(subject, choices) {
  const buttons = choices.filter(Boolean).map(([verb, action, ask]) => button(verb, () => {
    if (!ask) return press({ ...subject, action });
    const [fields, valuesOf] = ask();
    part("form").replaceChildren(form("Save", fields, (values) => ({ ...subject, action, ...valuesOf(values) }), closeForm));
    part("form").querySelector("input").focus();
    return part("form").querySelector("input").select();
  }));
  return [element("div", { className: "actions" }, ...buttons), element("div", { id: "form" })];
}

const wording = (title, value, required = true) => () =>
  [[field(title, "label", { value, required })], (values) => ({ label: values.get("label") })];

const choosing = (title, kind, but, before = () => []) => () => {
  const other = chooser(title, kind, but);
  return [[...before(), other], (values) => ({ other: other.chosen(), label: values.get("label") ?? "" })];
};

function splitting(object) {
  const tick = (sighting, value) => element("label", {}, element("input", { type: "checkbox", name: "box", value }),
    ` Key frame ${sighting.keyframe}`, data.pictures[sighting.keyframe] && pictureOf(sighting.keyframe, [{ ...object, sightings: [sighting] }], "div"));
  return [[element("p", {}, "Tick the boxes that show another thing."), ...object.sightings.map(tick)], (values) => {
    const ticked = values.getAll("box").map((place) => object.sightings[place]);
    return { keyframes: ticked.map((s) => s.keyframe), boxes: ticked.flatMap((s) => s.box) };
  }];
}

const objectActions = (object) => actions({ id: object.id }, [
  !object.attributes.corrected && ["Confirm", "confirm"],
  ["Rename", "rename", wording("New name", object.label)],
  ["Merge", "merge", choosing("It is the same thing as", "object", object)],
  object.sightings.length > 1 && ["Split", "split", () => splitting(object)],
  ["Relate", "relate", choosing("Other object", "object", object, () => [choiceField("It is", "label", data.predicates)])],
  ["Delete", "delete"],
]);

const relationActions = (relation) => actions({ target: "relation", id: relation.id }, [
  ["Rename", "rename", wording("New predicate", relation.predicate)],
  ["Delete", "delete"],
]);

const roomActions = (room) => actions({ target: "room", id: room.id }, [
  ["Rename", "rename", wording("New name, or none", room.name, false)],
  ["Set type", "retype", wording("Type, or none to let the map decide", room.type, false)],
  ["Merge", "merge", choosing("It is part of", "room", room)],
]);

// The box is dragged on the picture, or typed.
function addingForm(keyframeId, picture) {
  const sides = ["left", "top", "right", "bottom"];
  const fields = sides.map((side) => field(`${side} %`, side, { type: "number", min: 0, max: 100, step: "any" }, "number"));
  const boxOf = (values) => sides.map((side) => values.get(side) / 100);
  const made = form("Add", [element("p", { className: "quiet" }, "Did the map miss something? Drag a box round it, and name it."),
    field("Name", "label"), ...fields],
  (values) => ({ action: "add", label: values.get("label"), keyframes: [keyframeId], box: boxOf(values) }),
  () => made.closest("dialog")?.close());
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
