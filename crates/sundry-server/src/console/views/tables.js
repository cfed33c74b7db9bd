// Tables, and their rows by key.

import { op } from "../api.js";
import { h, paint } from "../dom.js";
import { count, when } from "../format.js";
import { card, empty, field, figures, heading, link, listing, notice, question, quiet, stack, table } from "../parts.js";
import { upload } from "./upload.js";

export default function tables(view, name) {
  if (name) return oneTable(view, name);
  const about = "The rows of a CSV file, each found by its key.";
  return [heading("Tables", about), card(null, listing(view, "table.list", {}, drawTables)), upload(view)];
}

function drawTables(all) {
  if (!all.length) {
    return empty("No tables yet", "Drop a file below, or load one from a shell.", "sundry table load products products.csv --key id");
  }
  return table(
    [
      ["Table", (info) => [link("tables", info.name), info.error && h("span", { class: "bad" }, " source failing")]],
      ["Key", (info) => h("code", {}, info.key), "wide"],
      ["Rows", (info) => count(info.rows), "number"],
      ["Columns", (info) => count(info.columns.length), "number wide"],
      ["Loaded", (info) => when(info.loaded_at), "number"],
    ],
    all,
  );
}

function oneTable(view, name) {
  const summary = stack();
  let columns = [];
  view.poll(summary, 5000, async () => {
    const info = await op("table.show", { table: name });
    columns = info.columns;
    const origin = info.source ? ["Follows ", h("code", {}, info.source)] : "Uploaded";
    paint(
      summary,
      figures(["Rows", info.rows], ["Columns", columns.length], ["Key", info.key]),
      quiet(origin, ". These rows were loaded ", when(info.loaded_at), "."),
      info.error && notice("bad", "The source cannot be used, so the earlier rows are served: ", info.error),
      info.notes.map((note) => notice("", note)),
    );
  });
  async function lookUp({ key }) {
    const row = await op("table.get", { table: name, key }, { exact: true });
    if (!row) return empty("No such row", "A key must match exactly: 007 is not 7.");
    const text = (cell) => (typeof cell === "string" ? cell : JSON.stringify(cell));
    return table(
      [
        ["Column", (column) => column.name],
        ["Value", (column) => h("code", {}, text(row[column.name]))],
        ["Type", (column) => quiet(column.type), "number"],
      ],
      columns,
    );
  }
  const lookup = question(view, field("Row's key", "key"), "Look up", lookUp);
  return [heading("Tables", null, name), card(null, summary), card("Find a row", lookup)];
}
