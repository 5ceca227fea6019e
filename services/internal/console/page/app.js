// The frame of the page: signing in, the bar, the keys, and which view is shown.
import { signedIn, signIn, signOut } from "./api.js";
import { applyView } from "./apply.js";
import { h, show } from "./dom.js";
import { drawEdges } from "./graph.js";
import { objectView } from "./object.js";
import { overviewView } from "./overview.js";
import { failure } from "./parts.js";
import { followOverview, link, place, redraw, renderWith, state, stopAll } from "./state.js";

const [bar, view] = ["bar", "view"].map((id) => document.getElementById(id));
const dark = matchMedia("(prefers-color-scheme: dark)");
const theme = () => localStorage.getItem("theme") ?? (dark.matches ? "dark" : "light");
const go = (to) => (location.hash = link(to));

function render() {
  const { view: name, object, namespace } = place();
  document.documentElement.dataset.theme = theme();
  document.title = `${object ?? namespace} · Wherry`;
  if (!signedIn()) {
    show(bar, brand(), h(".spacer"), themeButton());
    show(view, signInView());
    return;
  }
  followOverview();
  show(bar, brand(), namespaces(), navigation(), h(".spacer"), finder(), who(), themeButton());
  show(view,
    state.trouble && h(".notice.pending", { key: "trouble", role: "status" }, state.trouble),
    h("", { key: `${namespace} ${object ?? name}` }, object ? objectView(object) : name === "apply" ? applyView() : overviewView()));
  drawEdges();
}

const brand = () => h("a.brand", { href: link({}) }, h("img", { src: "icon.svg", alt: "" }), "Wherry");

function namespaces() {
  const current = place().namespace;
  return h("select", { key: current, "aria-label": "Namespace", onchange: (event) => go({ namespace: event.target.value, view: place().view === "apply" && "apply" }) },
    (state.overview?.namespaces ?? [current]).map((name) => h("option", { key: name, selected: name === current }, name)));
}

function navigation() {
  const { view: name, object } = place();
  return h("nav", { "aria-label": "Console" },
    h("a", { href: link({}), "aria-current": !object && name !== "apply" && "page", "aria-keyshortcuts": "o" }, "Overview"),
    h("a", { href: link({ view: "apply" }), "aria-current": name === "apply" && "page", "aria-keyshortcuts": "a" }, "Apply"));
}

function finder() {
  const onsubmit = (event) => {
    event.preventDefault();
    const object = event.target.elements.object.value.trim().replace(/\s+/, "/");
    event.target.reset();
    if (object) go({ object });
  };
  return h("form.finder", { role: "search", onsubmit },
    h("input", { name: "object", list: "objects", placeholder: "Go to kind/name", "aria-label": "Go to kind/name", "aria-keyshortcuts": "/", autocomplete: "off", required: true, pattern: "\\s*[^\\/\\s]+(\\/|\\s+)[^\\/]+", title: "KIND/NAME, such as deploy/web" }),
    h("kbd", { "aria-hidden": "true" }, "/"),
    h("datalist", { id: "objects" }, state.overview?.items.map((item) => h("option", { value: item.object }))));
}

function who() {
  const onclick = () => {
    signOut();
    start();
  };
  return [
    h(`span.who.${state.trouble ? "pending" : "healthy"}`, { title: state.trouble ? "Reconnecting" : "Live" }, state.overview?.user),
    h("button.quiet", { onclick }, "Sign out"),
  ];
}

function themeButton() {
  const other = theme() === "dark" ? "light" : "dark";
  const onclick = () => {
    localStorage.setItem("theme", other);
    redraw();
  };
  return h("button.quiet.theme", { key: "theme", onclick, "aria-label": `Use the ${other} theme`, title: `Use the ${other} theme` }, "◐");
}

function signInView() {
  return h(".welcome", { key: "welcome" },
    h("img", { src: "icon.svg", alt: "" }), h("h1", "Sign in from your terminal"),
    h("p", "This command opens the console as the user of your kubeconfig:"), h("pre", "wherry console"),
    state.trouble && failure({ message: state.trouble }));
}

// start begins afresh in the namespace of the address, with the ticket that it may have.
async function start() {
  const { ticket, ...rest } = place();
  stopAll();
  Object.assign(state, { overview: null, trouble: null, namespace: rest.namespace });
  if (ticket) {
    history.replaceState(null, "", link(rest));
    await signIn(ticket).catch((error) => (state.trouble = error.message));
  }
  renderWith(render);
}

addEventListener("hashchange", ({ oldURL }) => {
  const [now, before] = [place(), new URLSearchParams(new URL(oldURL).hash.slice(1))];
  if (now.ticket || now.namespace !== state.namespace) return start();
  // A reader who goes to another page by keyboard goes on from its top.
  if (!now.object || now.object !== before.get("object")) {
    view.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  redraw();
});

addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target.matches("input, textarea")) view.focus({ preventScroll: true });
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
  const target = [...document.querySelectorAll("[aria-keyshortcuts]")].find((element) => element.ariaKeyShortcuts === event.key);
  if (!target) return;
  event.preventDefault();
  target.focus();
  target.click();
});

document.addEventListener("visibilitychange", () => (document.hidden ? stopAll() : redraw()));
addEventListener("resize", drawEdges);
dark.addEventListener("change", redraw);
start();
