// The demo's wallets. They announce themselves as extensions do, and the demo's process signs.

const { chain, cast } = await (await fetch("/demo/wallets")).json();

function icon(role, index) {
  const picture = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 28 28">
    <circle cx="14" cy="14" r="14" fill="hsl(${215 + 67 * index} 45% 42%)"/>
    <text x="14" y="19" text-anchor="middle" font-family="sans-serif" font-size="14" fill="white"
    >${role[0].toUpperCase()}</text></svg>`;
  return `data:image/svg+xml,${encodeURIComponent(picture)}`;
}

function provider(role) {
  async function ask(action, body) {
    const response = await fetch(`/demo/wallets/${role}/${action}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.detail);
    return answer;
  }
  const methods = {
    eth_requestAccounts: () => [cast[role]],
    eth_chainId: () => chain,
    personal_sign: (message) => ask("sign", { message }),
    eth_sendTransaction: ({ to, data }) => ask("send", { to, data }),
  };
  return {
    async request({ method, params }) {
      if (method in methods) return methods[method](...params);
      throw Object.assign(new Error("a demo wallet cannot do that"), { code: 4200 });
    },
  };
}

Object.keys(cast).forEach((role, index) => {
  const info = {
    uuid: crypto.randomUUID(),
    name: `Demo ${role}`,
    icon: icon(role, index),
    rdns: `localhost.claimbook.demo.${role}`,
  };
  const detail = Object.freeze({ info, provider: provider(role) });
  const announce = () => dispatchEvent(new CustomEvent("eip6963:announceProvider", { detail }));
  addEventListener("eip6963:requestProvider", announce);
  announce();
});
