// Queues, their depth over time, and their dead jobs.

import { op, session } from "../api.js";
import { lines, spark } from "../chart.js";
import { h, paint } from "../dom.js";
import { clip, count, duration, plural, when } from "../format.js";
import { card, empty, figures, heading, link, listing, notice, quiet, stack, table } from "../parts.js";

const STATES = { ready: "Ready", running: "Running", delayed: "Delayed", dead: "Dead" };
const KEPT_MILLIS = 10 * 60 * 1000;

/** The store keeps no history, so the page remembers what it has seen. */
const seen = new Map();

function remember(name, counts) {
  const [key, time] = [`${session.get().namespace}/${name}`, Date.now()];
  const recent = (seen.get(key) ?? []).filter((sample) => sample.time > time - KEPT_MILLIS);
  seen.set(key, [...recent, { ...counts, time }]);
  return seen.get(key);
}

export default function queues(view, name) {
  if (name) return [heading("Queues", null, name), depth(view, name), deadJobs(view, name)];
  const about = "A job stays until a worker acks it, or it runs out of attempts.";
  return [heading("Queues", about), card(null, listing(view, "queue.list", {}, drawQueues))];
}

function drawQueues(all) {
  if (!all.length) {
    return empty("No queues yet", "The first push makes one.", `sundry queue push emails '{"to": "a@example.com"}'`);
  }
  const column = ([state, title]) => {
    const kind = (jobs) => (jobs === 0 ? "quiet" : state === "dead" && "bad");
    return [title, (queue) => h("span", { class: kind(queue[state]) }, count(queue[state])), "number"];
  };
  return table(
    [
      ["Queue", (queue) => link("queues", queue.name)],
      ["Ready, over time", (queue) => spark(remember(queue.name, queue), "ready"), "wide"],
      ...Object.entries(STATES).map(column),
    ],
    all,
  );
}

function depth(view, queue) {
  const place = stack();
  view.poll(place, 2000, async () => {
    const counts = await op("queue.show", { queue });
    const samples = remember(queue, counts);
    const seconds = (Date.now() - samples[0].time) / 1000;
    const start = seconds < 1 ? "Drawn while this page is open" : `${duration(seconds)} ago`;
    paint(
      place,
      figures(...Object.entries(STATES).map(([state, title]) => [title, counts[state], state])),
      lines(`Jobs in ${queue} over time`, samples, Object.keys(STATES), [start, "now"]),
    );
  });
  return card(null, place);
}

/** JSON on one line, with spaces to wrap at. */
const spaced = (data) => JSON.stringify(data, null, 1).replace(/(,?)\n */g, (_, comma) => comma && ", ");

function deadJobs(view, queue) {
  const outcome = stack({ role: "status" });
  const redrive = (ids) => (event) =>
    view.act(event.currentTarget, outcome, async () => {
      const { redriven } = await op("queue.redrive", { queue, ids });
      await list.refresh();
      return notice("", `${plural(redriven, "job")} ${redriven === 1 ? "is" : "are"} ready again.`);
    });
  const all = h("button", { click: redrive(null), hidden: true }, "Redrive all");
  const columns = [
    ["Job", (job) => quiet(job.id), "wide"],
    ["Data", (job) => h("code", {}, clip(spaced(job.data)))],
    ["Last error", (job) => h("code", { class: "bad", title: job.error }, clip(job.error ?? "none given"))],
    ["Attempts", (job) => job.attempts, "number wide"],
    ["Died", (job) => when(job.died_at), "wide"],
    [
      h("span", { class: "unseen" }, "Action"),
      (job) => h("button", { click: redrive([job.id]), "aria-label": `Redrive job ${job.id}` }, "Redrive"),
      "number",
    ],
  ];
  const list = listing(view, "queue.dead", { queue }, (jobs) => {
    all.hidden = !jobs.length;
    return jobs.length ? table(columns, jobs) : quiet("None. A job that runs out of attempts is kept here, with its last error.");
  });
  return card(["Dead jobs", all], outcome, list);
}
