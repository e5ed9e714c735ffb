// The lists beside the drawing. All that can be clicked in the drawing can be reached here by keys.

const PAGE_OF_ROWS = 100;

function row(choice, picture, text, note, className = "") {
  const [[kind, id]] = Object.entries(choice);
  const onclick = () => (kind === "keyframe" ? enlarge(id, []) : id !== undefined && select(choice));
  const made = element("button", { className: `row ${className}`, onclick, ariaDisabled: id === undefined },
    picture && element("img", { src: picture, alt: "", loading: "lazy" }),
    element("div", {}, element("span", { className: "name" }, text), quiet(note)));
  made.dataset.choice = `${kind} ${id}`;
  return made;
}

const objectRow = (o) => row({ object: o.id }, o.thumbnail, nameOf(o),
  [o.room_name, o.doubt && "doubtful"].filter(Boolean).join(" · "), o.doubt && "doubtful");
const doubtRow = (o) => row({ object: o.id }, o.thumbnail, nameOf(o), o.doubt, "doubtful large");
const relationRow = (r) => row({ relation: r.id }, null, sentenceOf(r), `${percent(r.confidence)} sure`);
const roomRow = (room) => row({ room: room.id }, null, room.title, counted(objectsIn(room).length, "object"));
const eventRow = (e) => row({ object: objectWith(e.object_id)?.id }, objectWith(e.object_id)?.thumbnail, e.sentence, "");
const keyframeRow = (k) => row({ keyframe: k.id }, data.pictures[k.id], `Key frame ${k.id}`, k.source, "large");

const editRow = (edit) => element("div", { className: "line edit", tabIndex: -1 },
  element("span", { className: edit.undone ? "quiet" : "" }, `${edit.number}. ${edit.summary}${edit.undone ? " (undone)" : ""}`),
  !edit.undone && button("Undo", () => undo(edit), { ariaLabel: `Undo edit ${edit.number}`, tabIndex: -1 }));

const objectsIn = (room) => data.objects.filter((o) => o.room_id === room.id);
const doubtful = () => data.objects.filter((o) => o.doubt).sort((a, b) => a.confidence - b.confidence || a.id - b.id);
const rowsOf = (items, make) => items.map((item) => () => make(item));

function lists() {
  const sure = results.listed ?? data.objects.filter((o) => o.confidence >= state.least); // an answer is whole
  const answers = [...rowsOf(results.rooms ?? [], roomRow), ...rowsOf(results.events ?? [], eventRow)];
  const all = {
    objects: ["Objects", [...answers, ...rowsOf(results.events?.length ? [] : sure, objectRow)],
              answers.length && !sure.length ? "" : `${sure.length} of ${counted(objects.size, "object")}` +
                (state.least && !results.listed ? `, by the filter on confidence` : "")],
    doubtful: [`Doubtful (${doubtful().length})`, rowsOf(doubtful(), doubtRow), "The least certain first"],
    rooms: ["Rooms", rowsOf(data.rooms, roomRow)],
    changes: ["Changes", rowsOf(data.events.toReversed(), eventRow), "The latest first"],
    history: ["History", rowsOf((data.edits ?? []).toReversed(), editRow), "Corrections, the latest first"],
    pictures: ["Pictures", rowsOf(data.keyframes.filter((k) => data.pictures[k.id]), keyframeRow),
               data.served && "Open one to add a thing that the map missed"],
  };
  return new Map(Object.entries(all).filter(([name, [, rows]]) => name === "objects" || rows.length));
}

function appendRows(parent, rows, start = 0) {
  const end = start + PAGE_OF_ROWS;
  parent.append(...rows.slice(start, end).map((make) => make()));
  const showMore = (event) => {
    appendRows(parent, rows, end);
    controlIn(event.target.nextSibling).focus();
    event.target.remove();
    showList();
  };
  if (end < rows.length) parent.append(button(`Show more (${rows.length - end} left)`, showMore));
  return parent;
}

let listShown = [];
function showList() {
  const inputs = [data, results, state.list, state.least];
  if (inputs.some((input, i) => input !== listShown[i])) {
    const isUpdate = listShown[2] === state.list && searched.text === listShown.text;
    listShown = Object.assign(inputs, { text: searched.text });
    keepingFocus(() => fillList(isUpdate));
  }
  const made = [...part("objects").children];
  for (const one of made) one.ariaCurrent = one.dataset.choice === `${state.kind} ${state.item?.id}`;
  oneTabStop(made.map(controlIn), controlIn(made.find((one) => one.ariaCurrent === "true") ?? made[0]));
}

// Tab passes a whole list or row of buttons, and the arrow keys move within it.
function oneTabStop(controls, stop) {
  for (const control of controls) control.tabIndex = control === stop ? 0 : -1;
}

const controlIn = (made) => made?.querySelector("button") ?? made;

function fillList(isUpdate) {
  const all = lists();
  const current = all.has(state.list) ? state.list : "objects";
  part("tabs").replaceChildren(...[...all].map(([list, [title]]) =>
    button(title, () => go({ list }), { id: `list-${list}`, ariaPressed: list === current, tabIndex: list === current ? 0 : -1 })));
  const [, rows, caption] = all.get(current);
  const said = current === "objects" ? results : {};
  part("answer").replaceChildren(...[said.verdict && element("b", {}, `${said.verdict} `), said.note, quiet(said.reading)].filter(Boolean));
  part("found").textContent = caption || "";
  const { scrollTop } = part("objects");
  part("objects").replaceChildren();
  appendRows(part("objects"), rows).scrollTop = isUpdate ? scrollTop : 0;
}

// A live map redraws its lists under the user's hands.
function keepingFocus(change) {
  const { id, dataset } = document.activeElement;
  change();
  if (document.activeElement === document.body) (part(id) ?? rowFor(dataset.choice))?.focus({ preventScroll: true });
}

const rowFor = (choice) => choice && [...part("objects").children].find((made) => made.dataset.choice === choice);

part("objects").onkeydown = (event) => {
  const here = event.target.closest("#objects > *");
  const next = here && { ArrowDown: here.nextSibling, ArrowUp: here.previousSibling ?? part("search") }[event.key];
  if (!next) return;
  event.preventDefault();
  controlIn(next).focus();
};

part("tabs").onkeydown = ({ key, target }) => ({ ArrowRight: target.nextSibling, ArrowLeft: target.previousSibling })[key]?.focus();
