// The posting rules of bridge/syncing/postings.py. In JavaScript, so that Envio checks no types at start.
//
// Envio runs each handler twice: first for a whole batch at once, to gather its reads into a few
// queries, then in order. A read that the first run did not make costs a query of its own.
import { indexer } from "envio";

const BOUNDARY = "boundary";
const FUNDER = 3;

const unlessZero = (hex) => (/^0x0+$/.test(hex) ? undefined : hex);
const timeOf = (event) => parseInt(event.params.stamp.occasion.slice(2, 26), 16);
const load = (context, fund, names) =>
  Promise.all(names.map((name) => context.Account.get(`${fund} ${name}`)));

function on(kind, handler) {
  const options = { contract: "Escrow", event: kind, fields: { transaction: ["hash"] } };
  indexer.onEvent(options, ({ event, context }) => handler(event, context, event.params));
}

// Writes an event's record, its movements, and the balances that they change.
async function post(event, context, fund, movements = []) {
  if (context.isPreload) {
    return load(context, fund, movements.flatMap(([source, target]) => [source, target]));
  }
  const { id: subject, stamp } = event.params;
  const sequence = parseInt(stamp.link.slice(46, 58), 16);
  context.Record.set({
    id: `${sequence}`,
    kind: event.eventName,
    time: timeOf(event),
    actor: `0x${stamp.occasion.slice(26)}`,
    fund,
    subject,
    block: event.block.number,
    transaction: event.transaction.hash,
    logIndex: event.logIndex,
  });
  for (const [leg, [source, target, amount]] of movements.entries()) {
    context.Movement.set({ id: `${sequence} ${leg}`, fund, source, target, amount });
    // The boundary's balance is what has come in through it.
    await add(context, `${fund} ${source}`, source === BOUNDARY ? amount : -amount);
    await add(context, `${fund} ${target}`, amount);
  }
}

async function add(context, id, amount) {
  const account = await context.Account.get(id);
  context.Account.set({ id, balance: (account?.balance ?? 0n) + amount });
}

function account(allocation, role, owed) {
  if (role === FUNDER) return owed ? "refundable" : "refunded";
  const payee = [allocation.beneficiary, allocation.verifier, allocation.arbiter][role];
  return `${owed ? "payable" : "paid"}:${payee}`;
}

// `step` gives what an event changes in its allocation, and the movements that it makes.
function onAllocation(kind, step) {
  on(kind, async (event, context, params) => {
    const allocation = await context.Allocation.get(params.id);
    if (!allocation) return; // the first run, for a job that was locked in this same batch
    const { movements, ...changes } = step(allocation, timeOf(event), params);
    if (!context.isPreload) context.Allocation.set({ ...allocation, ...changes });
    await post(event, context, allocation.fund, movements);
  });
}

on("Deposited", (event, context, { id, token, amount }) => {
  context.Deposit.set({ id, token, manager: undefined });
  return post(event, context, id, [[BOUNDARY, "free", amount]]);
});

on("Appointed", async (event, context, { id, manager }) => {
  const deposit = await context.Deposit.get(id);
  context.Deposit.set({ ...deposit, manager: unlessZero(manager) });
  await post(event, context, id);
});

on("Withdrawn", (event, context, { id, amount }) =>
  post(event, context, id, [["free", "refunded", amount]]),
);

on("Locked", (event, context, { id, terms, job }) => {
  const fund = terms.deposit;
  const allocation = {
    id,
    fund,
    parent: unlessZero(terms.parent),
    beneficiary: job.beneficiary,
    verifier: terms.verifier,
    arbiter: unlessZero(terms.arbiter),
    verdictWindow: Number(terms.verdictWindow),
    disputeWindow: Number(terms.disputeWindow),
    rulingWindow: Number(terms.rulingWindow),
    state: "locked",
    due: Number(job.claimBy),
    unpaid: 0,
  };
  if (context.isPreload) {
    // A settlement in this same batch cannot yet know its payees, so they are read for it here.
    const roles = allocation.arbiter ? [0, 1, 2, FUNDER] : [0, 1, FUNDER];
    const payees = roles.map((role) => account(allocation, role, false));
    return load(context, fund, ["free", "locked", ...payees]);
  }
  context.Allocation.set(allocation);
  const ceiling = job.amount + terms.verifierFee + terms.disputeFee;
  return post(event, context, fund, [["free", "locked", ceiling]]);
});

onAllocation("Claimed", (job, time) => ({ state: "claimed", due: time + job.verdictWindow }));
onAllocation("Decided", (job, time) => ({ state: "decided", due: time + job.disputeWindow }));
onAllocation("Disputed", (job, time) => ({ state: "disputed", due: time + job.rulingWindow }));

onAllocation("Settled", (job, time, params) => {
  const unpaid = Number(params.unpaid);
  const shares = [params.toBeneficiary, params.toVerifier, params.toArbiter, params.toFunder];
  const movements = shares.flatMap((share, role) =>
    share ? [["locked", account(job, role, (unpaid >> role) & 1), share]] : [],
  );
  return { state: "settled", due: unpaid ? time : undefined, unpaid, movements };
});

onAllocation("Collected", (job, _, params) => {
  const role = Number(params.role);
  const unpaid = job.unpaid & ~(1 << role);
  const movements = [[account(job, role, true), account(job, role, false), params.amount]];
  return { due: unpaid ? job.due : undefined, unpaid, movements };
});
