// A trace as a waterfall: a row for each object, under its owner or else its cause, with a dot for each step.
import { h } from "./dom.js";
import { count, duration, empty } from "./parts.js";

// Of more objects of one kind under one parent, the rest are folded into a row.
const unfolded = 4;
const tones = { ready: "healthy", live: "healthy", opened: "healthy", completed: "healthy", warning: "failed", exited: "failed", unready: "pending" };

export function waterfall({ steps, truncated }) {
  if (steps.length === 0) return empty("No steps", "The log has nothing about this object that you may read.");
  const start = Math.min(...steps.map((step) => Date.parse(step.time)));
  const timed = steps.map((step) => ({ ...step, at: Date.parse(step.time) - start }));
  const rows = flatten(treeOf(timed), 0);
  const span = Math.max(1, ...rows.flatMap((row) => row.steps.map((step) => step.at)));
  const percent = (milliseconds) => `${(100 * milliseconds) / span}%`;
  return [
    truncated && h(".notice", "The change caused more than a trace may hold. These are its first steps."),
    h(".card.scrolls", h(".waterfall",
      h(".line.heading", h("span", `Revision ${steps[0].revision} by ${steps[0].actor}`), h(".axis", ticks(span).map((at) => h("span", { style: { left: percent(at) } }, duration(at)))), h("span", "Last step")),
      rows.map((row) => rowView(row, percent)))),
    h("p.legend", h("span.critical", "Critical path"), h("span", "Other work"), "Open a row for its steps."),
  ];
}

function treeOf(steps) {
  const [rows, rowOfStep, roots] = [new Map(), new Map(), []];
  for (const step of steps) {
    const keyOf = (name) => `${step.namespace} ${name}`;
    const live = step.verb === "live";
    const [key, cause] = [keyOf(live ? `${step.object} on ${step.node}` : step.object), rowOfStep.get(step.parent)];
    const shown = !step.minor || !cause;
    if (shown && !rows.has(key)) {
      const title = live ? `rules on ${step.node}` : step.object;
      const above = step.verb === "stored" ? null : (rows.get(keyOf(live ? step.object : step.owner)) ?? cause);
      rows.set(key, { key, title, kind: title.split("/")[0], steps: [], children: [] });
      (above?.children ?? roots).push(rows.get(key));
    }
    if (shown) rows.get(key).steps.push(step);
    rowOfStep.set(step.id, rows.get(key) ?? cause);
  }
  return roots;
}

const isCritical = (row) => row.steps.some((step) => step.critical);

function flatten(rows, depth) {
  return [...Map.groupBy(rows, (row) => row.kind)].flatMap(([kind, alike]) => {
    const rest = alike.length > unfolded + 1 ? alike.filter((row) => !isCritical(row) && row.children.length === 0).slice(unfolded - 1) : [];
    const shown = alike.filter((row) => !rest.includes(row)).flatMap((row) => [{ ...row, depth }, ...flatten(row.children, depth + 1)]);
    return rest.length ? [...shown, { key: `${rest[0].key} and more`, title: count(rest.length, `more ${kind}`), folded: true, depth, steps: rest.flatMap((row) => row.steps) }] : shown;
  });
}

function rowView({ key, title, depth, folded, steps }, percent) {
  const sorted = steps.toSorted((a, b) => a.at - b.at);
  const [first, last] = [sorted[0], sorted.at(-1)];
  const bar = (name, from, to) => h(name, { style: { left: percent(from.at), width: percent(to.at - from.at) } });
  const critical = sorted.filter((step) => step.critical);
  const dot = (step) => h(`.dot.${tones[step.verb] ?? (step.critical ? "critical" : "idle")}`, { style: { left: percent(step.at) }, title: `${duration(step.at)}: ${step.summary}` });
  const indent = (levels) => ({ style: { paddingLeft: `${Math.min(levels, 8) * 0.9}rem` } });
  return h("details", { key },
    h("summary.line",
      h("span.name", { ...indent(depth), title }, title, first.inferred && h("small", " inferred")),
      h(".track", bar(".bar", first, last), critical.length > 0 && bar(".bar.critical", critical[0], critical.at(-1)), !folded && sorted.map(dot)),
      h("span.outcome", { title: last.summary }, h("small.number", duration(last.at)), last.summary)),
    sorted.map((step) => h(".line.step",
      h("span", indent(depth + 2), folded ? step.object : step.actor), h(".track", dot(step)),
      h("span.outcome", h("small.number", duration(step.at)), h("span", step.summary)))));
}

// ticks returns a few round times.
function ticks(span) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, span / 5)));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((step) => span / step <= 5);
  return Array.from({ length: Math.floor((span * 0.93) / step) + 1 }, (_, i) => i * step);
}
