// The steps of an allocation. The service says which are open to whom: here are only their words.

import { amountField, choice, field } from "./dialog.js";
import { html } from "./dom.js";
import { address, amount, button, token, told } from "./parts.js";
import { begin } from "./sending.js";
import { figure, jobName } from "./words.js";

const say = (...words) => html("p", words);

const STEPS = {
  claim: {
    label: "Claim",
    fields: (job) => [
      say("The job is for up to ", worth(job.amount, job), "."),
      amountField("amount", "Amount", { placeholder: "All of it" }),
      field("result", "Result", {
        tag: "textarea",
        rows: 3,
        hint: "The work, or where it is. The parties can read it, and its hash goes on chain.",
      }),
    ],
    body: ({ amount, result }) => ({ amount, result: result && { reference: result } }),
  },
  verdict: { label: "Judge", fields: awardFields, body: award },
  rule: { label: "Rule", fields: awardFields, body: award },
  dispute: {
    label: "Dispute",
    fields: (job) => [
      say(worth(job.award, job), " is awarded, of ", amount(job.claim, job.asset), " claimed."),
      say(
        "The arbiter can award anything up to the claim, and earns ",
        amount(job.dispute_fee, job.asset),
        " for ruling. A beneficiary who disputes and gains nothing pays that out of the award.",
        " Otherwise the funder does.",
      ),
    ],
  },
  expire: { label: "Expire", fields: (job) => say(told(job.outlook)) },
  collect: {
    label: "Collect",
    fields: (job) =>
      Object.entries(job.owed).map(([role, share]) =>
        say(`The ${role} is owed `, worth(share, job), ", and it can go to nobody else."),
      ),
  },
  give_up: {
    label: "Give up",
    minor: true,
    fields: (job) => say(worth(job.amount, job), " goes back to the funder. It cannot be undone."),
  },
};

const worth = (units, { asset }) => [amount(units, asset), " (", token(asset), ")"];

function awardFields(job) {
  if (job.claim === null) {
    const whole = figure(job.amount, job.asset).replaceAll(",", "");
    return [
      say("Nothing is claimed yet. The terms let you award the whole amount even so."),
      html("input", { type: "hidden", name: "award", value: whole }),
    ];
  }
  const part = amountField("amount", "Amount to award", { required: true });
  const reveal = (shown) => (part.hidden = part.querySelector("input").disabled = !shown);
  reveal(false);
  const options = [
    ["all", "Accept", "The beneficiary is awarded all that it claimed."],
    ["part", "Accept in part", "The rest goes back to the funder."],
    ["none", "Reject", "The beneficiary is awarded nothing."],
  ];
  return [
    say("The beneficiary claims ", worth(job.claim, job), "."),
    say(html("a", { href: `#/jobs/${job.id}` }, "Read the task and the result first")),
    choice("award", "Your decision", options, ({ target }) => reveal(target.value === "part")),
    part,
  ];
}

function award(typed) {
  return { amount: typed.award === "part" ? typed.amount : typed.award };
}

/** A button for each step that is open. A list leaves out the minor ones. */
export function stepButtons(job, { all } = {}) {
  const open = Object.entries(STEPS).filter(([step]) => job.steps.includes(step));
  return open
    .filter(([, { minor }]) => all || !minor)
    .map(([step, { label, minor, fields, body }]) => {
      const take = () =>
        begin({
          title: `${label}: ${jobName(job)}`,
          step,
          route: "step",
          fields: fields(job),
          body: (typed) => ({ allocation: job.id, step, ...body?.(typed) }),
          asset: () => job.asset,
          details: () => ({ facts: [["Beneficiary", address(job.beneficiary, { full: true })]] }),
        });
      const shown = button(label, take, all && !minor ? "button.primary" : "button");
      shown.ariaLabel = `${label}: ${jobName(job)}`;
      return shown;
    });
}
