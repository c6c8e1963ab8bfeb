// The small pieces that every view is made of.

import { about, get } from "./api.js";
import { html, refresh } from "./dom.js";
import { session } from "./session.js";
import { ago, date, figure, sentence, short, unit } from "./words.js";

export const button = (label, onclick, kind = "button") =>
  html(kind, { type: "button", onclick }, label);

export const badge = (words, tone = "plain") => html(`span.badge.${tone}`, words);
export const empty = (words) => html("p.empty", words);
export const title = (...words) => html("h1", { tabindex: -1 }, words);
export const back = (href, words) => html("a.back", { href }, words);

export const hex = (value, { full } = {}) =>
  full ? html("span.hex.full", value) : html("span.hex", { title: value }, short(value));

export function address(value, options = {}) {
  if (value !== session.address) return hex(value, options);
  return options.full ? [hex(value, options), " (you)"] : "you";
}

export const amount = (units, asset) =>
  html("span.amount", figure(units, asset), " ", html("bdi.unit", unit(asset)));

/** Any token can call itself anything, so this goes wherever its symbol does. */
export function token(asset, options) {
  const listed = about.tokens.some((t) => t.token === asset.token && t.chain === asset.chain);
  const doubt = about.tokens.length > 0 && !listed;
  return html("span.token", hex(asset.token, options), doubt && badge("Unlisted token", "warn"));
}

export const when = (time) => html("time", { title: date(time) }, ago(time));

const SPELLED = /(0x[0-9a-fA-F]{40}|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC)/;

/** One of the service's sentences, with its addresses set apart and its times in the local zone. */
export function told(text, options) {
  return sentence(text)
    .split(SPELLED)
    .map((part, index) => {
      if (index % 2 === 0) return part;
      if (part.startsWith("0x")) return hex(part, options);
      const time = Date.parse(part.replace(" UTC", "Z").replace(" ", "T"));
      return Number.isNaN(time) ? part : html("span", { title: part }, date(time / 1000));
    });
}

/** A list of `[name, value]`. A row with no value is left out. */
export function facts(rows) {
  const row = ([name, value]) => value && html("div", html("dt", name), html("dd", value));
  return html("dl.facts", rows.map(row));
}

export function section(heading, content, action) {
  const head = html("header", html("h2", heading), action);
  return html("section", { "data-key": heading, "aria-label": heading }, head, content);
}

/** For each list on view, where its pages start, up to the one that is shown. */
export const trails = new Map();

/** A list's current page, with the buttons that turn it. */
export async function paged(path, query = {}) {
  if (!trails.has(path)) trails.set(path, [null]);
  const trail = trails.get(path);
  const { items, next } = await get(path, { limit: 10, ...query, after: trail.at(-1) });
  const turn = (label, to) => {
    const onclick = () => {
      if (to) trails.set(path, to);
      refresh();
    };
    return html("button", { type: "button", "aria-disabled": String(!to), onclick }, label);
  };
  const pager =
    (next || trail.length > 1) &&
    html(
      "div.pager",
      turn("Previous", trail.length > 1 && trail.slice(0, -1)),
      html("span", { "aria-live": "polite" }, `Page ${trail.length}`),
      turn("Next", next && [...trail, next]),
    );
  const show = (row, none, tag = "ul.rows") => [
    items.length ? html(tag, items.map(row)) : empty(pager ? "Nothing on this page." : none),
    pager,
  ];
  return { items, pager, show, blank: !items.length && !pager };
}

/** The job file, which is all that a party needs to act on a job from anywhere. */
export function jobFile(job) {
  const download = () => {
    const file = new Blob([JSON.stringify(job, null, 2)], { type: "application/json" });
    const link = html("a", { href: URL.createObjectURL(file), download: `${job.reference}.json` });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  };
  return button("Download the job file", download);
}
