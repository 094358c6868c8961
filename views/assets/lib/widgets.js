// The pieces that pages are made of.

import { problemOf } from "./api.js";
import { fill, h, icon } from "./dom.js";

/** @import {Attributes, Child} from "./dom.js" */

/**
 * @param {"good" | "info" | "warn" | "bad"} tone
 * @param {Child[]} children
 */
export const notice = (tone, ...children) =>
  h("p", { class: `notice ${tone}`, role: tone === "bad" && "alert" }, children);

/** @param {unknown} error */
export const failure = (error) => notice("bad", problemOf(error).detail);

/**
 * Shows a failure that may come again and again, without having a screen reader repeat it.
 * @param {HTMLElement} place
 * @param {string} detail
 */
export function complain(place, detail) {
  if (place.textContent !== detail) fill(place, notice("bad", detail));
}

/** @param {string} text */
export const loading = (text) => h("p", { class: "loading" }, text);

/**
 * @param {string} title
 * @param {string} advice
 * @param {[text: string, url: string]} [next]
 */
export const empty = (title, advice, next) =>
  h(
    "div",
    { class: "empty" },
    h("h2", {}, title),
    h("p", {}, advice),
    next && h("a", { class: "button primary", href: next[1] }, next[0]),
  );

/** @param {string} table */
export const demoBadge = (table) =>
  table.startsWith("demo_") && h("span", { class: "badge demo" }, "Generated demo data");

/** @param {string} table */
export const tableLink = (table) => h("a", { href: `/tables/${encodeURIComponent(table)}`, "data-key": table }, table);

/** @param {[name: string, figure: string, note: Child][]} figures */
export const tiles = (figures) =>
  h(
    "dl",
    { class: "tiles" },
    figures.map(([name, figure, note]) => h("div", {}, h("dt", {}, name), h("dd", {}, figure), h("dd", {}, note))),
  );

/**
 * @param {Child | Child[]} content
 * @param {() => unknown} onclick
 * @param {Attributes} [attributes]
 */
export const button = (content, onclick, attributes) =>
  h("button", { type: "button", "data-key": typeof content === "string" && content, onclick, ...attributes }, content);

/**
 * @param {string} name
 * @param {() => unknown} onclick
 */
export const removeButton = (name, onclick) =>
  button(icon("close"), onclick, { class: "quiet square", "aria-label": name, title: name });

/**
 * @param {[value: string, text: string][]} choices
 * @param {string} [chosen]
 */
export const options = (choices, chosen) =>
  choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text));

/**
 * @param {string} name For those who cannot see where it stands.
 * @param {[value: string, text: string][]} choices
 * @param {string} chosen
 * @param {(value: string) => unknown} onChoice
 */
export const select = (name, choices, chosen, onChoice) =>
  h(
    "select",
    { "aria-label": name, "data-key": name, onchange: (event) => onChoice(event.target.value) },
    options(choices, chosen),
  );

/**
 * Buttons for the pages before and after. One without a handler is off.
 * @param {(() => unknown) | false} previous
 * @param {(() => unknown) | false} next
 */
export function pager(previous, next) {
  /** @type {(text: string, turn: (() => unknown) | false) => HTMLElement} */
  const turner = (text, turn) => button(text, turn || (() => {}), { "aria-disabled": String(!turn) });
  return (previous || next) && h("div", { class: "row" }, turner("Previous", previous), turner("Next", next));
}

/**
 * Shows a message beside its field, until the field is changed.
 * @param {HTMLElement} control
 * @param {string} message
 */
export function blame(control, message) {
  const place = control.closest(".field") ?? control;
  const note = h("p", { class: "field-error", id: `error-${crypto.randomUUID()}`, role: "alert" }, message);
  place.querySelector(".field-error")?.remove();
  place.append(note);
  control.setAttribute("aria-invalid", "true");
  control.setAttribute("aria-describedby", note.id);
  control.addEventListener("input", () => acquit(place), { once: true });
}

/**
 * Takes away the messages of the fields in an element.
 * @param {Element} place
 */
export function acquit(place) {
  for (const note of place.querySelectorAll(".field-error")) note.remove();
  for (const control of place.querySelectorAll("[aria-invalid]")) {
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-describedby");
  }
}

/**
 * Does some work for a button, which meanwhile keeps the focus but cannot start it again.
 * @param {HTMLElement} control
 * @param {() => Promise<unknown>} work
 * @param {(error: unknown) => unknown} onError
 */
export async function busy(control, work, onError) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  await work().catch(onError);
  control.ariaBusy = null;
}

/**
 * @param {HTMLFormElement} form
 * @param {() => unknown} submit Also called for Ctrl+Enter, since Enter alone stays in a text area.
 */
export function onSubmit(form, submit) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  // A write can be over before the second click of a double click, or before a held key repeats.
  form.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target instanceof HTMLButtonElement) event.preventDefault();
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    const isInText = event.target instanceof HTMLTextAreaElement;
    if (isInText && !event.ctrlKey && !event.metaKey) return;
    if (event.repeat) event.preventDefault();
    else if (isInText) form.requestSubmit();
  });
}
