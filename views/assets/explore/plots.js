// A grid as charts, one for each measure, since two measures seldom share a scale.

import { byId, h } from "../lib/dom.js";
import { compact, isNumeric, isTemporal, label } from "../lib/format.js";
import { amount } from "../lib/tables.js";
import { picksAt } from "./grid.js";
import { isOrdered } from "./query.js";

/** @import {Value} from "../lib/api.js" */
/** @import {Chart} from "../vendor/echarts/echarts.esm.min.js" */
/** @import {Grid} from "./grid.js" */
/** @import {Picks} from "./levels.js" */

const PALETTE = [
  "#6366f1",
  "#14b8a6",
  "#f59e0b",
  "#ec4899",
  "#0ea5e9",
  "#84cc16",
  "#a855f7",
  "#ef4444",
  "#64748b",
  "#b45309",
  "#0f766e",
  "#f9a8d4",
];
const MAX_PLOTS = 6;

const place = byId("plots");
/** @type {{figure: HTMLElement, canvas: HTMLElement, chart: Chart}[]} */
const plots = [];
/** @type {{grid: Grid, drill?: (picks: Picks) => void} | undefined} */
let drawn;

/** @param {string} name */
const colour = (name) => getComputedStyle(place).getPropertyValue(`--${name}`);

/** @param {Value} value */
const plotted = (value) => (value === null ? null : Number(value));

/**
 * The row and column of a bar, a point or a heat map's cell.
 * @param {{seriesType: string, dataIndex: number, seriesIndex: number, value: number[]}} mark
 */
const placeOf = (mark) => (mark.seriesType === "heatmap" ? mark.value.slice(0, 2) : [mark.dataIndex, mark.seriesIndex]);

/**
 * An element, where ECharts would take a string for HTML. It has the exact values.
 * @param {Grid} grid
 * @param {number} measure
 * @param {string[]} rowNames
 * @param {any[]} marks
 */
function tooltip({ across, measures, columns, cells }, measure, rowNames, marks) {
  const lines = marks.map((mark) => {
    const [row, column] = placeOf(mark);
    const [swatch, value] = [h("i"), cells[row][column][measure]];
    swatch.style.background = mark.color;
    const name = across ? label(columns[column].keys[0], across) : measures[measure].name;
    return value !== null && h("p", {}, swatch, h("span", {}, name), h("b", {}, amount(value, measures[measure])));
  });
  return h("div", { class: "tooltip" }, h("strong", {}, rowNames[placeOf(marks[0])[0]]), lines);
}

/**
 * @param {Grid} grid
 * @param {number} measure
 * @param {number} width
 * @returns {{height: number, option: object}}
 */
function design(grid, measure, width) {
  const { chart, down, across, rows, columns, cells } = grid;
  const rowNames = rows.map(({ keys }) => keys.map((key, at) => label(key, down[at])).join(" · "));
  const columnNames = columns.map(({ keys }) => (across ? label(keys[0], across) : ""));
  const [text, line] = [{ color: colour("muted") }, { lineStyle: { color: colour("line") } }];
  const axis = { axisLine: line, axisTick: { show: false }, splitLine: line };
  /** @param {string[]} data */
  const categories = (data) => ({
    ...axis,
    type: "category",
    data,
    axisLabel: { ...text, width: Math.min(180, width / 3), overflow: "truncate", hideOverlap: true },
  });
  const values = { ...axis, type: "value", axisLabel: { ...text, formatter: compact, hideOverlap: true } };
  const base = {
    color: PALETTE,
    useUTC: true,
    animation: !matchMedia("(prefers-reduced-motion)").matches,
    animationDuration: 300,
    textStyle: { fontFamily: getComputedStyle(place).fontFamily },
    grid: { left: 4, right: 16, top: across && chart !== "heat" ? 40 : 12, bottom: chart === "heat" ? 68 : 4 },
    tooltip: {
      trigger: chart === "line" ? "axis" : "item",
      confine: true,
      backgroundColor: colour("card"),
      borderColor: colour("line"),
      formatter: (/** @type {any} */ marks) => tooltip(grid, measure, rowNames, [marks].flat()),
    },
  };

  if (chart === "heat") {
    const all = cells.flatMap((row, r) => row.map((cell, c) => [r, c, plotted(cell[measure])]));
    const data = all.filter(([, , value]) => value !== null);
    const heats = data.map(([, , value]) => Number(value));
    const visualMap = {
      min: Math.min(...heats),
      max: Math.max(...heats),
      text: [Math.max(...heats), Math.min(...heats)].map(compact),
      formatter: compact,
      itemWidth: 10,
      itemHeight: 180,
      orient: "horizontal",
      left: "center",
      bottom: 0,
      textStyle: text,
      inRange: { color: ["cold", "mild", "hot"].map(colour) },
    };
    const itemStyle = { borderColor: colour("card"), borderWidth: 2, borderRadius: 4 };
    // Periods run from left to right. Other rows are rows, as in the pivot table.
    const isFlipped = isOrdered(down[0]);
    const [x, y] = isFlipped ? [rowNames, columnNames] : [columnNames, rowNames];
    const series = [
      { type: "heatmap", data, itemStyle, encode: { x: isFlipped ? 0 : 1, y: isFlipped ? 1 : 0, value: 2 } },
    ];
    const yAxis = { ...categories(y), inverse: true };
    return {
      height: Math.max(260, 90 + 22 * y.length),
      option: { ...base, xAxis: categories(x), yAxis, visualMap, series },
    };
  }

  const legend = across && {
    type: "scroll",
    top: 0,
    icon: "circle",
    itemWidth: 10,
    itemGap: 16,
    textStyle: text,
    pageTextStyle: text,
    pageIconColor: text.color,
    pageIconInactiveColor: colour("line"),
  };
  /** @type {(column: number) => (number | null)[]} */
  const heights = (column) => cells.map((row) => plotted(row[column][measure]));
  if (chart === "line") {
    // On a scale, a period without facts leaves its gap.
    const isScale = down.length === 1 && isTemporal(down[0].type) && rows.every(({ keys }) => keys[0] !== null);
    const times = rows.map(({ keys }) => Date.parse(String(keys[0])));
    const hasGaps = isScale && isUneven(times);
    const series = columnNames.map((name, column) => ({
      type: "line",
      name,
      data: heights(column).map((value, row) => (hasGaps ? [times[row], value] : value)),
      showSymbol: rows.length <= 60,
      symbol: "circle",
      symbolSize: 7,
      connectNulls: true,
      areaStyle: across ? undefined : { opacity: 0.08 },
    }));
    const xAxis = hasGaps ? { ...axis, type: "time", axisLabel: { ...text, hideOverlap: true } } : categories(rowNames);
    return { height: 340, option: { ...base, legend, xAxis, yAxis: values, series } };
  }

  const [isUpright, isStacked] = [isOrdered(down[0]), grid.measures[measure].adds];
  const series = columnNames.map((name, column) => ({
    type: "bar",
    name,
    data: heights(column),
    stack: isStacked ? "total" : undefined,
    barMaxWidth: isUpright ? 56 : 28,
    itemStyle: { borderRadius: across ? 0 : 3 },
  }));
  if (isUpright)
    return { height: 340, option: { ...base, legend, xAxis: categories(rowNames), yAxis: values, series } };
  const height = Math.max(
    200,
    70 + rows.length * Math.max(rows.length > 10 ? 24 : 38, isStacked ? 0 : 8 * columns.length),
  );
  return {
    height,
    option: { ...base, legend, xAxis: values, yAxis: { ...categories(rowNames), inverse: true }, series },
  };
}

/**
 * Whether times rise by steps that differ more than the lengths of months do.
 * @param {number[]} times
 */
function isUneven(times) {
  const steps = times.slice(1).map((time, at) => time - times[at]);
  return Math.min(...steps) <= 0 || Math.max(...steps) > 1.5 * Math.min(...steps);
}

/**
 * Draws the grid if it is meant as a chart, and otherwise clears the place.
 * @param {Grid} [grid]
 * @param {(picks: Picks) => void} [drill]
 */
export async function draw(grid, drill) {
  const wanted = grid && ["bar", "line", "heat"].includes(grid.chart) ? { grid, drill } : undefined;
  const wasAlike = drawn?.grid.chart === grid?.chart && JSON.stringify(drawn?.grid.down) === JSON.stringify(grid?.down);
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
    const { height, option } = design(wanted.grid, measure, place.clientWidth);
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
    plots[at].chart.setOption(option, { replaceMerge: ["series", "legend", "xAxis", "yAxis"] });
  });
}

addEventListener("themechange", () => draw(drawn?.grid, drawn?.drill));
let width = 0;
new ResizeObserver(() => {
  if (width !== place.clientWidth) for (const { chart } of plots) chart.resize();
  width = place.clientWidth;
}).observe(place);
