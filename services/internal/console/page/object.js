// One object: where it stands in the graph, and a tab for each question about it.
import { about } from "./api.js";
import { h } from "./dom.js";
import { around, graph } from "./graph.js";
import { historyView, pastView } from "./history.js";
import { logsView } from "./logs.js";
import { awaited, count, healthOf, mark } from "./parts.js";
import { link, live, place, state } from "./state.js";
import { waterfall } from "./trace.js";
import { verdict } from "./why.js";

export function objectView(object) {
  const items = state.overview?.items ?? [];
  const item = items.find((item) => item.object === object);
  const near = around(items, [object]);
  const diagnosis = live(about("/why", object));
  const problems = diagnosis.value?.problems;
  const tabs = {
    why: [["Diagnosis", problems?.length > 0 && h("span.mark.failed", { title: count(problems.length, "problem") }, problems.length)], () => awaited(diagnosis, verdict)],
    trace: ["Trace", () => awaited(live(about("/trace", object), { revision: place().revision }), waterfall)],
    history: ["History", () => historyView(object)],
    past: ["Manifest", () => pastView(object)],
    logs: ["Logs", () => logsView(near.filter((other) => other.kind === "Pod"))],
  };
  const current = Object.hasOwn(tabs, place().view) ? place().view : "why";
  return [
    h(".title", h("h1", item && mark(healthOf(item, items, problems)), object), h("p", item?.summary)),
    near.length > 0 && h("", { key: "graph" }, graph(near, problems)),
    h("nav.tabs", { key: "tabs", "aria-label": object }, Object.entries(tabs).map(([view, [title]], i) =>
      h("a", { href: link({ object, view }), "aria-current": view === current && "page", "aria-keyshortcuts": i + 1 }, title, h("kbd", { "aria-hidden": "true" }, i + 1)))),
    h("", { key: current }, tabs[current][1]()),
  ];
}
