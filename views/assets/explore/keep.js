// Ways to keep an answer: as a file, or as a named view.

import { execute, posting, problemOf, request } from "../lib/api.js";
import { byId, fill, h } from "../lib/dom.js";
import { identifier } from "../lib/sql.js";
import { acquit, blame, busy, failure, onSubmit } from "../lib/widgets.js";

/** Without a byte order mark, Excel reads a CSV file in the system's old encoding. */
const FORMATS = [
  { extension: "csv", type: "text/csv", start: "\ufeff" },
  { extension: "parquet", type: "application/vnd.apache.parquet", start: "" },
];

/**
 * @param {() => {sql: string, title: string}} current
 * @param {(name: string) => unknown} onSaved
 */
export function offerToKeep(current, onSaved) {
  for (const { extension, type, start } of FORMATS) {
    const download = async () => {
      const { sql, title } = current();
      const response = await request("/api/sql", posting({ sql, readOnly: true }, type));
      const href = URL.createObjectURL(new Blob([start, await response.blob()], { type }));
      h("a", { href, download: `${title}.${extension}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    };
    const control = byId(extension);
    control.addEventListener("click", () => busy(control, download, (error) => fill(byId("message"), failure(error))));
  }

  const [dialog, name] = [byId("save-dialog", HTMLDialogElement), byId("view-name", HTMLInputElement)];
  byId("save").addEventListener("click", () => {
    acquit(dialog);
    name.value = current().title;
    dialog.showModal();
    name.select();
  });
  const save = async () => {
    await execute(`CREATE MATERIALIZED VIEW ${identifier(name.value.trim())} AS ${current().sql}`);
    dialog.close();
    onSaved(name.value.trim());
  };
  onSubmit(byId("save-form", HTMLFormElement), () =>
    busy(byId("save-view"), save, (error) => blame(name, problemOf(error).detail)),
  );
}
