// The map, and the small parts from which the page is made.
// Text from the map only ever enters the page as text nodes, or is painted.

const part = (id) => document.getElementById(id);
const byId = (items) => new Map(items.map((item) => [item.id, item]));
const nameOf = (object) => `${object.label} ${object.id}`;
const endsOf = (relation) => [objects.get(relation.subject_id), objects.get(relation.object_id)];
const sentenceOf = (relation) => endsOf(relation).map(nameOf).join(` ${relation.predicate} `);
const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const objectWith = (id) => objects.get(data.aliases[id] ?? Number(id));

let data, objects, relations, keyframes, rooms, relationsOf;

function adopt(fresh) {
  data = fresh;
  data.objects.sort((a, b) => (a.label > b.label) - (a.label < b.label) || a.id - b.id);
  [objects, relations, keyframes, rooms] = [data.objects, data.relations, data.keyframes, data.rooms].map(byId);
  relationsOf = new Map(data.objects.map((o) => [o.id, []]));
  for (const r of data.relations) for (const id of new Set([r.subject_id, r.object_id])) relationsOf.get(id).push(r);
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const button = (text, onclick, more) => element("button", { type: "button", onclick, ...more }, text);
const quiet = (text) => text && element("span", { className: "quiet" }, text);

let noticeTimer;
function tell(text, isError) {
  Object.assign(part("notice"), { textContent: text, hidden: false, className: isError ? "error" : "" });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (part("notice").hidden = true), isError ? 9000 : 5000);
}

adopt(JSON.parse(part("data").textContent));
