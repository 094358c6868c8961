// A grid as charts, one for each measure, since two measures seldom share a scale.

import { byId, h } from "../lib/dom.js";
import { isNumeric } from "../lib/format.js";
import { DESIGNS, design, placeOf } from "./designs.js";
import { picksAt } from "./grid.js";

/** @import {Chart} from "../vendor/echarts/echarts.esm.min.js" */
/** @import {Grid} from "./grid.js" */
/** @import {Picks} from "./levels.js" */

const MAX_PLOTS = 6;

const place = byId("plots");
/** @type {{figure: HTMLElement, canvas: HTMLElement, chart: Chart}[]} */
const plots = [];
/** @type {{grid: Grid, drill?: (picks: Picks) => void} | undefined} */
let drawn;

/** @param {Grid} [grid] Charts of the same shape are updated in place, so their bars move and their legends stay as set. */
const shapeOf = (grid) => JSON.stringify([grid?.chart, grid?.down, grid?.across, grid?.measures]);

/**
 * Draws the grid if it is meant as a chart, and otherwise clears the place.
 * @param {Grid} [grid]
 * @param {(picks: Picks) => void} [drill]
 */
export async function draw(grid, drill) {
  const wanted = grid && grid.chart in DESIGNS ? { grid, drill } : undefined;
  const wasAlike = shapeOf(drawn?.grid) === shapeOf(grid);
  drawn = wanted;
  const measures = wanted?.grid.measures.flatMap(({ type }, at) => (isNumeric(type) ? [at] : [])) ?? [];
  for (const { figure, chart } of plots.splice(wasAlike ? measures.length : 0)) {
    chart.dispose();
    figure.remove();
  }
  if (!wanted) return;
  const echarts = await import("../vendor/echarts/echarts.esm.min.js");
  if (drawn !== wanted) return;

  measures.slice(0, MAX_PLOTS).forEach((measure, at) => {
    const { height, option } = design(wanted.grid, measure);
    const { name } = wanted.grid.measures[measure];
    const canvas = plots[at]?.canvas ?? h("div", { class: "plot", role: "img" });
    const figure = plots[at]?.figure ?? place.appendChild(h("figure", {}, h("figcaption"), canvas));
    canvas.style.height = `${height}px`;
    canvas.ariaLabel = `Chart of ${name}. The table below has its numbers.`;
    figure.firstElementChild?.replaceChildren(measures.length > 1 ? name : "");
    if (!plots[at]) {
      plots[at] = { figure, canvas, chart: echarts.init(canvas) };
      plots[at].chart.on("click", (mark) => {
        const [row, column] = placeOf(mark);
        drawn?.drill?.(picksAt(drawn.grid, row, column));
      });
    } else if (canvas.firstElementChild?.clientHeight !== height) {
      plots[at].chart.resize();
    }
    plots[at].chart.setOption(option, { replaceMerge: ["series", "xAxis", "yAxis"] });
  });
}

addEventListener("themechange", () => draw(drawn?.grid, drawn?.drill));
let width = 0;
new ResizeObserver(() => {
  if (width !== place.clientWidth) for (const { chart } of plots) chart.resize();
  width = place.clientWidth;
}).observe(place);
