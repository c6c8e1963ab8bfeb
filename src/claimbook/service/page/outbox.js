// What has been handed to a wallet, until the escrow's own event shows it on chain.
//
// An entry is written before the wallet's prompt, and outlasts a reload. While it is there,
// no tab sends the same step again unless the person says so.

import { find, get } from "./api.js";
import { announce } from "./dom.js";
import { token, told } from "./parts.js";
import { session } from "./session.js";
import { wallets } from "./wallets.js";

export const LATEST = 500;
const PREFIX = "claimbook.sent.";
/** The steps whose subject is a deposit, each with the kind of event that it leaves. */
const ON_A_DEPOSIT = { deposit: "deposited", withdraw: "withdrawn", appoint: "appointed" };

const keyOf = ({ from, step, subject }) => `${PREFIX}${from}.${step}.${subject}`;
const read = (key) => JSON.parse(localStorage.getItem(key));

export const kept = (entry) => read(keyOf(entry));
export const keep = (entry) => localStorage.setItem(keyOf(entry), JSON.stringify(entry));
export const drop = (entry) => localStorage.removeItem(keyOf(entry));

/** Add to an entry. Returns false if its event has come meanwhile. */
export function amend(entry, more) {
  const found = kept(entry);
  if (found) keep({ ...found, ...more });
  return Boolean(found);
}

/** The signed-in account's, newest first. */
export function entries() {
  const own = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + session.address));
  return own.map(read).sort((a, b) => b.time - a.time);
}

/** The sequence number after which a step's own event must come. */
export async function baseline(entry) {
  if (entry.step === "deposit" || entry.step === "lock") return 0;
  return Math.max(0, ...(await eventsOf(entry)).map((event) => event.sequence));
}

/** Drop the entries whose event has come, and mark those that the wallet knows to have failed. */
export async function settle() {
  for (const entry of entries()) {
    const event = (await eventsOf(entry)).find((each) => each.sequence > entry.since);
    if (event) {
      drop(entry);
      announce("On chain. ", told(event.text), " Token ", token(entry.asset));
    } else if (entry.ticket && !entry.failed) {
      // Not awaited: a slow wallet must not hold the page up.
      const asked = wallets.get(session.walletId)?.failed(entry.ticket);
      asked?.then((failed) => failed && amend(entry, { failed }));
    }
  }
}

async function eventsOf({ step, subject }) {
  if (!(step in ON_A_DEPOSIT)) return latestEvents({ allocation: subject });
  const events = await latestEvents({ deposit: subject });
  return events.filter(({ kind }) => kind === ON_A_DEPOSIT[step]);
}

/** All of an allocation's events, final or not; or with none named, a deposit's latest. */
export async function latestEvents({ allocation, deposit }) {
  if (allocation) return (await find(`/allocations/${allocation}`))?.events ?? [];
  // In this order, an event that becomes final in between is seen twice and not missed.
  const pending = await get("/pending", { deposit, limit: LATEST });
  const history = await find(`/deposits/${deposit}/history`, { limit: LATEST });
  return [...pending.items, ...(history?.items ?? []).map((moment) => moment.event)];
}
