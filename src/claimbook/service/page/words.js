// Amounts, times and names as people read them. An amount is never a Number.

const SPANS = [["day", 86400], ["hour", 3600], ["minute", 60]];
const NETWORKS = {
  1: "Ethereum",
  10: "OP Mainnet",
  137: "Polygon",
  8453: "Base",
  42161: "Arbitrum One",
  84532: "Base Sepolia",
  11155111: "Sepolia",
};
const relative = new Intl.RelativeTimeFormat("en");
const absolute = new Intl.DateTimeFormat("en-GB", {
  day: "numeric",
  month: "short",
  year: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  timeZoneName: "short",
});

/** Minor units, exactly: `1,200`, `12.50`, `0.000001`. */
export function figure(units, { decimals }) {
  const places = decimals ?? 0;
  const scale = 10n ** BigInt(places);
  const whole = (BigInt(units) / scale).toLocaleString("en-US");
  const part = `${BigInt(units) % scale}`.padStart(places, "0").replace(/0+$/, "");
  return part ? `${whole}.${part.padEnd(Math.min(places, 2), "0")}` : whole;
}

/** What a figure counts. */
export function unit({ symbol, decimals }) {
  if (decimals === null) return symbol ? `minor units of ${symbol}` : "minor units";
  return symbol ?? "tokens";
}

/** `in 3 days` or `5 minutes ago`. It rounds down, so nobody counts on time that is not there. */
export function fromNow(time) {
  const seconds = time - Date.now() / 1000;
  for (const [name, length] of SPANS) {
    const count = Math.trunc(seconds / length);
    if (Math.abs(count) >= (name === "minute" ? 1 : 2)) return relative.format(count, name);
  }
  return seconds > 0 ? "in under a minute" : "just now";
}

/** The same for what has happened, by a clock that may be ahead of this one. */
export const ago = (time) => fromNow(Math.min(time, Date.now() / 1000));

export function duration(seconds) {
  const [name, length] = SPANS.find(([, each]) => seconds % each === 0) ?? ["second", 1];
  return count(seconds / length, name);
}

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
export const date = (time) => absolute.format(time * 1000);
export const network = (chain) => NETWORKS[chain] ?? `chain ${chain}`;
export const short = (hex) => `${hex.slice(0, 8)}…${hex.slice(-6)}`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const sentence = (text) => capital(text).replace(/\.?$/, ".");

/** The chain has only the hash of a deposit's name, so the browser that typed it keeps it. */
export const nameDeposit = (id, name) => localStorage.setItem(`claimbook.name.${id}`, name);

/** An id starts with the funder's address, so only its end tells it apart. */
export const depositName = (id) =>
  localStorage.getItem(`claimbook.name.${id}`) ?? `Deposit ${id.slice(-6)}`;

export const jobName = (job) => job.reference ?? `Job ${job.id.slice(-6)}`;
