// Served, a search is a question to the map. Saved, it knows names, their plurals and synonyms,
// descriptions, rooms and ids.

const TYPING_MS = 90;
const SMALL_WORDS = new Set("a an the my our some any please where is are in find show me all".split(" "));
let results = {}; // {ids, beside, listed, rooms, events, goal, verdict, note, reading}; empty without a search
let searched = { text: "" };

function keysOf(text) {
  const stem = (word) => new Map(data.irregular).get(word) ??
    word.replace(/(?<=..)ies$/, "y").replace(/(?<=ch|sh|ss|.x)es$|(?<=.[^su])s$/, "");
  const words = text.normalize("NFKC").toLowerCase().replace(/['’]s\b/g, "").match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  return words.filter((word) => !SMALL_WORDS.has(word)).map(stem);
}

let wordIndex;
function indexWords() {
  const index = new Map();
  const add = (key, ids) => {
    if (!index.has(key)) index.set(key, new Set());
    for (const id of ids) index.get(key).add(id);
  };
  const idsBy = (keyOf) => [...groupBy(data.objects, keyOf)].map(([text, group]) => [text, group.map((o) => o.id)]);
  const byLabel = new Map(idsBy((o) => o.label));
  for (const [term, labels] of data.terms) add(keysOf(term).join(" "), labels.flatMap((label) => byLabel.get(label)));
  const named = new Set(index.keys());
  for (const [text, ids] of idsBy((o) => `${o.label} ${o.description} ${o.room_name.replace(/\(room \d+\)/, "")} ${o.room}`)) {
    // A name means that thing: "table" does not find the table lamp.
    for (const key of keysOf(text)) if (!named.has(key) || data.qualities.includes(key)) add(key, ids);
  }
  return index;
}

function searchHere(text) {
  wordIndex ??= indexWords();
  const keys = keysOf(text);
  let [ids, unknown] = [null, []];
  for (let start = 0, end; start < keys.length; start = end) {
    end = keys.length;
    while (end > start + 1 && !wordIndex.has(keys.slice(start, end).join(" "))) end -= 1;
    const key = keys.slice(start, end).join(" ");
    let these = /^\d+$/.test(key) ? new Set([objectWith(key)?.id]) : wordIndex.get(key);
    if (!these && end === keys.length) { // it may be half typed
      these = new Set([...wordIndex].flatMap(([word, members]) => (word.startsWith(key) ? [...members] : [])));
    }
    if (!these?.size) unknown.push(key);
    ids = new Set([...(ids ?? objects.keys())].filter((id) => these?.has(id)));
  }
  if (!ids) return {};
  const note = unknown.length && `Nothing here is called "${unknown.join('", "')}". A saved page searches names ` +
    "only: for questions, run sgr3 view with --serve.";
  return { ids, listed: data.objects.filter((o) => ids.has(o.id)), note };
}

// "office", "room 2" or a user's name for one.
function roomsNamed(text) {
  const key = keysOf(text).join(" ");
  const named = data.rooms.filter((room) => [room.name, room.type, room.title, `room ${room.id}`].some((name) => key && keysOf(name).join(" ") === key));
  return named.length ? { ids: new Set(), listed: [], rooms: named } : null;
}

async function askTheMap(text, withModels) {
  const it = state.kind === "object" && state.item ? { it: state.item.id } : {};
  const answer = await call(`query?${new URLSearchParams({ text, ...it, ...(withModels && { models: 1 }) })}`);
  const listed = [...answer.ids, ...(answer.guesses ?? [])].map((id) => objects.get(id)).filter(Boolean);
  const more = answer.needs_models ? " Press Enter to search the pictures too, which takes a while." : "";
  return {
    ...answer, listed, ids: new Set(answer.ids), note: answer.note + more,
    beside: new Set([...(answer.landmarks ?? []), ...(answer.guesses ?? [])]),
    rooms: answer.rooms.map((id) => rooms.get(id)).filter(Boolean),
  };
}

// Resolves once `results` answers the address's search.
function search(withModels = false) {
  const text = state.search.trim();
  if (searched.text === text && searched.data === data && !withModels) return searched.done;
  const isNew = searched.text !== text;
  const mine = (searched = { text, data });
  if (roomsNamed(text) || !data.served || !/[\p{L}\p{N}]/u.test(text)) {
    results = roomsNamed(text) ?? searchHere(text);
    return undefined;
  }
  return (mine.done = (async () => {
    await new Promise((resume) => setTimeout(resume, TYPING_MS));
    const fresh = mine === searched &&
      (await askTheMap(text, withModels).catch((error) => ({ ids: new Set(), listed: [], note: error.message })));
    if (mine !== searched) return;
    results = fresh;
    render();
    if (isNew) reveal(wayPoints());
  })());
}
