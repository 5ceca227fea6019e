// The diagnosis: each problem with its layer, its evidence and its fix.
import { h } from "./dom.js";
import { count, mark, objectLink } from "./parts.js";

export function verdict({ ready, problems, unchecked = [] }) {
  return [
    problems.length > 0 ? problemCards(problems)
      : ready ? h(".notice.healthy", mark("healthy"), "Healthy. Nothing is in the way.")
      : h(".notice.pending", mark("pending"), "Not known to be ready, and no cause was found."),
    unchecked.map((what) => h(".notice", `Not checked: ${what}`)),
  ];
}

export const problemCards = (problems) => h(".problems", problems.map(card));

function card({ layer, object, reason, message, fix, affected = [], log = [] }) {
  return h("article.card.problem.failed",
    h(".head", h("h3", reason), h("span.layer", layer), objectLink(object), affected.length > 1 && h("small", { title: affected.join("\n") }, count(affected.length, "pod"))),
    h("p", message),
    log.length > 0 && h("pre.evidence", log.join("\n")),
    fix && h(".fix", h("strong", "Fix"), h("p", fix)));
}
