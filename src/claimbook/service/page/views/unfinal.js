// Beside every view: what is on its way to the book, and so can still come to nothing.

import { find, get } from "../api.js";
import { html, refresh } from "../dom.js";
import * as outbox from "../outbox.js";
import { badge, button, hex, token, told, when } from "../parts.js";
import { session } from "../session.js";
import { depositName, jobName } from "../words.js";

const SHOWN = 8;
const NARROW = matchMedia("(max-width: 56rem)");

/** By path, what the events on view are about. Its name and its token never change. */
let subjects = new Map();
/** The events that one account was last shown, and by `nameOf`, those that have since gone. */
let watch = {};

// A transaction that is mined again keeps its hash, but not its place.
const nameOf = (event) => `${event.transaction} ${event.allocation ?? event.deposit} ${event.kind}`;

const pathOf = ({ allocation, deposit }) =>
  allocation ? `/allocations/${allocation}` : `/deposits/${deposit}`;

/** The newest events that are not final, each with its `subject`. */
export async function pendingEvents() {
  const { items: events } = await get("/pending", { limit: SHOWN + 1 });
  const look = async (path) => [path, subjects.get(path) ?? (await find(path))];
  const found = new Map(await Promise.all([...new Set(events.map(pathOf))].map(look)));
  subjects = found;
  const known = events
    .map((event) => ({ ...event, subject: found.get(pathOf(event)) }))
    .filter(({ subject }) => subject); // or a reorg has just taken it
  await noteUndone(known);
  return known;
}

/** An event leaves the list when it is final, when newer ones push it out, or in a reorg. */
async function noteUndone(events) {
  const { address } = session;
  if (watch.address !== address) watch = { address, shown: [], undone: new Map() };
  const [own, listed] = [watch, new Set(events.map(nameOf))];
  for (const event of [...own.shown, ...own.undone.values()]) {
    if (listed.has(nameOf(event)) || (await stands(event))) own.undone.delete(nameOf(event));
    else own.undone.set(nameOf(event), event);
  }
  own.shown = events.slice(0, SHOWN);
}

async function stands(event) {
  const latest = await outbox.latestEvents(event);
  const outOfSight =
    latest.length >= outbox.LATEST && latest.every(({ sequence }) => sequence > event.sequence);
  return outOfSight || latest.some((each) => nameOf(each) === nameOf(event));
}

export function unfinal(events) {
  const sent = outbox.entries();
  const undone = watch.address === session.address ? [...watch.undone.values()] : [];
  const yours = [...undone.map(undoneRow), ...sent.map(sentRow)];
  const rows = [...yours, ...events.slice(0, SHOWN).map(eventRow)];
  const more = events.length > SHOWN;
  // On a phone it comes before all else, so it is folded unless it may need the person.
  const open = yours.length > 0 || !NARROW.matches;
  const note = rows.length
    ? "The book takes these in once they are final, which can take a quarter of an hour."
    : "Nothing is on its way. What you send shows here until the chain makes it final.";
  return html(
    rows.length ? "aside" : "aside.idle",
    { "aria-label": "Not final yet" },
    html(
      "details",
      { open, "data-key": String(open) },
      html("summary", "Not final yet ", rows.length > 0 && badge(rows.length + (more ? "+" : ""))),
      html("p.hint", note),
      html("ul", rows),
    ),
  );
}

function sentRow(entry) {
  const { step, subject, summary, asset, ticket, failed, time } = entry;
  const dismiss = () => {
    outbox.drop(entry);
    refresh();
  };
  const state = failed
    ? badge("Failed, and moved nothing", "warn")
    : badge(ticket ? "Sent, not on chain yet" : "With your wallet", "tentative");
  return html(
    "li",
    { "data-key": step + subject },
    html("div.heading", { "aria-live": "polite" }, state, when(time)),
    html("p", told(summary)),
    html("p.hint", "Token ", token(asset)),
    ticket?.hash && html("p.hint", "Your wallet's hash ", hex(ticket.hash)),
    button(failed ? "Dismiss" : "Stop following", dismiss, "button.quiet"),
  );
}

function undoneRow(event) {
  const dismiss = () => {
    watch.undone.delete(nameOf(event));
    refresh();
  };
  return html(
    "li",
    { "data-key": nameOf(event) },
    html("div.heading", { "aria-live": "polite" }, badge("No longer on chain", "warn")),
    html("p", told(event.text)),
    html("p.hint", "A reorg may have undone it. It can still be mined again: check your wallet."),
    html("p.hint", "Transaction ", hex(event.transaction)),
    button("Dismiss", dismiss, "button.quiet"),
  );
}

function eventRow({ allocation, deposit, subject, sequence, text, time }) {
  const link = allocation
    ? html("a", { href: `#/jobs/${allocation}` }, jobName(subject))
    : html("a", { href: `#/deposits/${deposit}` }, depositName(deposit));
  return html(
    "li",
    { "data-key": deposit + sequence },
    html("div.heading", link, when(time)),
    html("p", told(text)),
    html("p.hint", "Token ", token(subject.asset)),
  );
}
