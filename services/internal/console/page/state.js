// What the page knows: where the reader is, and the gateway's latest answers.
import { json, lines, request, signedIn, signOut } from "./api.js";

const refreshPace = 400;
// Not all that a view shows is in the overview: a ConfigMap's history, or the ports that a pod listens on.
const refreshPeriod = 4000;

export const state = { overview: null, trouble: null };

let renderer = null;
let due = false;
let sources = new Map();
let used = new Map();

export function renderWith(render) {
  renderer = render;
  redraw();
}

export function redraw() {
  if (due) return;
  due = true;
  requestAnimationFrame(() => {
    [due, used] = [false, new Map()];
    renderer();
    for (const [key, source] of sources) if (!used.has(key)) source.abort.abort();
    sources = used;
  });
}

// The place is kept after the # of the address, so that every view can be linked to.
export const place = () => ({ namespace: "default", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });
export const link = (to) => "#" + new URLSearchParams(Object.entries({ namespace: place().namespace, ...to }).filter(([, value]) => value)).toString().replaceAll("%2F", "/");

// use starts something once, and stops it when a drawing of the page no longer asks for it.
export function use(key, start) {
  let source = used.get(key) ?? sources.get(key);
  if (!source) {
    source = { abort: new AbortController() };
    start(source, source.abort.signal);
  }
  used.set(key, source);
  return source;
}

// live returns {value, error} of a route, and keeps them current.
export function live(path, query) {
  return use(JSON.stringify([path, query]), async (source, signal) => {
    while (!signal.aborted) {
      const outdated = new Promise((resolve) => (source.refresh = resolve));
      try {
        Object.assign(source, { value: await json(path, { query: { namespace: place().namespace, ...query }, signal }), error: null });
      } catch (error) {
        Object.assign(source, { error, value: null });
      }
      redraw();
      await Promise.all([pause(refreshPace), Promise.race([outdated, pause(refreshPeriod)])]);
    }
  });
}

export function refresh() {
  for (const source of sources.values()) source.refresh?.();
}

export function followOverview() {
  use("overview", async (_, signal) => {
    while (!signal.aborted && signedIn()) {
      try {
        for await (const batch of lines(await request("/overview", { query: { namespace: place().namespace, follow: "" }, signal }))) {
          Object.assign(state, { overview: JSON.parse(batch.at(-1)), trouble: null });
          refresh();
          redraw();
        }
        await pause(refreshPace);
      } catch (error) {
        if (signal.aborted) return;
        if (error.code === 401) signOut();
        state.trouble = error.code ? error.message : "The gateway cannot be reached. This is the last that was known.";
        redraw();
        await pause(1000);
      }
    }
  });
}

// stopAll ends every request. A browser allows a site six at once, for all of its tabs.
export function stopAll() {
  for (const source of sources.values()) source.abort.abort();
  sources = new Map();
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
