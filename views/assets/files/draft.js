// Carries a user's changes through a template, and through the options that a file is read with.

import { renamesIn } from "./picker.js";

/** @import {View} from "../lib/api.js" */
/** @import {Columns, Property} from "./columns.js" */
/** @import {Upload} from "./picker.js" */
/** @typedef {{name: string, template: {properties: Property[]}, hierarchies?: string[][], views?: View[]}} Template */

/**
 * @param {Columns["renames"]} renames
 * @param {string} column
 */
function renamed(renames, column) {
  const name = renames.get(column.toLowerCase());
  return name === undefined ? column : name;
}

/**
 * The template with another name and other columns, less the views that no longer fit them.
 * @param {Template} start
 * @param {string} name
 * @param {Columns} columns
 * @returns {Template}
 */
export function editedTemplate(start, name, { properties, renames }) {
  /** @param {string[]} columns */
  const kept = (columns) => columns.flatMap((column) => renamed(renames, column) ?? []);
  const views = start.views?.flatMap((view) => {
    const { sql, fields = [], aggregationField } = view;
    if (sql) {
      if ([...renames.keys()].some((column) => sql.toLowerCase().includes(column))) return [];
      return name === start.name ? view : { table: start.name, ...view };
    }
    const measured = aggregationField ? renamed(renames, aggregationField) : undefined;
    const fits = measured !== null && kept(fields).length === fields.length;
    return fits ? { ...view, fields: kept(fields), aggregationField: measured } : [];
  });
  const hierarchies = start.hierarchies?.map(kept).filter((levels) => levels.length > 1);
  return { ...start, name, template: { properties }, hierarchies, views };
}

/**
 * The upload, with its columns going to their new names.
 * @param {Upload} upload
 * @param {Columns} columns
 * @returns {Upload}
 */
export function editedUpload(upload, { renames }) {
  const options = new URLSearchParams(upload.options);
  const earlier = Object.entries(renamesIn(options)).map(([from, to]) => [
    from.toLowerCase(),
    to && renamed(renames, to),
  ]);
  if (renames.size > 0) options.set("rename", JSON.stringify(Object.fromEntries([...renames, ...earlier])));
  return { ...upload, options };
}
