// A namespace at a glance: what is wrong, the graph, and the workloads.
import { h } from "./dom.js";
import { graph, isWorkload } from "./graph.js";
import { age, awaited, count, empty, healthOf, mark, nameOf, section } from "./parts.js";
import { link, live, place, state } from "./state.js";
import { problemCards } from "./why.js";

export function overviewView() {
  const diagnosis = live("/why");
  const problems = diagnosis.value?.problems ?? [];
  return awaited({ value: state.overview }, ({ items, forbidden, truncated }) => {
    const workloads = items.filter(isWorkload);
    const pods = items.filter((item) => item.kind === "Pod");
    return [
      h(".title", h("h1", place().namespace), h("p", [count(workloads.length, "workload"), count(pods.length, "pod"), diagnosis.value && count(problems.length, "problem")].filter(Boolean).join(" · "))),
      forbidden && h(".notice", `Left out, because you may not list them: ${forbidden.join(", ")}.`),
      truncated && h(".notice", `There are more than can be shown of these: ${truncated.join(", ")}.`),
      diagnosis.error && !state.trouble && h(".notice", `No diagnosis: ${diagnosis.error.message}`),
      problems.length > 0 && section("Problems", problemCards(problems)),
      items.length > 0 && section("From request to pod", graph(items, problems)),
      workloads.length > 0
        ? section("Workloads", table(workloads, items, problems))
        : !forbidden && empty("Nothing runs here yet", h("a", { href: link({ view: "apply" }) }, "Apply a manifest"), " and watch it come up."),
    ];
  });
}

function table(workloads, items, problems) {
  const row = (item) => {
    const restarts = items.filter((pod) => pod === item || pod.owner === item.object).reduce((sum, pod) => sum + (pod.restarts ?? 0), 0);
    return h("tr", { key: item.object },
      h("th", { scope: "row" }, mark(healthOf(item, items, problems)), h("a", { href: link({ object: item.object }) }, nameOf(item.object))),
      h("td", item.kind), h("td", item.summary), h("td.code", item.images?.join(", ")), h("td.number", restarts), h("td.number", age(item.created)));
  };
  return h(".card.scrolls", h("table.workloads",
    h("thead", h("tr", ["Name", "Kind", "Status", "Image"].map((name) => h("th", name)), ["Restarts", "Age"].map((name) => h("th.number", name)))),
    h("tbody", workloads.map(row))));
}
