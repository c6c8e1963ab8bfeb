// Before signing in.

import { about } from "../api.js";
import { html, refresh } from "../dom.js";
import { hex, title } from "../parts.js";
import { session, signIn } from "../session.js";
import { wallets } from "../wallets.js";
import { network, sentence } from "../words.js";

const NONE =
  "This browser has no wallet. Install a wallet extension, or open this page in your wallet's app.";

let asked = null;

async function choose(wallet) {
  if (asked === wallet) return;
  [asked, session.notice] = [wallet, null];
  refresh();
  try {
    await signIn(wallet);
  } catch (error) {
    session.notice = error.message;
  }
  asked = null;
  refresh();
}

export function welcome() {
  const offer = (wallet) =>
    html(
      "button.wallet",
      { type: "button", onclick: () => choose(wallet) },
      wallet.icon && html("img", { src: wallet.icon, alt: "", width: 28, height: 28 }),
      wallet.name,
    );
  const place = ({ chain, address }) =>
    html("p.hint", `Escrow on ${network(chain)}`, html("br"), hex(address, { full: true }));
  return html(
    "div.welcome",
    title("Pay agents for work, and account for all of it"),
    html("p.lead", "Money waits in an escrow with no owner. Only your wallet can put it there."),
    html(
      "div.card",
      html("h2", "Sign in with a wallet"),
      html("p.hint", "You sign a message. It moves no money, and costs nothing."),
      wallets.size ? html("div.wallets", [...wallets.values()].map(offer)) : html("p", NONE),
      html("p.progress", { role: "status" }, asked && `Waiting for ${asked.name}…`),
      html("p.error", { role: "alert" }, session.notice && sentence(session.notice)),
    ),
    about.escrows.map(place),
  );
}
