// The editor of a new table's columns.

import { byId, fill, h } from "../lib/dom.js";
import { blame, select } from "../lib/widgets.js";

/** @import {Problem} from "../lib/api.js" */
/** @import {Preview} from "./report.js" */
/** @typedef {{key: string, type: string, primaryKey?: boolean, notNull?: boolean, maxLength?: number}} Property */

/** @type {[string, string][]} */
const TYPES = [
  ["text", "Text"],
  ["int", "Whole number"],
  ["bigint", "Large whole number"],
  ["decimal", "Exact decimal"],
  ["double", "Floating point"],
  ["date", "Date"],
  ["timestamp", "Date and time"],
  ["boolean", "True or false"],
  ["address", "Address"],
  ["bytes", "Bytes"],
  ["uint256", "uint256"],
  ["int256", "int256"],
];

export class Columns {
  /** @type {{property: Property, name: HTMLInputElement, type: HTMLSelectElement}[]} */
  #rows = [];

  /**
   * @param {Property[]} properties They are changed in place.
   * @param {{preview?: Preview, unique?: string[]}} found What a file showed of them.
   * @param {() => unknown} onChange
   */
  constructor(properties, { preview, unique }, onChange) {
    const headings = ["Column", "Type", "Rules", preview ? "In the file" : ""].map((text) => h("span", {}, text));
    const rows = properties.map((property, at) => {
      const values = new Set(preview?.rows.map((row) => row[at]).filter((value) => value !== null));
      const badge = unique?.includes(property.key) && h("span", { class: "badge" }, "All different");
      const examples = h("span", { class: "hint examples" }, badge, " ", [...values].slice(0, 3).join(" · "));
      return h("div", { class: "field", onchange: onChange }, this.#controls(property), examples);
    });
    fill(byId("columns"), h("div", { class: "hint", "aria-hidden": "true" }, headings), rows);
  }

  /** @param {Property} property */
  #controls(property) {
    const [digits, places] = (property.type.match(/\d+(?=[,)])/g) ?? ["18", "2"]).map((value, at) => {
      const name = `${["Digits", "Decimal places"][at]} of ${property.key}`;
      return h("input", { type: "number", value, min: 1 - at, max: 38, "aria-label": name, title: name });
    });
    const retype = () => {
      shape.hidden = type.value !== "decimal";
      property.type = shape.hidden ? type.value : `decimal(${digits.value},${places.value})`;
      if (type.value !== "text") property.maxLength = undefined;
    };
    const type = select(`Type of ${property.key}`, TYPES, property.type.split("(")[0], retype);
    const shape = h("span", { class: "shape", hidden: type.value !== "decimal", onchange: retype }, digits, places);
    /** @type {(rule: "primaryKey" | "notNull", text: string) => HTMLElement} */
    const rule = (rule, text) => {
      const box = h("input", { type: "checkbox", checked: property[rule], "aria-label": `${text}: ${property.key}` });
      box.addEventListener("change", () => {
        property[rule] = box.checked;
      });
      return h("label", { class: "check" }, box, text);
    };
    const name = h("input", { value: property.key, "aria-label": `Name of ${property.key}`, spellcheck: "false" });
    this.#rows.push({ property, name, type });
    return [
      name,
      h("span", { class: "joined" }, type, shape),
      h("span", { class: "row" }, rule("primaryKey", "Key"), rule("notNull", "Required")),
    ];
  }

  /** The columns that were given another name. The template keeps the old one, which the file has. */
  get renames() {
    const names = this.#rows.map(({ property, name }) => ({ from: property.key, to: name.value.trim() }));
    return names.filter(({ from, to }) => from !== to);
  }

  /** Says beside each new name what is wrong with it, and whether all are good. */
  checkNames() {
    const faulty = this.#rows.filter((row) => {
      const wanted = row.name.value.trim().toLowerCase();
      const others = this.#rows.filter((other) => other !== row);
      const taken = others.flatMap(({ property, name }) => [property.key, name.value.trim()]);
      const isTaken = [...taken, "_id", "_time", "_writer"].some((name) => name.toLowerCase() === wanted);
      if (row.name.value === row.property.key || (wanted && !isTaken)) return false;
      blame(row.name, wanted ? "Another column has that name." : "A column needs a name.");
      return true;
    });
    return faulty.length === 0;
  }

  /**
   * Shows a problem beside its column, and says whether it has one.
   * @param {Problem} problem
   */
  blame({ column, detail }) {
    const row = this.#rows.find(({ property }) => property.key === column);
    if (row) blame(row.type, detail);
    return row !== undefined;
  }
}
