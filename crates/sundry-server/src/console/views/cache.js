// One entry of the cache.

import { op } from "../api.js";
import { h } from "../dom.js";
import { bytes, when } from "../format.js";
import { card, code, empty, field, figures, heading, question, quiet } from "../parts.js";

export default function cache(view) {
  const [form, answer] = question(view, field("Key", "key", { placeholder: "user:42" }), "Look up", lookUp);
  answer.append(empty("Look up an entry", "Keys are not listed, so give one exactly. To have one to try:", "sundry cache set user:42 Ada --ttl 1h"));
  return [heading("Cache", "Bytes under a key, until they expire or are evicted."), card(null, form, answer)];
}

async function lookUp({ key }) {
  const entry = await op("cache.get", { key });
  if (!entry) return empty("A miss", "That key was never set, has expired or was evicted.");
  const isText = typeof entry.value === "string";
  const size = isText ? new Blob([entry.value]).size : atob(entry.value.base64).length;
  return [
    figures(["Size", bytes(size)], ["Expires", entry.expires_at ? when(entry.expires_at) : "never"]),
    code(isText ? entry.value : entry.value.base64),
    quiet(!isText && "Not text, so shown in base64. ", "ETag ", h("code", {}, entry.etag)),
  ];
}
