// Who is signed in, and with which wallet. It lasts as long as the tab does.

import { about, credential, request } from "./api.js";
import { refresh } from "./dom.js";
import { WalletError, wallets } from "./wallets.js";

const KEY = "claimbook.session";
const followed = new WeakSet();

export const session = {
  /** Null unless someone is signed in. */
  address: null,
  operator: false,
  walletId: null,
  /** The chain that the wallet is on, once it has said. */
  chain: null,
  /** Why the last session ended, or signing in failed. */
  notice: null,
};

/** The session's wallet. After a reload it may not have announced itself. */
export function currentWallet() {
  const wallet = wallets.get(session.walletId);
  if (!wallet) throw new WalletError("the wallet that you signed in with is not in this browser");
  return wallet;
}

export async function signIn(wallet) {
  const address = await wallet.connect();
  const chain = await wallet.chain();
  const challenge = { address, chain: isFollowed(chain) ? chain : null };
  const { message } = await request("POST", "/challenges", challenge);
  const signature = await wallet.sign(address, message);
  const { token, name, kind } = await request("POST", "/session", { message, signature });
  const kept = { token, address: name, operator: kind === "operator", walletId: wallet.id };
  sessionStorage.setItem(KEY, JSON.stringify(kept));
  resume(kept);
  session.chain = chain;
  refresh();
}

export function signOut(notice = null) {
  request("DELETE", "/session").catch(() => {}); // this tab forgets the token either way
  forget(notice);
}

export const isFollowed = (chain) => about.escrows.some((escrow) => escrow.chain === chain);

/** Start to listen to the session's wallet, if it is here and that has not been done. */
export function followWallet() {
  const wallet = wallets.get(session.walletId);
  if (!wallet || followed.has(wallet)) return;
  followed.add(wallet);
  const inUse = () => session.address && session.walletId === wallet.id;
  const onChain = (chain) => {
    if (inUse()) session.chain = Number(chain);
    refresh();
  };
  wallet.chain().then(onChain, () => {});
  wallet.on("chainChanged", onChain);
  // No account at all is only a wallet that has locked itself.
  wallet.on("accountsChanged", ([account]) => {
    if (!inUse() || !account || account.toLowerCase() === session.address) return;
    document.querySelector("dialog")?.close();
    signOut("your wallet changed its account, so you were signed out");
  });
}

function resume({ token, ...who }) {
  credential.token = token;
  Object.assign(session, who, { notice: null });
}

function forget(notice) {
  sessionStorage.removeItem(KEY);
  credential.token = null;
  Object.assign(session, { address: null, operator: false, notice });
  refresh();
}

credential.onRefused = () => forget("your session has ended: sign in again to go on");
if (sessionStorage.getItem(KEY)) resume(JSON.parse(sessionStorage.getItem(KEY)));
