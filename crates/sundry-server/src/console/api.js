// The server's API, with this tab's token and namespace.

export const base = new URL("..", import.meta.url).href;

export const session = {
  get: () => JSON.parse(sessionStorage.getItem(base) ?? "{}"),
  set: (credentials) => sessionStorage.setItem(base, JSON.stringify(credentials)),
};

/** Keeps a number as it was written wherever a double would change it. */
const keepDigits = (_, value, context) =>
  typeof value === "number" && context && context.source !== String(value)
    ? JSON.rawJSON(context.source)
    : value;

const failure = ({ type, message }) => Object.assign(new Error(message), { type });

export async function request(method, path, { body, exact, credentials = session.get() } = {}) {
  const headers = {};
  if (credentials.token) headers.Authorization = `Bearer ${credentials.token}`;
  if (credentials.namespace) headers["Sundry-Namespace"] = credentials.namespace;
  const response = await fetch(base + path, { method, headers, body }).catch(() => {
    throw failure({ type: "unavailable", message: "the server cannot be reached" });
  });
  if (!response.headers.get("Content-Type")?.startsWith("application/json")) {
    throw failure({ type: "unavailable", message: `a proxy answered ${response.status}` });
  }
  const reply = JSON.parse(await response.text(), exact ? keepDigits : undefined);
  if (!response.ok) throw failure(reply);
  return reply;
}

/** Runs one operation. It goes in a batch, where a key such as `..` is safe. */
export async function op(name, fields = {}, options = {}) {
  const body = JSON.stringify([{ op: name, ...fields }]);
  const [outcome] = await request("POST", "v1/ops", { ...options, body });
  if (outcome.error) throw failure(outcome.error);
  return outcome.ok;
}
