// The past of an object: its changes as diffs, each of which can be undone, and its manifest at any time.
import { about, json, request } from "./api.js";
import { h } from "./dom.js";
import { age, awaited, empty, failure } from "./parts.js";
import { link, live, place, redraw, refresh, use } from "./state.js";

export function historyView(object) {
  const undoing = use(`undo ${object}`, () => {});
  return awaited(live(about("/history", object)), ({ changes, floor, truncated }) => changes.length === 0
    ? empty("No changes", "The log has no change to this object.")
    : [
      changes.toReversed().map((change, i) => changeView(object, change, i < 2, undoing)),
      truncated ? h(".notice", "There are earlier changes, which `wherry history --limit` shows.") : floor > 0 && h(".notice", `The log starts after revision ${floor}.`),
    ]);
}

function changeView(object, { revision, time, actor, verb, diff }, open, undoing) {
  const asked = undoing.revision === revision;
  return h("details.card.change", { key: revision, open },
    h("summary", h("strong", `Revision ${revision}`), h("span", `${verb} by ${actor}`), h("small", age(time), " ago")),
    h(".tools",
      h("a", { href: link({ object, view: "trace", revision }) }, "What it caused"),
      h("a", { href: link({ object, view: "past", at: revision }) }, "The manifest then"),
      h(".spacer"),
      h("button", { onclick: () => undo(undoing, revision, true) }, "Undo…")),
    asked && h(".undo", { key: "undo", role: "status" }, undoing.error ? failure(undoing.error) : undoing.report && undoView(undoing)),
    h("pre.diff", { key: "diff" }, diff.replace(/^--- .*\n\+\+\+ .*\n/, "").trimEnd().split("\n").map((line) => h(`span.${{ "+": "added", "-": "removed", "@": "hunk" }[line[0]] ?? "same"}`, line, "\n"))));
}

// undo is first a dry run, since a revision can concern many objects.
async function undo(undoing, revision, dry) {
  Object.assign(undoing, { revision, dry, report: null, error: null });
  redraw();
  await json(`/undo/${revision}`, { method: "POST", query: { dryRun: dry ? "" : null } })
    .then((report) => (undoing.report = report), (error) => (undoing.error = error));
  refresh();
  redraw();
}

function undoView(undoing) {
  const { revision, dry, report } = undoing;
  const cancel = () => {
    undoing.revision = null;
    redraw();
  };
  return h(`.notice.${dry ? "pending" : "healthy"}`,
    h("strong", dry ? "Undoing it will do this:" : "Undone."),
    h("pre", report.objects.map(({ kind, name, action }) => `${kind.toLowerCase()}/${name} ${action}`).join("\n")),
    dry && h(".tools", h("button.primary", { onclick: () => undo(undoing, revision, false) }, "Undo"), h("button", { onclick: cancel }, "Cancel")));
}

export function pastView(object) {
  const at = place().at ?? "0s";
  const past = use(`past ${object} ${at}`, (past, signal) => {
    past.refresh = () => request(about("/past", object), { query: { namespace: place().namespace, at }, accept: "application/yaml", signal })
      .then((answer) => answer.text())
      .then((value) => Object.assign(past, { value, error: null }), (error) => (past.error = error))
      .then(redraw);
    past.refresh();
  });
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = link({ object, view: "past", at: event.target.elements.at.value.trim() });
  };
  return [
    h("form.tools", { onsubmit }, h("input.when", { name: "at", value: place().at, placeholder: "Now, or 10m, or a revision", "aria-label": "How long ago, a time or a revision" }), h("button", "Show")),
    awaited(past, (yaml) => h("pre.card.manifest", yaml)),
  ];
}
