// The graph has a row for each workload: the Ingresses and Services in front of it, then its pods by node.
import { h, show } from "./dom.js";
import { healthOf, mark, nameOf } from "./parts.js";
import { link, place } from "./state.js";

const podsPerCell = 8;
const worstFirst = ["failed", "pending", "healthy", "idle"];

export const isWorkload = (item) => item.kind !== "Ingress" && item.kind !== "Service" && !item.owner;

// around returns the items that lead to some objects, and those that they lead to.
export function around(items, objects) {
  const below = (item) => [...(item.targets ?? []), ...items.filter((pod) => pod.owner === item.object).map((pod) => pod.object)];
  const above = (item) => [item.owner, ...items.filter((front) => front.targets?.includes(item.object)).map((front) => front.object)];
  const reached = [below, above].flatMap((next) => {
    const found = new Set(objects);
    for (const object of found) for (const item of items) if (item.object === object) next(item).forEach((other) => found.add(other));
    return [...found];
  });
  return items.filter((item) => reached.includes(item.object));
}

export function graph(items, problems) {
  const rows = rowsOf(items);
  const pods = items.filter((item) => item.kind === "Pod");
  const nodes = [...new Set(pods.map((pod) => pod.node ?? ""))].sort((a, b) => !a - !b || a.localeCompare(b, "en", { numeric: true }));
  const fronts = ["Ingress", "Service"].filter((kind) => items.some((item) => item.kind === kind));
  const columns = [...fronts, "Workload"];
  const at = (row, column) => ({ style: { gridRow: row, gridColumn: column + 1 } });

  const box = (item) => h(`a.box.${healthOf(item, items, problems)}`,
    { key: item.object, href: link({ object: item.object }), title: item.object, "data-object": item.object, "data-targets": item.targets?.join(" "), "aria-current": item.object === place().object && "page" },
    mark(healthOf(item, items, problems)), h("strong", nameOf(item.object)), h("small", isWorkload(item) && `${item.kind} · `, item.summary));

  const chips = (workload, node) => {
    const own = pods.filter((pod) => (pod.owner ?? pod.object) === workload?.object && (pod.node ?? "") === node).map((pod) => ({ ...pod, health: healthOf(pod, [], problems) }));
    const shown = own.length > podsPerCell ? own.sort((a, b) => worstFirst.indexOf(a.health) - worstFirst.indexOf(b.health)).slice(0, podsPerCell - 1) : own;
    return [
      shown.map((pod) => h(`a.chip.${pod.health}`, { key: pod.object, href: link({ object: pod.object }), title: `${pod.object}: ${pod.summary}`, "data-pod-of": workload.object },
        mark(pod.health), nameOf(pod.object).split("-").at(-1), pod.summary !== "Running" && h("small", pod.summary))),
      shown.length < own.length && h("span.chip.idle", `${own.length - shown.length} more`),
    ];
  };

  return h(".card.scrolls", h(".graph", { style: { gridTemplateColumns: [...columns.map(() => "minmax(13rem, 15rem)"), ...nodes.map(() => "minmax(10rem, 1fr)")].join(" ") } },
    nodes.map((_, i) => h(".lane", at(`1 / ${rows.length + 2}`, columns.length + i))),
    h("svg", { key: "edges", "data-drawn": true, "aria-hidden": "true" }),
    columns.map((name, i) => h(".heading", at(1, i), name)),
    nodes.map((node, i) => h(".heading.node", at(1, columns.length + i), node || "No node")),
    rows.map((row, r) => [
      columns.map((kind, i) => h(".cell", { key: `${row.key} ${kind}`, ...at(r + 2, i) }, row[kind].map(box))),
      nodes.map((node, i) => h(".pods", { key: `${row.key} on ${node}`, ...at(r + 2, columns.length + i) }, chips(row.Workload[0], node))),
    ])));
}

// rowsOf puts each Service and Ingress beside the first thing that it leads to.
function rowsOf(items) {
  const rows = [];
  for (const [column, behind] of [["Workload"], ["Service", "Workload"], ["Ingress", "Service"]]) {
    for (const item of items.filter((item) => (behind ? item.kind === column : isWorkload(item)))) {
      let row = behind && rows.find((row) => row[behind].some((other) => item.targets?.includes(other.object)));
      if (!row) rows.push((row = { key: item.object, Ingress: [], Service: [], Workload: [] }));
      row[column].push(item);
    }
  }
  // The rows behind one Ingress stay together, so that fewer edges cross.
  const ingresses = items.filter((item) => item.kind === "Ingress");
  const rank = (row) => {
    const i = ingresses.findIndex((ingress) => row.Ingress.includes(ingress) || row.Service.some((service) => ingress.targets?.includes(service.object)));
    return i >= 0 ? i : ingresses.length + (row.Service.length === 0);
  };
  return rows.sort((a, b) => rank(a) - rank(b));
}

// drawEdges joins the boxes where the browser has put them.
export function drawEdges() {
  for (const area of document.querySelectorAll(".graph")) {
    const origin = area.getBoundingClientRect();
    const point = (element, side) => {
      const box = element.getBoundingClientRect();
      return [box[side] - origin.left, (box.top + box.bottom) / 2 - origin.top];
    };
    const boxes = new Map([...area.querySelectorAll(".box")].map((box) => [box.dataset.object, box]));
    const farthest = new Map([...area.querySelectorAll("[data-pod-of]")].map((chip) => [chip.dataset.podOf, chip.parentNode]));
    const edges = [];
    for (const [object, box] of boxes) {
      const [x1, y1] = point(box, "right");
      for (const target of [...(box.dataset.targets?.split(" ") ?? []).map((name) => boxes.get(name)), farthest.get(object)].filter(Boolean)) {
        const [x2, y2] = point(target.matches(".box") ? target : target.firstChild, "left");
        const bend = (x1 + x2) / 2;
        edges.push(h(`path.${box.classList[1]}`, { d: target.matches(".box") ? `M${x1} ${y1}C${bend} ${y1} ${bend} ${y2} ${x2} ${y2}` : `M${x1} ${y1}H${x2}` }));
      }
    }
    show(area.querySelector("svg"), edges);
  }
}
