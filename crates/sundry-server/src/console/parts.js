// What the views are made of.

import { op } from "./api.js";
import { h, paint } from "./dom.js";
import { count } from "./format.js";

export const stack = (attributes = {}) => h("div", { class: "stack", ...attributes });

export const quiet = (...text) => h("span", { class: "quiet" }, text);

export const notice = (kind, ...text) => h("p", { class: `notice ${kind}` }, text);

export const link = (block, name) => h("a", { href: `#/${block}/${name}` }, name);

/** A page's title. With a `name`, it is that of one thing in the block. */
export function heading(block, about, name) {
  const title = name ? [h("a", { href: `#/${block.toLowerCase()}` }, `${block} /`), " ", name] : block;
  const subtitle = about && h("p", { class: "quiet" }, about);
  return h("div", { class: "heading" }, h("h1", { tabindex: -1 }, title), subtitle);
}

/** `title` is text, or text and what stands at the other end of its line. */
export function card(title, ...content) {
  const [text, aside] = [title].flat();
  const bar = text && h("div", { class: "bar" }, h("h2", {}, text), aside);
  return h("section", { class: "card" }, bar, content);
}

/** Large figures, each `[label, value, series]`. */
export function figures(...all) {
  const figure = ([label, value, series]) =>
    h("div", {}, h("dt", { class: series }, label), h("dd", {}, typeof value === "number" ? count(value) : value));
  return h("dl", { class: "figures" }, all.map(figure));
}

/** Each column is `[title, item => content, class]`. */
export function table(columns, items) {
  const head = columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title));
  const row = (item) => h("tr", {}, columns.map(([, cell, kind]) => h("td", { class: kind }, cell(item))));
  const rows = [h("thead", {}, h("tr", {}, head)), h("tbody", {}, items.map(row))];
  return h("div", { class: "scroll" }, h("table", {}, rows));
}

/** A button that copies the text of the element that `find` gives for it. */
export function copyButton(find) {
  async function click({ currentTarget: button }) {
    const source = find(button);
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      // A page on plain HTTP has no clipboard.
      getSelection().selectAllChildren(source);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }
  return h("button", { type: "button", click }, "Copy");
}

export const code = (text) =>
  h("div", { class: "code" }, h("pre", {}, text), copyButton((button) => button.previousSibling));

export const empty = (title, advice, command) =>
  h("div", { class: "empty" }, h("h2", {}, title), h("p", { class: "quiet" }, advice), command && code(command));

export function field(label, name, attributes = {}) {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return h("label", {}, label, h("input", { name, required: true, ...plain, ...attributes }));
}

/** `options` maps each value to its label. */
export function choice(label, name, options) {
  const all = Object.entries(options).map(([value, text]) => h("option", { value }, text));
  return h("label", {}, label, h("select", { name }, all));
}

/** A form of `fields` whose answer, from `ask(values)`, shows under it. */
export function question(view, fields, verb, ask) {
  const answer = stack({ "aria-live": "polite" });
  const button = h("button", { class: "primary" }, verb);
  function submit(event) {
    event.preventDefault();
    view.act(button, answer, () => ask(Object.fromEntries(new FormData(event.target))));
  }
  return [h("form", { class: "fields", submit }, fields, button), answer];
}

/** A listing that keeps itself fresh and can grow. `draw` gets its items. */
export function listing(view, operation, fields, draw) {
  const place = stack();
  let limit = 50;
  place.refresh = view.poll(place, 2000, async () => {
    const page = await op(operation, { ...fields, limit }, { exact: true });
    const click = () => {
      limit = Math.min(limit * 4, 10000);
      place.refresh();
    };
    const more = page.next !== null && limit < 10000 && h("div", {}, h("button", { click }, "Show more"));
    paint(place, draw(page.items), more);
  });
  return place;
}
