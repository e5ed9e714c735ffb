// The side panel: an object or a relation, and the evidence for it.
// Text from the map only ever enters the page as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (items) => new Map(items.map((item) => [item.id, item]));
const objects = byId(data.objects);
const relations = byId(data.relations);
const keyframes = byId(data.keyframes);

const nameOf = (object) => `${object.label} ${object.id}`;
const endsOf = (relation) => [objects.get(relation.subject_id), objects.get(relation.object_id)];
const sentenceOf = (relation) => endsOf(relation).map(nameOf).join(` ${relation.predicate} `);
const metres = (values, between) => `${values.map((v) => v.toFixed(2)).join(between)} m`;
const ranking = (words) => words.map(([word, score]) => `${word} ${score.toFixed(2)}`).join(", ");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function row(onclick, picture, text, note) {
  return element("button", { className: "row", onclick }, picture && element("img", { src: picture, alt: "" }),
    element("span", {}, text), element("span", { className: "quiet" }, note));
}

const objectRow = (o) => row(() => selectObject(o.id, true), o.thumbnail, nameOf(o), o.room);
const relationRow = (r) => row(() => selectRelation(r.id), null, sentenceOf(r), r.confidence.toFixed(2));

function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  return element("dl", {}, ...known.flatMap(([k, v]) => [element("dt", {}, k), element("dd", {}, v)]));
}

function boxOf(object, keyframeId) {
  const sighting = object.sightings.find((s) => s.keyframe === keyframeId);
  if (!sighting) return null;
  const [left, top, right, bottom] = sighting.box.map((v) => 100 * v);
  const box = element("div", { className: "box", title: nameOf(object) });
  box.style.cssText = `left:${left}%;top:${top}%;width:${right - left}%;height:${bottom - top}%`;
  box.style.color = object.colour;
  return box;
}

// The reference edges that name the objects shown come first, in bold.
function references(keyframe, shown) {
  if (!keyframe.references.length) return element("p", { className: "quiet" }, "No references were retrieved.");
  const bears = ([subject, , object]) => shown.every((o) => o.label === subject || o.label === object);
  const edges = [...keyframe.references].sort((a, b) => bears(b) - bears(a));
  const from = keyframe.reference_scenes.length ? ` from ${keyframe.reference_scenes.join(", ")}` : "";
  return element("details", { className: "references" },
    element("summary", {}, `${edges.length} references retrieved${from}`),
    element("ul", {}, ...edges.map((e) => element("li", {}, element(bears(e) ? "b" : "span", {}, e.join(" "))))));
}

function evidence(keyframeIds, shown) {
  const figures = keyframeIds.filter((id) => keyframes.has(id)).map((id) => {
    const keyframe = keyframes.get(id);
    const caption = [`Key frame ${id}`, keyframe.source, keyframe.index !== null && `frame ${keyframe.index}`];
    return element("figure", {},
      data.pictures[id] && element("div", { className: "picture" },
        element("img", { src: data.pictures[id], alt: `Key frame ${id}` }), ...shown.map((o) => boxOf(o, id))),
      element("figcaption", {}, caption.filter(Boolean).join(" · ")), references(keyframe, shown));
  });
  return [element("h2", {}, `Key frames (${figures.length})`), ...figures];
}

function objectDetails(object) {
  const own = data.relations.filter((r) => endsOf(r).includes(object));
  own.sort((a, b) => b.support - a.support || b.confidence - a.confidence);
  const frame = ` in frame ${data.frame_id}`;
  return [
    element("h1", {}, nameOf(object)),
    facts({
      Description: object.description,
      Room: object.room,
      Confidence: object.confidence.toFixed(2),
      Labels: ranking(object.labels),
      Position: object.position ? metres(object.position, ", ") + frame : "none",
      Size: object.size && metres(object.size, " × "),
      "Seen from": object.view_pose && metres(object.view_pose.position, ", ") + frame,
      "Last seen": object.last_seen,
      ...object.attributes,
    }),
    element("details", { open: own.length <= 8, style: "margin-top:16px" },
      element("summary", {}, `Relations (${own.length})`), ...own.map(relationRow)),
    ...evidence(object.sightings.map((s) => s.keyframe), [object]),
  ];
}

function relationDetails(relation) {
  const ends = endsOf(relation);
  const boxed = (id) => ends.filter((o) => o.sightings.some((s) => s.keyframe === id)).length;
  return [
    element("h1", {}, sentenceOf(relation)),
    facts({
      Relation: String(relation.id),
      Confidence: relation.confidence.toFixed(2),
      Predicates: ranking(relation.predicates),
      ...relation.attributes,
    }),
    element("h2", {}, "Objects"),
    ...ends.map(objectRow),
    ...evidence([...relation.keyframes].sort((a, b) => boxed(b) - boxed(a)), ends),
  ];
}
