// The diagnosis: each problem with its layer, its evidence and its fix.
import { h } from "./dom.js";
import { mark, objectLink } from "./parts.js";

export function verdict(report) {
  const { ready, problems, waiting = [], unknown = [] } = report;
  return [
    problems.length > 0 && problemCards(problems),
    ready && h(".notice.healthy", mark("healthy"), "Healthy. Nothing is in the way."),
    waiting.map(({ object, message }) => h(".notice.pending", mark("pending"), objectLink(object), ` ${message}`)),
    unknown.map((what) => h(".notice.pending", `Could not tell: ${what}`)),
    unchecked(report),
  ];
}

export const unchecked = (report) => report?.unchecked?.map((what) => h(".notice", `Not checked: ${what}`));
export const problemCards = (problems) => h(".problems", problems.map(card));

// The lines after the first are a message's evidence, and a fix's commands.
function card({ layer, object, namespace, reason, message, fix, affected = [] }) {
  const [finding, ...evidence] = message.split("\n");
  const [advice, ...commands] = fix.split("\n");
  return h("article.card.problem.failed",
    h(".head", h("h3", reason), h("span.layer", layer), objectLink(object, namespace && { namespace }), affected.length > 1 && h("small", { title: affected.join("\n") }, `${affected.length} affected`)),
    h("p", finding),
    evidence.length > 0 && h("pre.evidence", evidence.join("\n")),
    advice && h("p.fix", h("strong", "Fix"), advice),
    commands.length > 0 && h("pre.evidence.commands", commands.join("\n")));
}
