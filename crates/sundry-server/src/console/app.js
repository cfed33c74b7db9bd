// Shows the view that the address names, and asks for a token when one is needed.

import { request, session } from "./api.js";
import { h, paint } from "./dom.js";
import { card, empty, heading, notice } from "./parts.js";
import cache from "./views/cache.js";
import limits from "./views/limits.js";
import locks from "./views/locks.js";
import names from "./views/names.js";
import queues from "./views/queues.js";
import streams from "./views/streams.js";
import tables from "./views/tables.js";

const views = { names, queues, locks, cache, limits, tables, streams };
const [main, dialog, account] = ["main", "dialog", "#account"].map((it) => document.querySelector(it));
const form = dialog.querySelector("form");
const complaint = form.querySelector("[role=alert]");

/** What `/v1/whoami` said, or null for a caller whom the server does not know. */
let identity = null;
let shown = null;

/** One showing of a view. Its work ends when another is shown. */
class View {
  isKnown = identity !== null;

  /** Runs `load` now and after each pause, and gives a function that runs it at once. */
  poll(place, pause, load) {
    let timer;
    const run = async () => {
      clearTimeout(timer);
      if (shown !== this) return;
      const error = document.hidden ? null : await load().then(() => null, (error) => error);
      if (error) this.fail(place, error);
      if (["unauthorized", "forbidden"].includes(error?.type)) return;
      clearTimeout(timer);
      timer = setTimeout(run, document.hidden ? 500 : pause);
    };
    run();
    return run;
  }

  /** Does what `button` is for, once at a time, and shows the outcome in `place`. */
  async act(button, place, work) {
    if (button.hasAttribute("aria-busy")) return;
    button.setAttribute("aria-busy", "true");
    await work().then((outcome) => paint(place, outcome), (error) => this.fail(place, error));
    button.removeAttribute("aria-busy");
  }

  fail(place, error) {
    if (shown !== this) return;
    if (error.type !== "unauthorized") return paint(place, notice("bad", sentence(error)));
    const signIn = h("button", { class: "primary", click: askForToken }, "Sign in");
    const prompt = empty("This needs a token", "The server shows this only to callers that it knows.");
    prompt.append(signIn);
    paint(place, prompt);
    askForToken();
  }
}

const sentence = ({ message }) => message.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));

function show() {
  const [block, name] = location.hash.replace(/^#\/?/, "").split("/");
  const current = block || "names";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${current}` ? "page" : null;
  }
  shown = new View();
  // The name goes into commands to copy, so a link must not be able to put anything else there.
  const exists = Object.hasOwn(views, current) && /^[\w-]{0,48}$/.test(name ?? "");
  const lost = () => [heading("Not found"), card(null, empty("There is no such page", "Pick a block from the menu."))];
  main.replaceChildren(h("div", { class: "stack" }, exists ? views[current](shown, name) : lost()));
  document.title = `${main.querySelector("h1").textContent} · Sundry`;
}

async function identify(credentials) {
  identity = await request("GET", "v1/whoami", { credentials });
  session.set(credentials);
}

function start() {
  const who = identity && (identity.token?.name ?? (session.get().token ? "Root token" : "This machine"));
  account.textContent = who ? [who, identity.namespace].filter(Boolean).join(" · ") : "Sign in";
  show();
}

function askForToken() {
  if (dialog.open) return;
  const { token = "", namespace = "" } = session.get();
  form.token.value = token;
  form.namespace.value = namespace;
  form.forget.hidden = !token;
  complaint.hidden = true;
  dialog.showModal();
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await identify({ token: form.token.value.trim(), namespace: form.namespace.value.trim() });
    dialog.close();
    start();
  } catch (error) {
    complaint.textContent = sentence(error);
    complaint.hidden = false;
  }
});
form.cancel.addEventListener("click", () => dialog.close());
form.forget.addEventListener("click", () => {
  session.set({});
  location.reload();
});
account.addEventListener("click", askForToken);
// A file that misses its target must not replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());

await identify(session.get()).catch((error) => {
  if (error.type !== "unavailable") session.set({});
});
start();
addEventListener("hashchange", () => {
  show();
  main.querySelector("h1").focus();
});
