// Read-through caching over HTTP: of many callers who miss at once, one loads.
//
//   sundry serve &
//   node examples/claim.mjs http://localhost:7700

async function auto(server, key, ttl, load) {
  const url = `${server}/v1/cache/${encodeURIComponent(key)}`;
  let reply;
  do {
    reply = await fetch(`${url}/claim?wait=1m&ttl=30s`, { method: "POST" });
  } while (reply.status === 409); // Somebody else is still loading.
  if (!reply.ok) throw new Error((await reply.json()).message);
  if (reply.status === 200) return reply.text();

  const { claim } = await reply.json();
  try {
    const value = await load();
    const stored = await fetch(`${url}?claim=${claim}&ttl=${ttl}`, { method: "PUT", body: value });
    // 412 means that the key has changed meanwhile. The value is still this caller's answer.
    if (!stored.ok && stored.status !== 412) throw new Error((await stored.json()).message);
    return value;
  } catch (error) {
    await fetch(`${url}?claim=${claim}`, { method: "DELETE" });
    throw error;
  }
}

const server = process.argv[2] ?? "http://localhost:7700";
let loads = 0;

async function fetchRates() {
  const attempt = ++loads;
  await new Promise((resolve) => setTimeout(resolve, 100));
  if (attempt === 1) throw new Error("the source is down");
  return JSON.stringify({ EUR: 1.08 });
}

const callers = Array.from({ length: 20 }, () => auto(server, "rates/today", "1m", fetchRates));
const served = (await Promise.allSettled(callers)).filter(({ status }) => status === "fulfilled");
console.log(`${served.length} of 20 callers got ${served[0]?.value} from ${loads} loads`);
