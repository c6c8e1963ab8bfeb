// What awaits the signed-in address, and the deposits that it can see.

import { html } from "../dom.js";
import { deposit } from "../funding.js";
import { back, button, hex, paged, section, title } from "../parts.js";
import { session } from "../session.js";
import { short } from "../words.js";
import { depositCard } from "./deposits.js";
import { jobLine, jobRow } from "./jobs.js";
import { readers } from "./readers.js";

const FIRST = "No deposits yet. Deposit once, lock a part for each job, and take back the rest.";

export async function overview() {
  const lists = ["/work", "/deposits", "/allocations", "/funders"];
  const [work, deposits, jobs, funders] = await Promise.all(lists.map((path) => paged(path)));
  const funds = deposits.items.some(({ funder }) => funder === session.address);
  const shared = ({ funder }) =>
    html("li", html("a", { href: `#/funders/${funder}` }, hex(funder, { full: true })));
  return [
    html("div.heading", title("Overview"), button("New deposit", deposit, "button.primary")),
    section("Awaiting you", work.show(jobRow, "Nothing awaits you.")),
    section("Deposits", deposits.show(depositCard, FIRST, "ul.cards")),
    !jobs.blank && section("Your jobs", jobs.show(jobLine)),
    funds && readers(await paged("/readers")),
    !funders.blank && section("Funders who let you read", funders.show(shared)),
  ];
}

export async function funderView(funder) {
  const deposits = await paged("/deposits", { funder });
  return [
    back("#/", "Overview"),
    html("div.heading", title(`Funder ${short(funder)}`)),
    section("Deposits", deposits.show(depositCard, "None that you can see.", "ul.cards")),
  ];
}
