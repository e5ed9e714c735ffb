// Makes the page from the address, and ties the controls to the address.

let opener = null; // what had the focus before the panel took it

const picker = () => part("details").querySelector("[data-picks]");
const pickedKind = () => picker()?.dataset.picks;

// While a form asks for an object or a room, a click answers it.
function select(choice) {
  if (picker()) return picker().take(choice[pickedKind()]);
  if (!part("details").contains(document.activeElement)) opener = document.activeElement;
  go("room" in choice && state.kind === "room" ? { ...choice, start: state.item?.id } : choice);
  return state.kind && part("details").focus();
}

function showView(changes) {
  go({ from: null, ...changes });
  if (changes.view === "3d" && !state.space) tell("This browser has no WebGL, which the 3D view needs.", true);
}

function deselect() {
  go({ object: null });
  (opener?.isConnected ? opener : rowFor(opener?.dataset.choice) || canvas).focus();
}

function showTotals(trouble = "") {
  const standing = data.served ? trouble || (data.map_id ? "live" : "waiting for the map") :
    `a copy of revision ${data.revision}, saved ${data.saved}. It does not follow the map`;
  const text = `${counted(objects.size, "object")}, ${counted(relations.size, "relation")} · ${standing}`;
  if (part("totals").textContent !== text) part("totals").textContent = text;
  part("totals").className = trouble ? "refusal" : "quiet";
}

function showPredicates() {
  const groups = [...groupBy(data.relations.filter((r) => !state.plan || state.space || !r.support), (r) => r.predicate)];
  groups.sort(([, a], [, b]) => b[0].support - a[0].support || b.length - a.length);
  part("predicates").replaceChildren(...groups.map(([predicate, members], place) => {
    const others = [...state.toggled].filter((word) => word !== predicate);
    const onchange = () => go({ toggle: state.toggled.has(predicate) ? others : [...others, predicate] }, false);
    const tick = element("input", { type: "checkbox", id: `predicate-${place}`, checked: isDrawn(members[0]), onchange });
    return element("label", {}, tick, ` ${predicate} `, quiet(String(members.length)));
  }));
}

function caption() {
  if (!state.plan) return "Things are drawn above what holds them. Dashed outlines are doubtful.";
  const error = data.geometry.scale_error;
  return (state.space ? "Drag to turn; with Shift or two fingers, to shift. Blue is the camera's path. Pale boxes are doubtful." :
    `From above, in frame ${data.frame_id ?? "?"}. Blue is the camera's path. Dashed outlines are doubtful.`) +
    (error ? ` The scale is estimated, and may be ${percent(error)} off.` : "");
}

function showControls() {
  document.title = state.kind === "object" && state.item ? `${nameOf(state.item)} · ${data.title}` : data.title;
  if (part("search").value !== state.search) part("search").value = state.search;
  part("confidence").value = state.least;
  part("least").value = percent(state.least);
  const lacking = data.plan ? "" : "This map has no positions.";
  const why = lacking || (space.isStarted === false ? "This browser has no WebGL." : "");
  Object.assign(part("show-plan"), { ariaPressed: state.plan && !state.space, disabled: Boolean(lacking), title: lacking });
  Object.assign(part("show-space"), { ariaPressed: state.space, disabled: Boolean(why), title: why });
  Object.assign(part("ceiling"), { ariaPressed: state.ceiling, hidden: !state.space });
  part("space").hidden = !state.space;
  const last = data.edits?.findLast((edit) => !edit.undone);
  Object.assign(part("undo"), { hidden: !last, textContent: `Undo: ${last?.summary}`, onclick: () => undo(last) });
  part("show-graph").ariaPressed = !state.plan;
  const floors = state.plan ? data.plan.floors : [];
  part("floor").hidden = floors.length < 2;
  part("floor").replaceChildren(...floors.map((value) =>
    element("option", { value, selected: value === state.floor }, `Floor ${value}`)));
  part("caption").textContent = caption();
  keepingFocus(showPredicates);
}

function render() {
  readAddress();
  search();
  askForGoal();
  showControls();
  showList();
  const isOther = showDetails();
  measure();
  updateScene();
  if (isOther && view.fitted) showAll(); // the panel has taken or left some room
  if (isOther && state.item) reveal(wayPoints());
  repaint();
}

part("search").oninput = (event) =>
  go({ q: event.target.value, list: null, ...(!part("objects").offsetParent && { object: null }) }, !state.search);
part("search").onkeydown = async (event) => {
  if (event.key === "ArrowDown") {
    event.preventDefault();
    controlIn(part("objects").firstChild)?.focus();
  } else if (event.key === "Enter") {
    await search();
    if (results.needs_models) await search(true);
    if (document.activeElement !== part("search")) return; // the user has gone on
    // On a phone, the panel would hide the answer to a question.
    if (results.ids && !results.is_route && !(results.note && innerWidth <= 800)) part("objects").firstChild?.click();
  }
};
part("confidence").oninput = (event) => go({ least: event.target.valueAsNumber || null }, false);
part("floor").onchange = (event) => go({ object: null, floor: event.target.value });
part("show-graph").onclick = () => showView({ view: "graph" });
part("show-plan").onclick = () => showView({ view: null });
part("show-space").onclick = () => showView({ view: "3d" });
part("ceiling").onclick = () => go({ ceiling: state.ceiling ? null : 1, from: null }, false);
part("fit").onclick = () => {
  go({ from: null });
  showAll();
};
part("enlarged").onclick = (event) => {
  if (event.target === part("enlarged")) event.target.close();
};
document.onkeydown = (event) => {
  if (part("enlarged").open) return;
  if (event.key === "Escape" && part("filters").open) part("filters").open = false;
  else if (event.key === "Escape" && part("form")?.firstChild) closeForm(part("form").firstChild);
  else if (event.key === "Escape" && state.kind) deselect();
  else if (event.key === "/" && event.target.tagName !== "INPUT") part("search").focus();
  else if (event.key === "m" && event.target.tagName !== "INPUT" && !event.ctrlKey && !event.metaKey) canvas.focus();
  else return;
  event.preventDefault();
};
onhashchange = () => {
  part("enlarged").close();
  render();
};

part("title").textContent = data.title;
part("search").placeholder = data.served ? "Ask, as in: the nearest chair" : "Search: name, colour, room or id";
showTotals();
render();
new ResizeObserver(() => {
  measure();
  if (view.fitted) showAll();
  repaint();
}).observe(canvas);
onbeforeunload = (event) => (unsaved ? event.preventDefault() : undefined);
if (data.served) follow();
