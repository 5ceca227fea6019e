// Requests to the gateway, as the person who is signed in.

export class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export const signedIn = () => localStorage.getItem("session") !== null;
export const signOut = () => localStorage.removeItem("session");

export async function signIn(ticket) {
  const answer = await request("/session", { method: "POST", token: ticket });
  localStorage.setItem("session", (await answer.json()).session);
}

// request returns an answer unless it is a Status. A failed apply has a result to show, and so is an answer.
export async function request(path, { query = {}, token = localStorage.getItem("session"), accept = "application/json", ...init } = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  const answer = await fetch(`${path}?${search}`, { ...init, headers: { Accept: accept, Authorization: `Bearer ${token}` } }).catch((error) => {
    throw init.signal?.aborted ? error : new Refusal(0, "The gateway cannot be reached. Is the cluster up?");
  });
  if (answer.ok) return answer;
  const body = await answer.clone().json().catch(() => ({ kind: "Status" }));
  if (body.kind !== "Status") return answer;
  throw new Refusal(answer.status, body.message ?? `The gateway answered ${answer.status}.`);
}

export const json = async (path, options) => (await request(path, options)).json();

// lines yields the whole lines of an answer, as many at a time as have arrived.
export async function* lines(answer) {
  const reader = answer.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const whole = (rest + chunk.value).split("\n");
    rest = whole.pop();
    if (whole.length) yield whole;
  }
  if (rest) yield [rest];
}

// about returns a route's path for "kind/name".
export const about = (route, object) => [route, ...(object?.split("/") ?? []).map(encodeURIComponent)].join("/");
