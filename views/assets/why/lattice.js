// Draws a table's cached views as a lattice: the facts on top, and a line from each view down to those
// with only some of its dimensions. The question hangs from the source that was chosen.

import { h, svg } from "../lib/dom.js";
import { counted, grouped, grouping } from "../lib/format.js";

/** @import {Choice, Cuboid, Source} from "../lib/api.js" */
/** @typedef {{from: HTMLElement, to: HTMLElement, kind: "" | "chosen" | "deltas"}} Edge */

export const MAX_NODES = 10;

/**
 * @param {Source} upper
 * @param {Source} lower
 */
function isFiner(upper, lower) {
  if (upper.source === "facts" || lower.source === "facts") return lower.source !== "facts";
  const hasMore = upper.dimensions.length > lower.dimensions.length;
  return hasMore && lower.dimensions.every((dimension) => upper.dimensions.includes(dimension));
}

/** @param {Source} source */
export const nameOf = (source) => (source.source === "facts" ? "The facts" : grouping(source));

/** @param {Source} source */
function node(source) {
  const { rows, deltaFacts, cost, chosen } = source;
  const deltas = deltaFacts ? `${counted(deltaFacts, "fact")} behind` : "current";
  return h(
    "div",
    { class: `node ${chosen ? "chosen" : cost === null ? "unfit" : ""}`, title: source.reason ?? nameOf(source) },
    h("strong", { class: "clamp" }, nameOf(source)),
    h("span", {}, source.source === "facts" ? counted(deltaFacts, "fact") : `${counted(rows ?? 0, "row")}, ${deltas}`),
    h("em", {}, cost === null ? "Cannot serve" : `${chosen ? "Chosen, cost" : "Cost"} ${grouped(Math.round(cost))}`),
  );
}

/**
 * @param {Edge} edge
 * @param {DOMRect} frame
 */
function curve({ from, to, kind }, frame) {
  const [a, b] = [from.getBoundingClientRect(), to.getBoundingClientRect()];
  /** @type {(x: number, y: number) => string} */
  const at = (x, y) => `${x - frame.x} ${y - frame.y}`;
  const [ax, bx, middle] = [a.x + a.width / 2, b.x + b.width / 2, (a.bottom + b.top) / 2];
  // The deltas go round the side, past the views that they skip.
  const [ay, by] = [a.y + a.height / 2, b.y + b.height / 2];
  const [edge, side] = to.nextSibling
    ? /** @type {const} */ (["left", frame.left])
    : /** @type {const} */ (["right", frame.right]);
  const d =
    kind === "deltas"
      ? `M${at(a[edge], ay)} C${at(side, ay)} ${at(side, by)} ${at(b[edge], by)}`
      : `M${at(ax, a.bottom)} C${at(ax, middle)} ${at(bx, middle)} ${at(bx, b.top)}`;
  return svg("path", { d, class: kind });
}

/**
 * Puts each node one level below the last of its parents, and near them, so that few lines cross.
 * @param {HTMLElement[]} nodes The last is the question, which goes to a side, where the deltas can reach it.
 * @param {Edge[]} edges
 */
function layers(nodes, edges) {
  /** @type {Map<HTMLElement, number>} Each node's place across its level, with 0 in the middle. */
  const places = new Map();
  /** @param {HTMLElement} node */
  const parents = (node) => edges.filter(({ to }) => to === node).map(({ from }) => places.get(from) ?? Number.NaN);
  /** @param {HTMLElement} node */
  const pull = (node) => {
    const mean = parents(node).reduce((sum, place, _, all) => sum + place / all.length, 0);
    return node === nodes.at(-1) ? Math.sign(mean + 0.1) * MAX_NODES : mean;
  };
  const levels = [];
  while (places.size < nodes.length) {
    const level = nodes.filter((node) => !places.has(node) && !Number.isNaN(pull(node)));
    level.sort((a, b) => pull(a) - pull(b));
    for (const [at, node] of level.entries()) places.set(node, at - (level.length - 1) / 2);
    levels.push(level);
  }
  return levels;
}

/**
 * @param {Choice["sources"]} all The chosen one, then the cheapest. Past the first few, only the facts are drawn.
 * @param {Cuboid} wanted
 */
export function lattice(all, wanted) {
  const sources = all.filter((source, at) => at < MAX_NODES || source.source === "facts");
  const nodes = sources.map(node);
  const hasDeltas = sources[0].source === "view" && sources[0].deltaFacts > 0;
  const question = h(
    "div",
    { class: "node question" },
    h("strong", { class: "clamp" }, grouping(wanted)),
    hasDeltas && h("span", {}, `with ${counted(sources[0].deltaFacts, "newer fact")}`),
    h("em", {}, "The question"),
  );

  /** @type {Edge[]} */
  const edges = sources.flatMap((upper, from) =>
    sources.flatMap((lower, to) => {
      const isNext = isFiner(upper, lower) && !sources.some((each) => isFiner(upper, each) && isFiner(each, lower));
      return isNext ? [{ from: nodes[from], to: nodes[to], kind: "" }] : [];
    }),
  );
  edges.push({ from: nodes[0], to: question, kind: "chosen" });
  const levels = layers([...nodes, question], edges);
  if (hasDeltas) edges.push({ from: levels[0][0], to: question, kind: "deltas" });

  const lines = svg("svg", {});
  const drawing = h(
    "div",
    { class: "lattice", role: "img", "aria-label": "The lattice of views. The table below has the same figures." },
    lines,
    levels.map((level) => h("div", {}, level)),
  );
  new ResizeObserver(() => {
    const frame = drawing.getBoundingClientRect();
    lines.replaceChildren(...edges.map((edge) => curve(edge, frame)));
  }).observe(drawing);
  return h("div", { class: "pan" }, drawing);
}
