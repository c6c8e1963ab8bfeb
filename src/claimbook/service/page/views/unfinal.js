// Beside every view: what is on its way to the book, and so can still come to nothing.

import { find, get } from "../api.js";
import { html, refresh } from "../dom.js";
import * as outbox from "../outbox.js";
import { badge, button, hex, token, told, when } from "../parts.js";

const SHOWN = 8;
const NARROW = matchMedia("(max-width: 56rem)");

/** By deposit. An event's words name a token by its symbol alone. */
const assets = new Map();

const pathOf = ({ allocation, deposit }) =>
  allocation ? `/allocations/${allocation}` : `/deposits/${deposit}`;

export async function pendingEvents() {
  const events = await get("/pending", { limit: SHOWN + 1 });
  for (const event of events) {
    if (!assets.get(event.deposit)) assets.set(event.deposit, (await find(pathOf(event)))?.asset);
  }
  return events;
}

export function unfinal(events) {
  const sent = outbox.entries();
  const rows = [...sent.map(sentRow), ...events.slice(0, SHOWN).map(eventRow)];
  const more = events.length > SHOWN;
  // On a phone it comes before all else, so it is folded unless it may need the person.
  const open = sent.length > 0 || !NARROW.matches;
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

function eventRow(event) {
  const { allocation, deposit, sequence, text, time } = event;
  const href = allocation ? `#/jobs/${allocation}` : `#/deposits/${deposit}`;
  return html(
    "li",
    { "data-key": deposit + sequence },
    html("div.heading", badge("On chain", "open"), when(time)),
    html("p", html("a", { href }, told(text))),
    assets.get(deposit) && html("p.hint", "Token ", token(assets.get(deposit))),
  );
}
