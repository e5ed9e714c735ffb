// The address holds all that is chosen, so a link, a reload and Back show the same page.
// Controls and drawing are both made from it, and so cannot disagree.

const SELECTIONS = ["object", "relation", "room"];
let state;

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const kind = SELECTIONS.find((name) => given.has(name));
  const roomWith = (id) => rooms.get(data.room_aliases?.[id] ?? Number(id));
  const item = kind && { object: objectWith, relation: (id) => relations.get(Number(id)), room: roomWith }[kind](given.get(kind));
  const start = kind === "room" && item && given.has("start") && roomWith(given.get("start"));
  const from = given.has("from") ? Number(given.get("from")) : undefined;
  const floors = data.plan?.floors ?? [];
  const floor = kind === "relation" ? item && endsOf(item)[0].floor : item?.floor ?? stopOf(from)?.floor;
  state = {
    kind, item, asked: kind && given.get(kind),
    plan: Boolean(data.plan) && given.get("view") !== "graph",
    space: Boolean(data.plan) && given.get("view") === "3d" && startSpace(),
    ceiling: given.has("ceiling"),
    from, // the key frame from whose place the 3D view looks
    start: (start !== item && start) || undefined, // the room from which the way is shown
    goal: data.served && kind === "object" && item && given.get("goal"), // stand or place
    floor: [floor, Number(given.get("floor"))].find((f) => floors.includes(f)) ?? floors[0],
    search: given.get("q") ?? "",
    list: given.get("list") ?? "objects",
    least: Math.min(1, Number(given.get("least")) || 0),
    toggled: new Set(given.getAll("toggle")), // predicates that are drawn, or not, against the default
  };
}

// `isStep` makes it something that Back undoes.
function go(changes, isStep = true) {
  const given = new URLSearchParams(location.hash.slice(1));
  if (SELECTIONS.some((name) => name in changes)) {
    [...SELECTIONS, "start", "goal"].forEach((name) => given.delete(name));
    if (data.plan?.floors.length > 1) given.set("floor", state.floor);
  }
  for (const [name, value] of Object.entries(changes)) {
    given.delete(name);
    for (const one of [value].flat()) if ((one ?? "") !== "") given.append(name, one);
  }
  if (`${given}` !== location.hash.slice(1)) history[isStep ? "pushState" : "replaceState"](null, "", `#${given}`);
  render();
}

const isChosen = (kind, id) => state.kind === kind && state.item?.id === id;
