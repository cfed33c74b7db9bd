// What is left of one key's allowance.

import { op } from "../api.js";
import { duration } from "../format.js";
import { card, choice, empty, field, figures, heading, notice, question } from "../parts.js";

export default function limits(view) {
  const fields = [
    field("Key", "key", { placeholder: "login:42" }),
    field("Rate", "rate", { placeholder: "5/1m" }),
    choice("Algorithm", "algorithm", { sliding: "Sliding window", fixed: "Fixed window", bucket: "Token bucket" }),
  ];
  const [form, answer] = question(view, fields, "Look up", peek);
  answer.append(empty("Look up a key", "Give the rate that its callers use. Looking spends nothing. To spend a hit:", "sundry limit hit login:42 5/1m"));
  return [heading("Limits", "So many hits in so long, for each key."), card(null, form, answer)];
}

async function peek({ key, rate, algorithm }) {
  const verdict = await op("limit.peek", { key, rates: [rate], algorithm });
  const wait = duration(Math.ceil(verdict.retry_after_ms / 1000));
  return [
    figures(["Spent", verdict.count], ["Remaining", verdict.remaining]),
    verdict.allowed ? notice("", "The next hit would be admitted.") : notice("bad", `Over the limit. There is room in ${wait}.`),
  ];
}
