// Placing a graph's nodes on a grid, so that none overlap and links are short.

const PASSES = 6;
const PULL_UPWARDS = 0.4;

/** A Map from each linked id to its `{ column, row }`. The same links give the same places. */
export function place(links, columns) {
  const neighbours = new Map();
  for (const { from_id, to_id } of links) {
    neighbours.set(from_id, [...(neighbours.get(from_id) ?? []), to_id]);
    neighbours.set(to_id, [...(neighbours.get(to_id) ?? []), from_id]);
  }
  const rows = Math.ceil((neighbours.size * 1.3) / columns);
  const cells = Array.from({ length: rows * columns }, (_, at) => ({
    column: at % columns,
    row: Math.floor(at / columns),
  }));
  const places = new Map();

  function cost(id, cell = places.get(id)) {
    if (id === undefined) return 0;
    const placed = neighbours.get(id).filter((other) => places.has(other));
    return placed.reduce(
      (sum, other) => sum + strain(cell, places.get(other)),
      cell.row * PULL_UPWARDS,
    );
  }

  function put(id, cell) {
    cell.id = id;
    if (id !== undefined) places.set(id, cell);
  }

  function swap(a, b) {
    const [first, second] = [a.id, b.id];
    put(second, a);
    put(first, b);
  }

  for (const id of breadthFirst(neighbours)) {
    const free = cells.filter((cell) => cell.id === undefined);
    put(
      id,
      free.reduce((best, cell) => (cost(id, cell) < cost(id, best) ? cell : best)),
    );
  }
  for (let pass = 0; pass < PASSES; pass++) {
    for (const [at, a] of cells.entries()) {
      for (const b of cells.slice(at + 1)) {
        const before = cost(a.id) + cost(b.id);
        swap(a, b);
        if (cost(a.id) + cost(b.id) >= before) swap(a, b);
      }
    }
  }
  return places;
}

function strain(a, b) {
  const [across, down] = [Math.abs(a.column - b.column), Math.abs(a.row - b.row)];
  const passesOthers = Math.max(across, down) > 1;
  return across ** 2 + down ** 2 + (passesOthers ? 6 : 0);
}

/** One connected group after another, each from its busiest node. */
function breadthFirst(neighbours) {
  const busiest = [...neighbours.keys()].sort(
    (a, b) => neighbours.get(b).length - neighbours.get(a).length,
  );
  const order = new Set();
  for (const start of busiest) {
    if (order.has(start)) continue;
    const group = new Set([start]);
    for (const id of group) neighbours.get(id).forEach((other) => group.add(other));
    group.forEach((id) => order.add(id));
  }
  return order;
}
