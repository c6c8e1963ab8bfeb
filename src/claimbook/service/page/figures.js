// A deposit as a bar, and its history as a chart. Shares are for drawing, and are never shown.

import { html, svg } from "./dom.js";
import { told } from "./parts.js";
import { capital, date, figure, sentence } from "./words.js";

const TERMS = ["paid", "refunded", "locked", "free"];
const WHOLE = 1000;
const THINNEST = 6;

/** Each term that is not zero, with where it starts and how far it goes, out of `WHOLE`. */
function spans(totals) {
  const terms = TERMS.filter((term) => BigInt(totals[term]) > 0n);
  const room = BigInt(WHOLE - THINNEST * terms.length);
  let [sum, end] = [0n, 0];
  return terms.map((term, index) => {
    const start = end;
    sum += BigInt(totals[term]);
    end = Number((sum * room) / BigInt(totals.deposited)) + THINNEST * (index + 1);
    return { term, start, size: end - start };
  });
}

const canvas = (tag, width, more, shapes) =>
  svg(tag, { viewBox: `0 0 ${width} ${WHOLE}`, preserveAspectRatio: "none", ...more }, shapes);

function bar(totals, asset) {
  const piece = ({ term, start, size }) =>
    svg(`rect.${term}`, { x: start, width: size, height: WHOLE });
  const entry = (term) =>
    html(`div.${term}`, html("dt", capital(term)), html("dd", figure(totals[term], asset)));
  return [
    canvas("svg.bar", WHOLE, { "aria-hidden": "true" }, spans(totals).map(piece)),
    html("dl.terms", TERMS.map(entry)),
  ];
}

/** What the book holds, and apart from it what is on chain but not final. */
export function standing({ booked, expected, asset }) {
  const moves = expected && TERMS.some((term) => expected[term] !== booked?.[term]);
  const group = (name) => ({ role: "group", "aria-label": name, "data-key": name });
  return [
    booked && html("div", group("In the book"), bar(booked, asset)),
    moves &&
      html(
        "div.expected",
        group("Once final"),
        html("p", booked ? "Expected, once recent steps are final" : "On chain, not in the book yet"),
        bar(expected, asset),
      ),
  ];
}

/** One column for each event, oldest first: they come in bursts, which a time axis would hide. */
export function chart(moments, asset) {
  const ordered = moments.toReversed();
  const column = ({ event, totals }, index) =>
    svg(
      "g",
      svg("title", `${date(event.time)}\n${sentence(event.text)}`),
      spans(totals).map(({ term, start, size: height }) =>
        svg(`rect.${term}`, { x: index + 0.06, width: 0.88, y: WHOLE - start - height, height }),
      ),
    );
  const label = "Paid, refunded, locked and free after each event. The figures follow.";
  const [first, last] = [ordered[0], ordered.at(-1)];
  return html(
    "figure.chart",
    html("div.scale", html("span", figure(last.totals.deposited, asset)), html("span", "0")),
    canvas("svg", ordered.length, { role: "img", "aria-label": label }, ordered.map(column)),
    html("figcaption", html("span", date(first.event.time)), html("span", date(last.event.time))),
  );
}

/** The same as a table, newest first. */
export function table(moments, asset) {
  const row = ({ event, totals }) =>
    html(
      "tr",
      html("th", { scope: "row" }, told(event.text), html("span.hint", date(event.time))),
      TERMS.map((term) => html("td", figure(totals[term], asset))),
    );
  const heads = ["event", ...TERMS].map((name) => html("th", { scope: "col" }, capital(name)));
  const whole = html("table", html("thead", html("tr", heads)), html("tbody", moments.map(row)));
  return html("div.scrolls", { tabindex: 0, role: "group", "aria-label": "Events" }, whole);
}
