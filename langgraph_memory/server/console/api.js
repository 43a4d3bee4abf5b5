// Calls to the server, and the token that they carry.

const STORED_AS = "langgraph-memory-token";

export const token = {
  get: () => localStorage.getItem(STORED_AS),
  set: (secret) => localStorage.setItem(STORED_AS, secret),
  forget: () => localStorage.removeItem(STORED_AS),
};

/** Query parameters, without those that are empty. */
export function parameters(values) {
  return new URLSearchParams(Object.entries(values).filter(([, value]) => value || value === 0));
}

async function send(method, path, query, body) {
  const headers = { Authorization: `Bearer ${token.get()}` };
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(`v1/${path}?${parameters(query)}`, { method, headers, body }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("token-refused"));
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server answered ${response.status}.`);
}

/** A client whose calls all name one session: `{ session }`, `{ space }` or, for none, `{}`. */
export function client(whose = {}) {
  async function call(method, path, query, body) {
    const response = await send(method, path, { ...whose, ...query }, body);
    return response.status === 204 ? null : response.json();
  }
  return {
    get: (path, query) => call("GET", path, query),
    delete: (path, query) => call("DELETE", path, query),
    post: (path, body) => call("POST", path, {}, body),
    put: (path, body) => call("PUT", path, {}, body),
    patch: (path, body) => call("PATCH", path, {}, body),
    async download(path, name) {
      const href = URL.createObjectURL(await (await send("GET", path, whose)).blob());
      Object.assign(document.createElement("a"), { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    },
  };
}
