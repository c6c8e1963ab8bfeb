// For operators: how far behind the book is, its last verdict, and the review list.

import { about, get, request } from "../api.js";
import { Dialog, field } from "../dialog.js";
import { announce, html, refresh } from "../dom.js";
import { badge, button, empty, facts, hex, paged, section, title, when } from "../parts.js";
import { currentWallet, session } from "../session.js";
import { ago, capital, count, figure, network, sentence } from "../words.js";

const WAYS = {
  look: "Sync now, and move on whatever the chain's evidence allows.",
  expire: "Have the service's sender move the job on. It pays the gas.",
  collect: "Have the service's sender try the transfer again. It pays the gas.",
  cancel: "Replace the transaction with one that does nothing. The first may still arrive.",
  commit: "Charge the whole hold to its budget. It cannot be undone.",
  release: "Give the whole hold back to its budget. It takes the signatures of two operators.",
  recheck: "Check the booked blocks against the node again, and go on if they agree.",
  resume: "Let the sender send again.",
  acknowledge: "Record that an operator has seen this, and take it off the list.",
};
const TONES = { ok: "good", caught_up: "good", broken: "bad", halted: "bad", failing: "bad" };

const toned = (word) => badge(capital(word.replace("_", " ")), TONES[word] ?? "warn");

export async function operations() {
  const [status, review] = await Promise.all([get("/status"), paged("/review")]);
  const ether = Object.entries(status.sender_wei).map(([chain, wei]) => [
    capital(network(chain)),
    `${figure(wei, { decimals: 18 })} ether`,
  ]);
  const readiness = status.ready ? badge("Ready", "good") : badge("Not ready", "bad");
  return [
    html("div.heading", html("div.name", title("Operations"), readiness)),
    status.sender_trouble.map((trouble) => html("p.notice.bad", sentence(trouble))),
    section("Escrows", html("ul.cards", status.escrows.map(follower))),
    section("Last reconciliation", verdict(status.reconciliation)),
    section("For review", review.show(item, "Nothing is overdue or unexplained.")),
    ether.length > 0 && section("The sender's gas", html("div.card", facts(ether))),
  ];
}

function follower(each) {
  const age = ago(Date.now() / 1000 - each.finalized_age);
  return html(
    "li.card",
    facts([
      ["Escrow", [hex(each.escrow, { full: true }), ` on ${network(each.chain)}`]],
      ["Sync", [toned(each.phase), " ", each.error ?? each.waiting]],
      ["Lag", `${count(each.lag, "event")} behind the chain, ${each.sequence} in the book`],
      ["Finalized block", each.finalized_block !== null && `${each.finalized_block}, made ${age}`],
      ["Node errors", String(each.node_errors)],
    ]),
  );
}

function verdict(last) {
  if (!last) return empty("None has finished yet.");
  return html(
    "div.card",
    html("p", toned(last.verdict), ` Through position ${last.position}, `, when(last.time), "."),
    last.findings.map((finding) => html("p.notice.bad", finding)),
  );
}

function item(each) {
  const isJob = each.kind === "allocation" || each.kind === "payout";
  const name = `${capital(isJob ? "job" : each.kind)} ${isJob ? each.id.slice(-6) : each.id}`;
  // With no sender, a job's own page lets the operator's wallet do the same.
  const ways = isJob && !about.sender ? [] : each.ways;
  return html(
    "li.job",
    { "data-key": each.kind + each.id },
    html("div.name", isJob ? html("a", { href: `#/jobs/${each.id}` }, name) : html("strong", name)),
    html("div.sum.hint", when(each.since)),
    html("p.outlook", sentence(each.what)),
    html("div.actions", ways.map((way) => button(capital(way), () => take(way, each, name)))),
  );
}

function take(way, { id, what, release_message: message }, name) {
  const dialog = new Dialog(`${capital(way)}: ${name}`);
  const signed = way === "release";
  const content = [
    html("p.summary", sentence(what)),
    html("p", WAYS[way]),
    signed && [
      html("pre", message),
      field("other", "The other operator's signature", {
        tag: "input.hex",
        hint: "Leave it empty to only sign, and pass your signature on to them.",
      }),
    ],
  ];
  const submit = async ({ other }) => {
    const own = signed && (await currentWallet().sign(session.address, message));
    if (signed && !other) {
      return dialog.ask([html("p", "Give this to the other:"), hex(own, { full: true })], {});
    }
    await request("POST", "/review", { way, id, signatures: signed ? [own, other] : [] });
    dialog.close();
    announce("Done.");
    refresh();
  };
  dialog.ask(content, { label: signed ? "Sign" : capital(way), submit });
}
