// An allocation, as a row of a list and on a page of its own.

import { find, get } from "../api.js";
import { html } from "../dom.js";
import { SILENCE } from "../funding.js";
import { address, amount, back, badge, facts, hex, jobFile } from "../parts.js";
import { section, title, token, told, when } from "../parts.js";
import { stepButtons } from "../steps.js";
import { capital, depositName, fromNow, jobName } from "../words.js";

const AWAITED = {
  locked: "Claim due",
  claimed: "Verdict due",
  decided: "Disputes close",
  disputed: "Ruling due",
};

const isOwed = (job) => Object.keys(job.owed).length > 0;

function badges(job) {
  const trouble = job.steps.includes("expire") ? "Overdue" : isOwed(job) && "Transfer failed";
  return [
    badge(capital(job.state), job.state === "settled" ? "plain" : "open"),
    trouble && badge(trouble, "warn"),
    !job.events.at(-1).final && badge("Not final", "tentative"),
  ];
}

function outlook(job) {
  if (job.deadline === null) return told(job.events.at(-1).text);
  const waiting = job.state in AWAITED && !job.steps.includes("expire");
  const lead = waiting && html("strong", `${AWAITED[job.state]} ${fromNow(job.deadline)}. `);
  return [lead, told(job.outlook)];
}

/** A job with what comes next, and the steps that are open. */
export const jobRow = (job) =>
  row(job, html("p.outlook", outlook(job)), html("div.actions", stepButtons(job)));

/** A job in a list of them all, where only a settled one has more to say. */
export const jobLine = (job) => row(job, job.deadline === null && html("p.outlook", outlook(job)));

function row(job, ...more) {
  return html(
    "li.job",
    { "data-key": job.id },
    html("div.name", html("a", { href: `#/jobs/${job.id}` }, jobName(job)), badges(job)),
    html("div.sum", amount(job.amount, job.asset), token(job.asset)),
    more,
  );
}

/** Notes never change, so one that was found is not asked for again while its job is on view. */
let notes = {};

async function notesOf({ id, reference, result }) {
  if (notes.id !== id) notes = { id };
  const own = notes;
  if (reference) own.agreement ??= await find(`/allocations/${id}/agreement`);
  if (result && own.result?.hash !== result) own.result = await find(`/allocations/${id}/result`);
  return own;
}

export async function jobView(id) {
  const job = await get(`/allocations/${id}`);
  const { agreement, result } = await notesOf(job);
  const sum = (units) => units !== null && amount(units, job.asset);
  const party = (who, fee = "0") =>
    who && [address(who, { full: true }), fee !== "0" && html("span.hint", "Fee: ", sum(fee))];
  const prose = (text) => text && html("span.prose", text);
  const step = (event) =>
    html(
      "li",
      html("p", told(event.text), " ", !event.final && badge("Not final", "tentative")),
      html("p.hint", "By ", address(event.by), ", ", when(event.time)),
      html("p.hint", "Transaction ", hex(event.transaction, { full: true })),
    );
  const work = facts([
    ["Amount", [sum(job.amount), " ", token(job.asset, { full: true })]],
    ["Claimed", sum(job.claim)],
    ["Awarded", sum(job.award)],
    ["Task", prose(agreement?.task)],
    ["Criteria", prose(agreement?.criteria)],
    ["Result", job.result && prose(result?.reference)],
    ["Result's hash", job.result && hex(job.result, { full: true })],
  ]);
  const terms = facts([
    ["Funder", party(job.funder)],
    ["Beneficiary", party(job.beneficiary)],
    ["Verifier", party(job.verifier, job.verifier_fee)],
    ["Arbiter", party(job.arbiter, job.dispute_fee) || "None: no disputes"],
    ["If never judged", SILENCE[job.silence]],
    ["Id", hex(job.id, { full: true })],
  ]);
  return [
    job.roles.includes("funder")
      ? back(`#/deposits/${job.deposit}`, depositName(job.deposit))
      : back("#/", "Overview"),
    html(
      "div.heading",
      html("div.name", title(jobName(job)), badges(job)),
      html("div.actions", stepButtons(job, { all: true })),
    ),
    html("div.card", html("p.outlook", outlook(job)), work),
    section("Terms", html("div.card", terms), agreement && jobFile(agreement)),
    section("Steps", html("ol.rows", job.events.map(step))),
  ];
}
