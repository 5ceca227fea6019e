// Paste a manifest, and watch it come up.
import { json, lines, request } from "./api.js";
import { h } from "./dom.js";
import { around, graph } from "./graph.js";
import { awaited, failure, mark, objectLink, section } from "./parts.js";
import { live, place, redraw, refresh, state } from "./state.js";
import { waterfall } from "./trace.js";
import { problemCards, unchecked } from "./why.js";

const patience = "2m";

// These outlive the view, so that a look at a pod's logs loses neither the text nor the outcome.
let draft = "";
let latest = null;

export function applyView() {
  const submit = (event) => {
    event.preventDefault();
    apply(event.submitter?.name === "check");
  };
  return [
    h(".title", h("h1", "Apply"), h("p", `All or nothing, in the namespace ${place().namespace} unless a document names another`)),
    h("form.apply", { key: "form", onsubmit: submit },
      h("textarea", {
        "aria-label": "Manifest", placeholder: "Paste YAML or JSON", required: true, spellcheck: "false", wrap: "off", rows: latest ? 8 : 20,
        oninput: (event) => (draft = event.target.value),
        onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.form.requestSubmit(),
      }, draft),
      h(".tools", h("button.primary", "Apply"), h("button", { name: "check" }, "Dry run"), h("small", h("kbd", "Ctrl"), " ", h("kbd", "Enter"), " applies"))),
    latest?.namespace === place().namespace && outcome(latest),
  ];
}

async function apply(dry) {
  latest?.abort.abort();
  const run = (latest = { dry, namespace: place().namespace, abort: new AbortController() });
  const options = { method: "POST", body: draft, signal: run.abort.signal };
  redraw();
  try {
    if (dry) run.stored = await json("/apply", { ...options, query: { namespace: run.namespace, dryRun: "" } });
    else await follow(run, await request("/apply", { ...options, query: { namespace: run.namespace, wait: patience, follow: "" } }));
  } catch (error) {
    run.error = error;
  }
  redraw();
}

// follow takes the first line, which says what was stored, and the last, which says how the wait ended.
async function follow(run, answer) {
  for await (const batch of lines(answer)) {
    for (const { applied, result } of batch.map((line) => JSON.parse(line))) Object.assign(run, { stored: applied ?? run.stored, waited: result });
    refresh();
    redraw();
  }
  if (!run.waited) throw new Error("The connection ended before the wait did.");
}

function outcome({ dry, stored, waited, error }) {
  if (!stored) return error ? failure(error) : h(".notice.pending", { role: "status" }, mark("pending"), "Applying…");
  const refOf = ({ kind, name }) => `${kind.toLowerCase()}/${name}`;
  const changed = !dry && stored.objects.some(({ action }) => action !== "unchanged");
  const here = stored.objects.filter(({ namespace }) => namespace === place().namespace).map(refOf);
  const items = dry ? [] : around(state.overview?.items ?? [], here);
  const problems = waited?.problems ?? [];
  const [health, headline] = dry ? ["idle", "Dry run: this would be accepted. Nothing was stored."]
    : !waited ? ["pending", error ? "Stored." : "Stored. Waiting for it to serve…"]
    : waited.ready ? ["healthy", "Serving."] : ["failed", "Stored, but not serving."];
  return [
    h(`.notice.result.${health}`, { role: "status" }, h("strong", mark(health), headline),
      h("ul", stored.objects.map((object) => h("li", dry ? refOf(object) : objectLink(refOf(object), object.namespace && { namespace: object.namespace }), " ", h("small", object.action))))),
    error && failure(error),
    waited?.urls?.filter((url) => /^https?:/.test(url)).map((url) => h(".notice.healthy", "Serving at ", h("a", { href: url, target: "_blank", rel: "noreferrer" }, url))),
    (waited ?? stored).warnings?.map((warning) => h(".notice.pending", warning)),
    unchecked(waited),
    problems.length > 0 && section("Why", problemCards(problems)),
    items.length > 0 && section("From request to pod", graph(items, problems)),
    changed && section("What it caused", awaited(live("/trace", { revision: stored.revision }), waterfall)),
  ];
}
