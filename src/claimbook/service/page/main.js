// Reads what the address bar asks for, shows it, and reads it again every few seconds.

import { Problem, about, doubts, get } from "./api.js";
import { announce, html, refresh, update } from "./dom.js";
import * as outbox from "./outbox.js";
import { back, button, empty, hex, title, trails } from "./parts.js";
import { currentWallet, followWallet, isFollowed, session, signOut } from "./session.js";
import { depositView } from "./views/deposits.js";
import { jobView } from "./views/jobs.js";
import { operations } from "./views/operations.js";
import { funderView, overview } from "./views/overview.js";
import { pendingEvents, unfinal } from "./views/unfinal.js";
import { welcome } from "./views/welcome.js";
import { date, network, sentence } from "./words.js";

const PAUSES = { idle: 4000, busy: 1000 };
const BUSY_SECONDS = 120;
const VIEWS = [
  [/^(?:#\/?)?$/, overview],
  [/^#\/deposits\/(0x[0-9a-f]{64})$/, depositView],
  [/^#\/jobs\/(0x[0-9a-f]{64})$/, jobView],
  [/^#\/funders\/(0x[0-9a-f]{40})$/, funderView],
  [/^#\/operations$/, operations],
];

const [places, account, alerts, main] = ["places", "account", "alerts", "view"].map((id) =>
  document.getElementById(id),
);
const shown = { place: null, time: null };
let round = 0;
let timer;

const currentPlace = () => `${session.address} ${location.hash}`;

const missing = () => [
  back("#/", "Overview"),
  html("div.heading", title("Nothing here")),
  empty("There is no such thing, or it is not this account's to see."),
];

async function view() {
  const [pattern, show] = VIEWS.find(([each]) => each.test(location.hash)) ?? [/^/, missing];
  try {
    return await show(pattern.exec(location.hash)[1]);
  } catch (error) {
    if (error.status === 403 || error.status === 404) return missing();
    throw error;
  }
}

async function read() {
  if (!about.escrows) Object.assign(about, await get("/about"));
  if (!session.address) return { content: welcome(), events: [] };
  followWallet();
  await outbox.settle();
  const [content, events, reasons] = await Promise.all([view(), pendingEvents(), doubts()]);
  return { content, events, reasons };
}

async function cycle() {
  clearTimeout(timer);
  const [mine, place] = [++round, currentPlace()];
  if (place !== shown.place) trails.clear();
  const { trouble, ...fresh } = await read().catch((error) => ({ trouble: error }));
  if (mine !== round) return; // a later one has begun
  const recent = outbox.entries().some(({ time }) => Date.now() / 1000 - time < BUSY_SECONDS);
  if (!document.hidden) timer = setTimeout(cycle, PAUSES[recent ? "busy" : "idle"]);

  if (!trouble) draw(place, fresh);
  else if (place !== shown.place) draw(place, { content: null, events: [] });
  drawFrame(trouble ? outage(trouble) : behind(fresh.reasons));
  if (trouble && !(trouble instanceof Problem)) throw trouble;
}

function draw(place, { content, events }) {
  const moved = shown.place !== null && place !== shown.place;
  const page = html("div.page", { "data-key": place }, content);
  const focused = document.activeElement;
  update(main, page, session.address && unfinal(events));
  Object.assign(shown, { place, time: content && Date.now() / 1000 });
  const heading = main.querySelector("h1");
  document.title = session.address && heading ? `${heading.textContent} · Claimbook` : "Claimbook";
  if (moved) scrollTo(0, 0);
  if (moved || !focused.isConnected) heading?.focus({ preventScroll: true });
}

function drawFrame(warning) {
  const { address, operator, chain } = session;
  const link = (href, words) =>
    html("a", { href, "aria-current": (location.hash || "#/") === href && "page" }, words);
  const leave = () => {
    signOut();
    location.hash = "#/";
  };
  update(places, operator && [link("#/", "Overview"), link("#/operations", "Operations")]);
  update(account, address && [hex(address), button("Sign out", leave, "button.quiet")]);
  const astray = address && chain !== null && about.escrows && !isFollowed(chain);
  update(alerts, warning, astray && wrongNetwork(chain));
}

function outage({ message }) {
  const stale = session.address && shown.time && ` What you see is as of ${date(shown.time)}.`;
  return html("p.notice.bad", sentence(message), stale, " This page keeps trying.");
}

const behind = (reasons) =>
  reasons?.length > 0 &&
  html("p.notice.warn", `Do not rely on these figures for now: ${reasons.join(", and ")}.`);

function wrongNetwork(chain) {
  const wanted = about.escrows[0].chain;
  const change = async () => {
    try {
      await currentWallet().switchTo(wanted);
      session.chain = wanted;
      refresh();
    } catch (error) {
      announce(sentence(error.message));
    }
  };
  return html(
    "div.notice.warn",
    html("span", `Your wallet is on ${network(chain)}, and the escrow is on ${network(wanted)}.`),
    button("Switch network", change),
  );
}

for (const event of ["claimbook:refresh", "hashchange", "storage"]) addEventListener(event, cycle);
document.addEventListener("visibilitychange", cycle);
cycle();
