// Builds elements. Strings only ever become text nodes and attribute values, never markup.

/**
 * @typedef {Node | string | false | null | undefined} Child
 * @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes
 */

/** @param {(Child | Child[])[]} children */
const nodes = (children) => children.flat().filter((child) => typeof child === "string" || child instanceof Node);

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function is a listener, as in `onclick`.
 * @param {(Child | Child[])[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {(Child | Child[])[]} children
 */
export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} name One of those in icons.html. */
export const icon = (name) => svg("svg", { class: "icon", "aria-hidden": "true" }, svg("use", { href: `#i-${name}` }));

/**
 * @template {HTMLElement} [E=HTMLElement]
 * @param {string} id
 * @param {new () => E} [kind]
 * @returns {E}
 */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof (kind ?? HTMLElement))) throw new Error(`the page has no #${id}`);
  return /** @type {E} */ (element);
}

/**
 * Replaces what an element holds. The scroll position carries over, and so does the focus if the old
 * and the new control have the same `data-key`.
 * @param {HTMLElement} parent
 * @param {(Child | Child[])[]} children
 */
export function fill(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  const { scrollTop = 0, scrollLeft = 0 } = parent.querySelector(".scroll") ?? {};
  parent.replaceChildren(...nodes(children));
  if (scrollTop || scrollLeft) parent.querySelector(".scroll")?.scrollTo(scrollLeft, scrollTop);
  const heir = focused && parent.querySelector(`[data-key="${CSS.escape(focused)}"]`);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}
