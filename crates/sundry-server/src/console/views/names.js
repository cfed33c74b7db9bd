// A button that gives a name, code that does the same, and the pools.

import { op } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { card, copyButton, empty, heading, link, listing, quiet, stack, table } from "../parts.js";
import { samples } from "./samples.js";

export default function names(view, name) {
  const pool = name || "default";
  // A visitor to a public pool is not asked for a token.
  const pools = view.isKnown && listing(view, "pool.list", {}, drawPools);
  const output = h("output");
  const problem = stack({ role: "alert" });
  const copy = Object.assign(copyButton(() => output), { hidden: true });
  const take = async () => {
    [output.textContent] = (await op("name.take", { pool })).names;
    copy.hidden = false;
    if (pools) pools.refresh();
  };
  const click = () => view.act(button, problem, take);
  const button = h("button", { class: "primary", click }, "Give me a name");
  return [
    heading("Names", "Each is handed out once, and never again.", name),
    h("section", { class: "card hero" }, output, h("div", { class: "actions" }, button, copy), problem),
    samples(pool),
    pools && card("Pools", pools),
  ];
}

function drawPools(pools) {
  if (!pools.length) {
    const advice = "The button above starts one on the built-in animals. You can also bring your own words.";
    return empty("No pools yet", advice, "sundry pool create hosts --words birds.txt --prefix web-");
  }
  const progress = ({ name, used_in_round: used, size, paused }) => [
    h("progress", { value: used, max: size, "aria-label": `Used in this round of ${name}` }),
    paused ? h("span", { class: "bad" }, "paused until ", h("kbd", {}, "pool skip")) : quiet(`${count(used)} of ${count(size)}`),
  ];
  return table(
    [
      ["Pool", (pool) => link("names", pool.name)],
      ["This round", progress],
      ["Round", (pool) => count(pool.round), "number wide"],
      ["Handed out", (pool) => count(pool.count), "number"],
    ],
    pools,
  );
}
