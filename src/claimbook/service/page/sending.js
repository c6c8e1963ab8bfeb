// The one way that money moves: a form, the service's plan to review, the wallet, the outbox.

import { request } from "./api.js";
import { Dialog } from "./dialog.js";
import { announce, html, refresh } from "./dom.js";
import * as outbox from "./outbox.js";
import { address, facts, token, told } from "./parts.js";
import { currentWallet, session, signIn } from "./session.js";
import { network, sentence } from "./words.js";

const PAUSE = 1500;

/**
 * Open the dialog for one step.
 *
 * `route` is its plan's, `body` makes the plan's request of what was typed into `fields`,
 * `asset` gives the token that moves, and `details` any more `facts` to review, and a `note`.
 */
export function begin({ title, step, route = step, fields, body, asset, details }) {
  const dialog = new Dialog(title);
  const from = session.address;
  const baselines = {}; // by subject, as first seen: going back does not forget what was tried
  const submit = async (typed) => {
    const plan = async () => {
      await stillSignedIn(from);
      return request("POST", `/plans/${route}`, body(typed));
    };
    const planned = await plan();
    const { subject, summary, chain } = planned;
    const since = (baselines[subject] ??= await outbox.baseline({ step, subject }));
    const entry = { from, step, subject, since, summary, asset: asset(typed) };
    const batched = await currentWallet().batches(from, chain);
    review({ dialog, form, entry, plan, planned, batched, more: details?.(planned, typed) });
  };
  const form = dialog.ask(fields, { label: "Review", submit });
}

/** A session that ends while a form is open costs a signature, and not what was typed. */
async function stillSignedIn(from) {
  if (!session.address) await signIn(currentWallet());
  if (session.address !== from) throw new Error("this form was for another account: close it");
}

function review(sending) {
  const { dialog, form, entry, planned, batched, more } = sending;
  const { transactions, chain } = planned;
  const summary = html("p.summary", told(planned.summary, { full: true }));
  if (!transactions.length) {
    outbox.drop(entry);
    return dialog.ask([summary, more?.note], { back: form });
  }
  const again = html("div");
  const prompts = batched ? "one prompt" : `${transactions.length} prompts`;
  const content = [
    summary,
    facts([
      ...(more?.facts ?? []),
      ["Token", token(entry.asset, { full: true })],
      ["Escrow", address(transactions.at(-1).to, { full: true })],
      ["Network", network(chain)],
    ]),
    more?.note,
    transactions.length > 1 && [
      html("p", `Your wallet will show ${prompts}:`),
      html("ol.prompts", transactions.map(({ purpose }) => html("li", purpose))),
    ],
    again,
  ];
  const submit = async (typed, report) => {
    await stillSignedIn(entry.from);
    await outbox.settle();
    const earlier = outbox.kept(entry);
    if (earlier && !earlier.failed && !typed.again) {
      again.replaceChildren(insistence(entry));
      throw new Error("your wallet has had this already, and it may still arrive");
    }
    again.replaceChildren();
    await deliver(sending, report);
    dialog.close();
    refresh();
  };
  dialog.ask(content, { label: "Confirm in wallet", submit, back: form });
}

function insistence({ step }) {
  const risk =
    step === "withdraw"
      ? "If both arrive, the amount is withdrawn twice."
      : "If both arrive, the second changes nothing, but costs gas.";
  return html(
    "label.option",
    html("input", { type: "checkbox", name: "again" }),
    html("span", html("strong", "Send it again"), html("span.hint", risk)),
  );
}

async function deliver(sending, report) {
  const { dialog, entry, plan, planned } = sending;
  const wallet = currentWallet();
  report("Checking that nothing has changed…");
  // An attempt that seemed to fail may have arrived. Only a withdrawal's plan cannot tell.
  if (entry.step === "withdraw" && (await outbox.baseline(entry)) > entry.since) {
    return announce("A withdrawal has just arrived on chain, so nothing more was sent.");
  }
  const { transactions } = await plan();
  if (!transactions.length) return announce("That is on chain already, so nothing more was sent.");
  if (transactions.at(-1).data !== planned.transactions.at(-1).data) {
    throw new Error("things have changed since this was drawn up: go back, and review it again");
  }
  await wallet.prepare(entry.from, planned.chain);

  if (dialog.open && sending.batched && transactions.length > 1) {
    report("Confirm in your wallet.");
    try {
      return await hand(sending, transactions);
    } catch (error) {
      if (!error.declinesBatch) throw error;
      sending.batched = false;
    }
  }
  for (const [index, transaction] of transactions.entries()) {
    if (!dialog.open) return;
    const left = transactions.length - index - 1;
    report(`Confirm in your wallet: ${transaction.purpose}.`);
    if (transaction.to === transactions.at(-1).to) {
      await hand(sending, [transaction]);
    } else {
      const ticket = await wallet.send(entry.from, planned.chain, [transaction]);
      report("Waiting for the approval to reach the chain. You can close this and start over.");
      await approved(sending, ticket, left);
    }
  }
}

/** Give the wallet what moves the money, with the outbox's entry written first. */
async function hand({ entry, planned }, transactions) {
  const earlier = outbox.kept(entry);
  outbox.keep({ ...entry, time: Date.now() / 1000 });
  refresh();
  try {
    const ticket = await currentWallet().send(entry.from, planned.chain, transactions);
    if (outbox.amend(entry, { ticket })) announce("Sent. Waiting for it to reach the chain.");
  } catch (error) {
    if (!error.harmless) error.message = `${sentence(error.message)} It may have been sent even so`;
    else if (earlier) outbox.keep(earlier);
    else outbox.drop(entry);
    refresh();
    throw error;
  }
}

/** An approval has arrived once the plan no longer asks for it, whatever its hash was. */
async function approved({ dialog, plan }, ticket, left) {
  while (dialog.open && (await plan()).transactions.length > left) {
    if (await currentWallet().failed(ticket)) throw new Error("the token refused the approval");
    await new Promise((resolve) => setTimeout(resolve, PAUSE));
  }
}
