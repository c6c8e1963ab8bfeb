// An EIP-6963 wallet whose answers come from the test.
{
  const listeners = new EventTarget();
  const provider = {
    on: (name, listener) => listeners.addEventListener(name, ({ detail }) => listener(detail)),
    async request({ method, params }) {
      const { code, result } = await askWallet(method, params);
      if (code) throw { code, message: "the request timed out" };
      return result;
    },
  };
  const info = { uuid: "1", name: "Test wallet", icon: "", rdns: "example.wallet" };
  addEventListener("eip6963:requestProvider", () =>
    dispatchEvent(new CustomEvent("eip6963:announceProvider", { detail: { info, provider } })),
  );
  window.emitFromWallet = (name, detail) => listeners.dispatchEvent(new CustomEvent(name, { detail }));
}
