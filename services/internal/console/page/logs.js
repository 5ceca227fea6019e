// The logs of one container at a time, followed.
import { lines, request } from "./api.js";
import { h } from "./dom.js";
import { empty, failure, nameOf } from "./parts.js";
import { link, pause, place, redraw, use } from "./state.js";

const keptLines = 2000;

export function logsView(pods) {
  const choices = pods.flatMap((pod) => pod.containers.map((container) => ({ pod, container, id: `${nameOf(pod.object)}/${container}` })));
  if (choices.length === 0) return empty("No logs", "There is no pod behind this object.");
  const chosen = choices.find(({ id }) => id === place().container) ?? choices[0];
  const previous = Boolean(place().previous);
  const choose = (change) => (location.hash = link({ ...place(), container: chosen.id, ...change }));
  const log = follow(chosen, previous);
  return [
    h(".tools",
      h("select", { "aria-label": "Container", onchange: (event) => choose({ container: event.target.value }) },
        choices.map(({ id }) => h("option", { key: id, selected: id === chosen.id }, id))),
      h("label", h("input", { type: "checkbox", checked: previous, onchange: (event) => choose({ previous: event.target.checked }) }), "The run before")),
    log.error && failure(log.error),
    // A reversed column stays at its end as it grows, until the reader scrolls away.
    log.lines?.length > 0
      ? h(".card.log", { key: "log", tabindex: 0, role: "log", "aria-label": chosen.id }, h("pre", log.lines.join("\n")))
      : log.lines && !log.error && empty("Nothing yet", "The container has written no line."),
  ];
}

function follow({ pod, container, id }, previous) {
  return use(`log ${id} ${pod.restarts} ${pod.summary} ${previous}`, async (log, signal) => {
    const path = `/api/v1/namespaces/${encodeURIComponent(place().namespace)}/pods/${encodeURIComponent(nameOf(pod.object))}/log`;
    // An answer that ends by itself is the whole log. A container that starts again has another key.
    while (!signal.aborted) {
      try {
        const answer = await request(path, { query: { container, previous, follow: !previous, tailLines: keptLines }, accept: "*/*", signal });
        Object.assign(log, { lines: [], error: null });
        redraw();
        for await (const batch of lines(answer)) {
          log.lines = [...log.lines, ...batch.map(withoutColours)].slice(-keptLines);
          redraw();
        }
        return;
      } catch (error) {
        log.error = error;
        redraw();
        await pause(3000);
      }
    }
  });
}

const withoutColours = (line) => line.replace(/\x1b\[[\d;]*m/g, "");
