// Writes names on any of the views. The most wanted go first, and one that would cover another is
// left for a closer look.

const MAX_LABELS = 250;
const NAMED_PX = 62; // a thing that is drawn smaller goes without its name
const NUMBERED_PX = 200;

function shorten(text, most) {
  const line = text.replace(/\s+/g, " ");
  return line.length > most ? `${line.slice(0, most - 1)}…` : line;
}

// `places` gives the top left corners to try, for the text's width.
function write(text, font, colour, places, choice) {
  Object.assign(pen, { font, textAlign: "left", textBaseline: "top", strokeStyle: "#fff", lineWidth: 3, fillStyle: colour });
  pen.setLineDash([]);
  const width = pen.measureText(text).width;
  const isFree = (b) => b[0] >= 0 && b[2] <= view.width && b[1] >= 0 && b[3] <= view.height &&
    !scene.labels.some(({ box: a }) => a[0] < b[2] + 5 && b[0] < a[2] + 5 && a[1] < b[3] + 2 && b[1] < a[3] + 2);
  const box = places(width).map(([x, y]) => [x, y, x + width, y + 14]).find(isFree);
  if (!box) return;
  scene.labels.push({ box, choice });
  pen.strokeText(text, box[0], box[1]);
  pen.fillText(text, box[0], box[1]);
}

const labelAt = ([x, y]) =>
  scene.labels.find(({ box: [left, top, right, bottom], choice }) => choice && x >= left && x <= right && y >= top && y <= bottom)?.choice;

// Each area and thing comes with its `pixel`, and with how many `pixels` wide it is drawn.
function paintNames(areas, things) {
  scene.labels = [];
  const name = ({ object, isTile, pixel: [x, y], pixels }) => {
    const rank = rankOf(object);
    const places = (w) => (isTile ? [[x - w / 2, y + pixels / 2 + 3]] :
      [[x - w / 2, y - 6], ...(rank ? [[x - w / 2, y + 12], [x - w / 2, y - 24], [x + 10, y - 6], [x - w - 10, y - 6]] : [])].slice(Number(rank && pixels < w)));
    const isNumbered = rank || pixels > (isTile ? 40 : NUMBERED_PX);
    const text = `${shorten(object.label, 20)}${isNumbered ? ` ${object.id}` : ""}${object.doubt ? "?" : ""}`;
    const colour = isChosenOrEnd(object) ? CHOSEN : object.doubt ? DOUBT : INK;
    write(text, `${rank ? "600 " : ""}12px system-ui, sans-serif`, colour, places, { object: object.id });
  };
  const isLarge = ({ object, isTile, pixels }) => (isTile ? pixels > 8 : pixels > NAMED_PX * (object.doubt || object.fixture ? 2.5 : 1));
  const wanted = things.filter((t) => t.pixel && (rankOf(t.object) || (isLit(t.object) && isLarge(t))));
  wanted.sort((a, b) => rankOf(b.object) - rankOf(a.object) || a.object.structure - b.object.structure || b.pixels - a.pixels);
  wanted.splice(MAX_LABELS);
  wanted.filter((thing) => rankOf(thing.object)).forEach(name);
  for (const { title, room, pixel, pixels } of areas.filter((area) => area.pixel && area.pixels > 30)) {
    const [x, y] = pixel;
    const places = (w) => (room ? [[x - w / 2, y - 7]] : [[Math.min(x, view.width - w), y - 16]]);
    write(shorten(title, Math.max(12, pixels / 6)), "700 14px system-ui, sans-serif", WALL, places, room && { room: room.id });
  }
  wanted.filter((thing) => !rankOf(thing.object)).forEach(name);
}
