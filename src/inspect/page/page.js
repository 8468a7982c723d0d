"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const source = document.getElementById("source");
const trail = document.getElementById("trail");
const tabs = all("[role=tab]");
const lines = all("[data-line]", source);
const panelOf = (tab) => document.getElementById(tab.getAttribute("aria-controls"));
const lineAt = (number) => source.querySelector(`[data-line="${number}"]`);

// The selected tab, and the line of source that has, or last had, the focus.
let tab;
let line = lineAt(source.dataset.start) ?? lines[0];

function mark(name, elements) {
  all(`.${name}`).forEach((element) => element.classList.remove(name));
  elements.forEach((element) => element?.classList.add(name));
}

// Lights a line of source and all that it became. Gives the first of the latter.
function light(number) {
  const became = all(`[data-line="${number}"]`, panelOf(tab));
  mark("lit", [lineAt(number), ...became]);
  return became[0];
}

function follow() {
  light(line?.dataset.line)?.scrollIntoView({ block: "center" });
}

function select(chosen) {
  tab = chosen;
  for (const other of tabs) {
    other.setAttribute("aria-selected", other === tab);
    other.tabIndex = other === tab ? 0 : -1;
    panelOf(other).hidden = other !== tab;
  }
}

// The Tab key stops only at the current line and at its views.
function moveTo(next) {
  for (const [element, index] of [[line, -1], [next, 0]]) {
    [element, ...all("button", element)].forEach((stop) => (stop.tabIndex = index));
  }
  line = next;
}

// Lists the views that these are made of, nearest first, down to their origins.
function trace(numbers) {
  const pending = new Set(numbers.split(" ").filter(Boolean));
  const steps = new Map();
  for (const number of pending) {
    const step = document.getElementById(`view-${number}`).cloneNode(true);
    step.removeAttribute("id");
    step.dataset.from.split(" ").filter(Boolean).forEach((from) => pending.add(from));
    // A helper that is called twice has its views twice.
    steps.set(step.textContent, step);
  }
  trail.replaceChildren(...steps.values());
  mark("traced", [...steps.values()].map((step) => lineAt(step.dataset.line)));
}

document.addEventListener("mouseover", ({ target }) => {
  const pointed = target.closest("[data-line]");
  if (pointed) light(pointed.dataset.line);
});

source.addEventListener("focusin", ({ target }) => {
  const focused = target.closest("[data-line]");
  if (!focused) return;
  moveTo(focused);
  follow();
});

document.addEventListener("click", ({ target }) => {
  const [view, chosen, pointed] = ["[data-views]", "[role=tab]", "[data-line]"].map((kind) => target.closest(kind));
  if (view) trace(view.dataset.views);
  else if (chosen) turnTo(chosen);
  else if (pointed) lineAt(pointed.dataset.line)?.scrollIntoView({ block: "nearest" });
});

function turnTo(chosen) {
  if (!chosen) return;
  const hadFocus = document.activeElement === tab || panelOf(tab).contains(document.activeElement);
  select(chosen);
  history.replaceState(null, "", `#${tab.textContent}`);
  if (hadFocus) tab.focus();
  follow();
}

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  // In a panel the arrows scroll.
  const scrolls = event.target.closest("[role=tabpanel]");
  const across = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const down = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (event.key === "Escape") {
    trace("");
    mark("lit", []);
  } else if (across && !scrolls) turnTo(tabs[tabs.indexOf(tab) + across]);
  else if (down && !scrolls) lines[lines.indexOf(line) + down]?.focus();
  else return;
  event.preventDefault();
});

document.getElementById("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});

select(tabs.find((other) => `#${other.textContent}` === location.hash) ?? tabs[0]);
all("button", source).forEach((button) => (button.tabIndex = -1));
if (line) {
  moveTo(line);
  source.scrollTop = line.offsetTop - source.offsetTop - 60;
}
