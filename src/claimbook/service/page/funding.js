// A funder's forms: deposit, lock, withdraw, and name a manager.

import { about } from "./api.js";
import { addressField, amountField, choice, field } from "./dialog.js";
import { html } from "./dom.js";
import { address, amount, jobFile, token } from "./parts.js";
import { begin } from "./sending.js";
import { session } from "./session.js";
import { depositName, duration, nameDeposit, network, short } from "./words.js";

export const MANAGER_WARNING = "A manager can spend all that is free in the deposit.";
export const SILENCE = { pays: "The claim is paid in full", refunds: "The funder is refunded" };

export function deposit() {
  const { escrows, tokens } = about;
  const escrowOf = (typed) => escrows[typed.escrow ?? 0];
  const place = ({ chain, address }, value) =>
    html("option", { value }, `${network(chain)}, ${short(address)}`);
  const listed = tokens.map((each) => [" ", html("bdi", each.symbol), " is ", token(each), "."]);
  begin({
    title: "New deposit",
    step: "deposit",
    fields: [
      escrows.length > 1 &&
        field("escrow", "Escrow", { tag: "select", options: escrows.map(place) }),
      field("reference", "Name", {
        required: true,
        placeholder: "march",
        hint: "One name is one deposit, so trying again can never deposit twice.",
      }),
      addressField("token", "Token", {
        required: true,
        value: tokens.length === 1 && tokens[0].token,
        known: tokens.map((each) => each.token),
        hint: ["The address of an ERC-20 token.", listed],
      }),
      amountField("amount", "Amount", {
        required: true,
        hint: "You can withdraw whatever you have not locked, at any time.",
      }),
    ],
    body: (typed) => ({ ...typed, chain: escrowOf(typed).chain, escrow: escrowOf(typed).address }),
    asset: (typed) => ({ chain: escrowOf(typed).chain, token: typed.token.toLowerCase() }),
    details({ subject }, { reference }) {
      nameDeposit(subject, reference);
      return { facts: [["Name", reference]] };
    },
  });
}

/** `earlier` are jobs on this deposit, whose parties are offered again. */
export function lock(funds, earlier) {
  const known = (role) => [...new Set(earlier.map((job) => job[role]).filter(Boolean))];
  const pair = (...fields) => html("div.pair", fields);
  onDeposit(funds, {
    title: "Lock a job",
    step: "lock",
    fields: [
      field("reference", "Name", { required: true, placeholder: "One name is one job" }),
      field("task", "Task", { tag: "textarea", rows: 2, hint: "Only a hash of it goes on chain." }),
      addressField("beneficiary", "Beneficiary", {
        required: true,
        known: known("beneficiary"),
        placeholder: "0x… of the agent",
      }),
      pair(
        amountField("amount", "Amount", { required: true, hint: free(funds) }),
        field("deadline", "Time to deliver", {
          required: true,
          value: "3d",
          hint: "12h, 3d, or a day such as 2030-02-01.",
        }),
      ),
      addressField("verifier", "Verifier", {
        required: true,
        value: session.address,
        known: known("verifier"),
        hint: "Who judges the claim. It is you, unless you name another.",
      }),
      choice("silence", "If the verifier never judges the claim", [
        ["pays", SILENCE.pays, "The beneficiary is safe from a verifier who stays silent."],
        ["refunds", SILENCE.refunds, "The beneficiary can deliver and still get nothing."],
      ]),
      html(
        "details",
        html("summary", "Criteria, fees and disputes"),
        html(
          "div.fields",
          field("criteria", "How it is judged", { tag: "textarea", rows: 2 }),
          pair(
            amountField("verifier_fee", "Verifier's fee", { placeholder: "0" }),
            field("verdict_window", "Time to judge", { placeholder: "3d" }),
          ),
          addressField("arbiter", "Arbiter", {
            known: known("arbiter"),
            hint: "Without one, a verdict cannot be disputed.",
          }),
          pair(
            amountField("dispute_fee", "Arbiter's fee", { placeholder: "0" }),
            field("dispute_window", "Time to dispute", { placeholder: "3d" }),
            field("ruling_window", "Time to rule", { placeholder: "7d" }),
          ),
        ),
      ),
    ],
    details: ({ job }) => ({
      facts: [
        ["Name", job.reference],
        ["Verifier", address(job.verifier, { full: true })],
        ["Time to judge", duration(job.verdict_window)],
        ["Arbiter", job.arbiter ? address(job.arbiter, { full: true }) : "None: no disputes"],
        ["Time to dispute", job.arbiter && duration(job.dispute_window)],
        ["Time to rule", job.arbiter && duration(job.ruling_window)],
      ],
      note: [
        html("p.hint", "Once it is locked, you cannot change these terms or take it back early."),
        html("div", jobFile(job)),
      ],
    }),
  });
}

export function withdraw(funds) {
  const hint = [free(funds), " Leave it empty to take all of that."];
  onDeposit(funds, {
    title: `Withdraw: ${depositName(funds.id)}`,
    step: "withdraw",
    fields: amountField("amount", "Amount", { placeholder: "All that is free", hint }),
  });
}

export function appoint(funds) {
  onDeposit(funds, {
    title: funds.manager ? "Change the manager" : "Name a manager",
    step: "appoint",
    fields: [
      html("p.notice.warn", html("strong", MANAGER_WARNING), " It can lock jobs for itself, too."),
      addressField("manager", "Manager", {
        required: !funds.manager,
        hint: funds.manager && "Leave it empty to remove the manager.",
      }),
    ],
    body: ({ manager = null }) => ({ deposit: funds.id, manager }),
  });
}

const onDeposit = ({ id, asset }, form) =>
  begin({ body: (typed) => ({ ...typed, deposit: id }), asset: () => asset, ...form });

const free = ({ expected, booked, asset }) =>
  [amount((expected ?? booked).free, asset), " (", token(asset), ") is free."];
