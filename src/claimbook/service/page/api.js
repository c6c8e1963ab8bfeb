// The service's routes, under /api.

const TIMEOUT = 20_000;

/** A request that failed. Its status is 0 if no answer came. */
export class Problem extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** The session's token, and what to do when the service no longer takes it. */
export const credential = { token: null, onRefused() {} };

export const get = (path, query = {}) => {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return request("GET", given.length ? `${path}?${new URLSearchParams(given)}` : path);
};

/** The same, or null if there is no such thing. */
export const find = (path, query) =>
  get(path, query).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

export async function request(method, path, body) {
  const { token } = credential;
  let response, answer;
  try {
    response = await fetch(`/api${path}`, {
      method,
      headers: {
        ...(token && { Authorization: `Bearer ${token}` }),
        ...(body && { "Content-Type": "application/json" }),
      },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT),
    });
    answer = await response.json();
  } catch {
    throw new Problem(0, "the service cannot be reached");
  }
  if (response.status === 401 && token && token === credential.token) {
    credential.onRefused();
    throw new Problem(401, "your session has ended: try again, and your wallet will sign you in");
  }
  if (!response.ok) throw new Problem(response.status, answer.detail ?? "the service failed");
  return answer;
}

/** Why the service's answers may be out of date, if they may. */
export const doubts = () =>
  fetch("/ready", { signal: AbortSignal.timeout(TIMEOUT) })
    .then((response) => response.json())
    .then(({ reasons }) => reasons ?? [])
    .catch(() => []); // the other requests fail too, and say so

/** What the service follows. `main.js` fills it in before anything is shown. */
export const about = {};
