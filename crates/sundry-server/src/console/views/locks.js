// Who holds which lock.

import { h } from "../dom.js";
import { when } from "../format.js";
import { card, empty, heading, listing, quiet, table } from "../parts.js";

export default function locks(view) {
  const about = "Each has one holder, until its lease is released or runs out.";
  return [heading("Locks", about), card(null, listing(view, "lock.list", {}, drawLocks))];
}

function drawLocks(held) {
  if (!held.length) {
    return empty("No lock is held", "A lock shows here while somebody holds it.", "sundry lock run backup -- sleep 60");
  }
  return table(
    [
      ["Lock", (lock) => h("code", {}, lock.name)],
      ["Owner", (lock) => (lock.owner === null ? quiet("not given") : h("code", {}, lock.owner))],
      ["Fence", (lock) => quiet(lock.fence), "number wide"],
      ["Lease ends", (lock) => when(lock.expires_at), "number"],
    ],
    held,
  );
}
