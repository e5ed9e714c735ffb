// Where the graph's nodes go: a frame for each room, and each thing above what holds it.
// A block is {width, height, parts: [[block, x, y]]}; one with an id is a node, one with a title a frame.

const CELL = { width: 132, height: 142 };

// Rows of blocks, the tallest first, about `aspect` times as wide as high.
function pack(blocks, aspect, gap = 0) {
  const area = blocks.reduce((sum, b) => sum + (b.width + gap) * (b.height + gap), 0);
  const limit = Math.max(Math.sqrt(area * aspect), ...blocks.map((b) => b.width));
  const packed = { width: 0, height: 0, parts: [] };
  let x = Infinity;
  for (const block of [...blocks].sort((a, b) => b.height - a.height)) {
    if (x + block.width / 2 > limit) {
      x = 0;
      packed.height += (packed.height && gap) + block.height;
    }
    packed.parts.push([block, x, packed.height - block.height]);
    packed.width = Math.max(packed.width, x + block.width);
    x += block.width + gap;
  }
  return packed;
}

function above(top, bottom, gap) {
  if (!top.height || !bottom.height) return top.height ? top : bottom;
  const width = Math.max(top.width, bottom.width);
  const parts = [
    [top, (width - top.width) / 2, 0],
    [bottom, (width - bottom.width) / 2, top.height + gap],
  ];
  return { width, height: top.height + gap + bottom.height, parts };
}

// `titleOf` names the frame that an object goes in.
function layOut(sorted, titleOf, aspect, left = 0, top = 0) {
  const members = byId(sorted);
  // Floors and walls hold nearly everything, so they lie along the bottom and start no stack.
  const stacked = (o) => !o.structure && members.has(o.holder) && !members.get(o.holder).structure;
  const held = groupBy(sorted.filter(stacked), (o) => o.holder);
  const stack = (o) =>
    above(pack((held.get(o.id) ?? []).map(stack), 9), { ...CELL, id: o.id, parts: [] }, 60);
  const blocks = [...groupBy(sorted.filter((o) => !stacked(o)), titleOf)].map(([title, bases]) => {
    const things = pack(bases.filter((o) => !o.structure).map(stack), 1.8 * aspect, 16);
    const structure = bases.filter((o) => o.structure).map(stack);
    const flat = Math.max(4, things.width ** 2 / (structure.length * CELL.width * CELL.height || 1));
    const inner = above(things, pack(structure, flat), 50);
    return { width: inner.width + 40, height: inner.height + 40, parts: [[inner, 20, 20]], title };
  });
  const places = new Map();
  const frames = [];
  const visit = ([block, x, y]) => {
    if ("id" in block) places.set(block.id, [x + CELL.width / 2, y + CELL.height / 2 - 10]);
    if ("title" in block) frames.push({ title: block.title, points: rectangle(x, y, block.width, block.height) });
    for (const [inner, dx, dy] of block.parts) visit([inner, x + dx, y + dy]);
  };
  visit([pack(blocks, aspect, 70), left, top]);
  return { places, frames };
}

const rectangle = (x, y, width, height) => [[x, y], [x + width, y], [x + width, y + height], [x, y + height]];
