// Browser wallets: found by EIP-6963, spoken to by EIP-1193, and by EIP-5792 where they know it.

import { refresh } from "./dom.js";
import { network, short } from "./words.js";

const REFUSED = 4001;
const UNAUTHORIZED = 4100;
const UNKNOWN_CHAIN = 4902;
const BATCH_DECLINED = [4200, 5700, 5710, 5740, 5750, 5760, -32601];
const ENQUIRY_TIMEOUT = 3000;
const PLAIN_WORDS = {
  [REFUSED]: "you declined in your wallet, so nothing was signed or sent",
  [UNAUTHORIZED]: "your wallet is locked, or no longer connected to this page",
  [-32002]: "your wallet already has a prompt open: answer that one first",
};

export class WalletError extends Error {
  constructor(message, code) {
    super(message);
    this.code = code;
  }

  /** Whether the wallet certainly did nothing. After any other error, it may have. */
  get harmless() {
    return this.code === REFUSED || this.code === UNAUTHORIZED || this.declinesBatch;
  }

  get declinesBatch() {
    return BATCH_DECLINED.includes(this.code);
  }
}

class Wallet {
  #provider;

  constructor({ info, provider }) {
    this.#provider = provider;
    this.id = info.rdns;
    this.name = info.name;
    this.icon = info.icon?.startsWith("data:image/") ? info.icon : null;
  }

  on(event, listener) {
    this.#provider.on?.(event, listener);
  }

  async connect() {
    const [account] = await this.#ask("eth_requestAccounts");
    if (!account) throw new WalletError("your wallet has no account to offer");
    return account.toLowerCase();
  }

  async chain() {
    return Number(await this.#ask("eth_chainId"));
  }

  sign(account, message) {
    const bytes = [...new TextEncoder().encode(message)];
    const digits = bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
    return this.#ask("personal_sign", `0x${digits}`, account);
  }

  async switchTo(chain) {
    if ((await this.chain()) === chain) return;
    try {
      await this.#ask("wallet_switchEthereumChain", { chainId: hex(chain) });
    } catch (error) {
      if (error.code === UNKNOWN_CHAIN) {
        throw new WalletError(`your wallet does not know ${network(chain)}: add it there first`);
      }
    }
    // Some wallets say yes and stay where they are.
    if ((await this.chain()) !== chain) {
      throw new WalletError(`your wallet is on another network: switch it to ${network(chain)}`);
    }
  }

  /** Make sure that the next prompt is for this account, on this chain. */
  async prepare(account, chain) {
    if ((await this.connect()) !== account) {
      throw new WalletError(`your wallet is on another account: switch it to ${short(account)}`);
    }
    await this.switchTo(chain);
  }

  /** Whether it can send several calls as one, with one prompt. */
  async batches(account, chain) {
    const able = await this.#enquire("wallet_getCapabilities", account, [hex(chain)]);
    const atomic = able?.[hex(chain)]?.atomic ?? able?.["0x0"]?.atomic;
    return ["supported", "ready"].includes(atomic?.status);
  }

  /** Send one call, or several as one. Returns a ticket for `failed`. */
  async send(from, chain, transactions) {
    const calls = transactions.map(({ to, data }) => ({ to, data }));
    const sender = { from, chainId: hex(chain) };
    if (calls.length === 1) {
      return { hash: await this.#ask("eth_sendTransaction", { ...sender, ...calls[0] }) };
    }
    const batch = { version: "2.0.0", ...sender, atomicRequired: true, calls };
    return { batch: (await this.#ask("wallet_sendCalls", batch)).id };
  }

  /**
   * Whether the wallet knows that what it sent has failed. It is never asked about success: a
   * Safe's hash is no transaction's, and a wallet that speeds one up gives it a new hash.
   */
  async failed({ hash, batch }) {
    if (batch) return (await this.#enquire("wallet_getCallsStatus", batch))?.status >= 400;
    return Number((await this.#enquire("eth_getTransactionReceipt", hash))?.status ?? 1) === 0;
  }

  /** A question that a wallet may reject, or never answer. */
  #enquire(method, ...params) {
    const silence = new Promise((resolve) => setTimeout(resolve, ENQUIRY_TIMEOUT));
    return Promise.race([this.#ask(method, ...params).catch(() => null), silence]);
  }

  async #ask(method, ...params) {
    try {
      return await this.#provider.request({ method, params });
    } catch (error) {
      const said = `your wallet said: ${String(error?.message ?? error).slice(0, 300)}`;
      throw new WalletError(PLAIN_WORDS[error?.code] ?? said, error?.code);
    }
  }
}

const hex = (number) => `0x${number.toString(16)}`;

/** By id, those that have announced themselves so far. */
export const wallets = new Map();

addEventListener("eip6963:announceProvider", ({ detail }) => {
  if (wallets.has(detail.info.rdns)) return;
  wallets.set(detail.info.rdns, new Wallet(detail));
  refresh();
});
dispatchEvent(new Event("eip6963:requestProvider"));
