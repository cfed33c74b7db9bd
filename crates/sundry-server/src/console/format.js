// Numbers and times, for people.

import { h } from "./dom.js";

export const count = (number) => number.toLocaleString("en");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const brief = (number) => number.toLocaleString("en", { notation: "compact" });

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log10(size || 1) / 3));
  return `${Number((size / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  const units = [[86400, "day"], [3600, "hour"], [60, "minute"]];
  const [size, unit] = units.find(([size]) => seconds >= size * 1.5) ?? [1, "second"];
  return plural(Math.round(seconds / size), unit);
}

/** "in 5 minutes" or "2 hours ago", with the instant on hover. */
export function when(timestamp) {
  const seconds = (Date.parse(timestamp) - Date.now()) / 1000;
  const relative = seconds > 0 ? `in ${duration(seconds)}` : `${duration(-seconds)} ago`;
  return h("time", { datetime: timestamp, title: timestamp }, Math.abs(seconds) < 1 ? "now" : relative);
}

export const clip = (text, length = 300) => (text.length > length ? `${text.slice(0, length)}…` : text);
