// The editor of a new table's columns.

import { causeOf } from "../lib/api.js";
import { byId, fill, h } from "../lib/dom.js";
import { blame, select } from "../lib/widgets.js";

/** @import {Problem} from "../lib/api.js" */
/** @import {Preview} from "./report.js" */
/** @typedef {{key: string, type: string, primaryKey?: boolean, notNull?: boolean, maxLength?: number}} Property */
/** @typedef {[control: number, setting: string | boolean]} Change */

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

/**
 * One column's controls.
 * @param {Property} start
 * @param {Change[]} [earlier]
 */
function editor(start, earlier = []) {
  const { key } = start;
  const name = h("input", { value: key, "aria-label": `Name of ${key}`, spellcheck: "false" });
  const [digits, places] = (start.type.match(/\d+(?=[,)])/g) ?? ["18", "2"]).map((value, at) => {
    const words = `${["Digits", "Decimal places"][at]} of ${key}`;
    return h("input", { type: "number", value, min: 1 - at, max: 38, "aria-label": words, title: words });
  });
  const shape = h("span", { class: "shape" }, digits, places);
  const type = select(`Type of ${key}`, TYPES, start.type.split("(")[0], () => {});
  const rules = Object.entries({ Keep: true, Key: start.primaryKey, Required: start.notNull });
  const boxes = rules.map(([rule, checked]) =>
    h("input", { type: "checkbox", checked, "aria-label": `${rule}: ${key}` }),
  );
  const [keep, primaryKey, notNull] = boxes;
  const controls = [name, type, digits, places, ...boxes];
  const settings = () => [
    ...[name, type, digits, places].map(({ value }) => value),
    ...boxes.map((box) => box.checked),
  ];
  const guessed = settings();
  for (const [at, setting] of earlier) {
    Object.assign(controls[at], typeof setting === "string" ? { value: setting } : { checked: setting });
  }
  /** @returns {Change[]} */
  const changes = () => [...settings().entries()].filter(([at, setting]) => setting !== guessed[at]);
  const adapt = () => {
    shape.hidden = type.value !== "decimal";
    for (const control of controls) control.disabled = control !== keep && !keep.checked;
  };
  for (const control of [type, keep]) control.addEventListener("change", adapt);
  adapt();
  const labels = boxes.map((box, at) => h("label", { class: "check" }, box, rules[at][0]));
  /** @returns {Property | undefined} Nothing if it is left out. */
  const read = () =>
    keep.checked
      ? {
          key: name.value.trim(),
          type: shape.hidden ? type.value : `decimal(${digits.value},${places.value})`,
          primaryKey: primaryKey.checked,
          notNull: notNull.checked,
          maxLength: type.value === "text" ? start.maxLength : undefined,
        }
      : undefined;
  return {
    key,
    name,
    type,
    read,
    changes,
    parts: [name, h("span", { class: "joined" }, type, shape), h("span", { class: "rules" }, labels)],
  };
}

export class Columns {
  /** @type {ReturnType<typeof editor>[]} */
  #editors;

  /**
   * @param {Property[]} properties
   * @param {{preview?: Preview, unique?: string[]}} found What a file showed of them.
   * @param {Columns} [earlier] What the user changed there carries over to the columns of the same name.
   */
  constructor(properties, { preview, unique }, earlier) {
    const edited = earlier ? earlier.#editors : [];
    this.#editors = properties.map((each) => editor(each, edited.find(({ key }) => key === each.key)?.changes()));
    const headings = ["Column", "Type", "Rules", preview ? "In the file" : ""].map((text) => h("span", {}, text));
    const rows = this.#editors.map(({ key, parts }, at) => {
      const values = new Set(preview?.rows.map((row) => row[at]).filter((value) => value !== null));
      const badge = unique?.includes(key) && h("span", { class: "badge" }, "Unique");
      const examples = h("span", { class: "hint examples" }, badge, " ", [...values].slice(0, 3).join(" · "));
      return h("div", { class: "field" }, parts, examples);
    });
    fill(byId("columns"), h("div", { class: "hint", "aria-hidden": "true" }, headings), rows);
  }

  get properties() {
    return this.#editors.flatMap(({ read }) => read() ?? []);
  }

  /** By a column's first name in lower case: its new name if it has one, or null if it is left out. */
  get renames() {
    const names = this.#editors.map(({ key, read }) => /** @type {const} */ ([key, read()?.key ?? null]));
    return new Map(names.filter(([from, to]) => from !== to).map(([from, to]) => [from.toLowerCase(), to]));
  }

  /** Says beside each new name what is wrong with it, and whether all are good. */
  checkNames() {
    const names = this.properties.map(({ key }) => key.toLowerCase());
    const faulty = this.#editors.filter(({ key, read }) => {
      const name = read()?.key ?? key;
      return name !== key && (!name || names.filter((each) => each === name.toLowerCase()).length > 1);
    });
    for (const { name } of faulty)
      blame(name, name.value.trim() ? "Another column has this name." : "A column needs a name.");
    return faulty.length === 0;
  }

  /**
   * Shows a problem beside its column, if it is the first there, and says whether it has one.
   * @param {Problem} problem
   */
  blame(problem) {
    const { column, row } = problem;
    const editor = this.#editors.find(({ read }) => column !== undefined && read()?.key === column);
    if (editor && !editor.type.ariaInvalid) blame(editor.type, `${row ? `Row ${row}: ` : ""}${causeOf(problem)}`);
    return editor !== undefined;
  }
}
