// Small pieces that several views share.
import { h } from "./dom.js";
import { link } from "./state.js";

const marks = { healthy: "✓", pending: "", failed: "!", idle: "–" };

export const mark = (health) => h(`span.mark.${health}`, { role: "img", "aria-label": health }, marks[health]);
export const nameOf = (object) => object.slice(object.indexOf("/") + 1);
export const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
export const objectLink = (object, to = {}) => h("a.object", { href: link({ object, ...to }) }, object);
export const empty = (title, ...text) => h(".empty", h("strong", title), h("p", text));
export const failure = (error) => h(".notice.failed", { role: "alert" }, error.message);
export const section = (title, ...content) => h("section", { key: title }, h("h2", title), content);

// awaited shows a live answer, or why there is none.
export function awaited({ value, error }, view) {
  if (error) return failure(error);
  return value ? view(value) : h(".empty.loading", { role: "status" }, "Loading…");
}

export function age(time) {
  const seconds = Math.max(0, (Date.now() - new Date(time)) / 1000);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "m"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return h("time", { datetime: time, title: new Date(time).toLocaleString() }, Math.floor(seconds / size) + unit);
}

export function duration(milliseconds) {
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  return milliseconds < 120_000 ? `${(milliseconds / 1000).toFixed(2)} s` : `${Math.round(milliseconds / 60_000)} min`;
}

// healthOf lets the diagnosis overrule an object's own status.
export function healthOf(item, items, problems = []) {
  const concerned = new Set(problems.flatMap((problem) => [problem.object, ...(problem.affected ?? [])]));
  const troubled = concerned.has(item.object) || items.some((pod) => pod.owner === item.object && concerned.has(pod.object));
  return troubled ? "failed" : item.health;
}
