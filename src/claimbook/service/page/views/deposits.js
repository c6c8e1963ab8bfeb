// A deposit, as a card of a list and on a page of its own.

import { get } from "../api.js";
import { html } from "../dom.js";
import { chart, standing, table } from "../figures.js";
import { MANAGER_WARNING, appoint, lock, withdraw } from "../funding.js";
import { address, amount, back, button, empty, facts, hex } from "../parts.js";
import { paged, section, title, token } from "../parts.js";
import { session } from "../session.js";
import { depositName, network } from "../words.js";
import { jobLine, jobRow } from "./jobs.js";

const latest = (funds) => funds.expected ?? funds.booked;

const managed = ({ manager }, options) =>
  manager && html("p.notice.warn", "Managed by ", address(manager, options), ". ", MANAGER_WARNING);

export function depositCard(funds) {
  const { id, funder, asset } = funds;
  return html(
    "li.card",
    { "data-key": id },
    html(
      "div.heading",
      html(
        "div",
        html("h3", html("a", { href: `#/deposits/${id}` }, depositName(id))),
        html("p.hint", "Funded by ", address(funder)),
      ),
      html("div.sum", amount(latest(funds).deposited, asset), token(asset)),
    ),
    standing(funds),
    managed(funds),
  );
}

export async function depositView(id) {
  const path = `/deposits/${id}`;
  const [funds, open, all, history] = await Promise.all([
    get(path),
    paged(`${path}/open`),
    paged(`${path}/allocations`),
    paged(`${path}/history`, { limit: 40 }),
  ]);
  const { asset, funder, manager } = funds;
  const own = funder === session.address;
  const free = BigInt(latest(funds).free) > 0n;
  const actions = [
    own && button(manager ? "Change the manager" : "Name a manager", () => appoint(funds)),
    own && free && button("Withdraw", () => withdraw(funds)),
    (own || manager === session.address) &&
      free &&
      button("Lock a job", () => lock(funds, all.items), "button.primary"),
  ];
  const past = history.items.length
    ? html(
        "div.card",
        chart(history.items, asset),
        html("details", html("summary", "Each event in figures"), table(history.items, asset)),
      )
    : empty("Nothing of it is final yet.");
  const particulars = facts([
    ["Funder", address(funder, { full: true })],
    ["Escrow", hex(funds.escrow, { full: true })],
    ["Network", network(asset.chain)],
    ["Id", hex(id, { full: true })],
  ]);
  return [
    back("#/", "Overview"),
    html("div.heading", title(depositName(id)), html("div.actions", actions)),
    html(
      "div.card",
      html(
        "div.total",
        amount(latest(funds).deposited, asset),
        html("span.hint", "Token ", token(asset, { full: true })),
      ),
      standing(funds),
      managed(funds, { full: true }),
    ),
    section("History", [past, history.pager]),
    section("Open jobs", open.show(jobRow, "No job is open.")),
    !all.blank && section("All jobs", all.show(jobLine)),
    section("Particulars", html("div.card", particulars)),
  ];
}
