// What a reader can do with the page. The script that follows this defines `visit`.
const report = [];
const find = (selector) => [...document.querySelectorAll(selector)];
const shown = (selector) => find(selector).filter((element) => element.checkVisibility());
const note = (title, ...seen) => report.push(`${title}:`, ...seen.map((text) => `  ${text}`.trimEnd()));
const texts = (selector) => shown(selector).map((element) => element.textContent.trim());
const distinct = (list) => [...new Set(list)].join(" ");
const point = (element) => element.dispatchEvent(new MouseEvent("mouseover", { bubbles: true }));
const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
const turnTo = (name) => find("[role=tab]").find((tab) => tab.textContent === name).click();
const sourceLine = (line) => find(`#source [data-line="${line}"]`)[0];

// Those that a reader sees without scrolling.
function inView(selector) {
  const { top, bottom } = shown(".rows")[0].getBoundingClientRect();
  const isInside = (box) => box.top >= top - 1 && box.bottom <= bottom + 1;
  return shown(`.rows ${selector}`).filter((element) => isInside(element.getBoundingClientRect()));
}

// The trail, indented as it forks.
const steps = () =>
  find("#trail .line, #trail small").map((step) => {
    const forks = find("#trail .fork").filter((fork) => fork.contains(step)).length;
    return "  ".repeat(forks) + [...step.childNodes].map((part) => part.textContent).join(" ").trim();
  });

// Replaces the page with a report of what was seen.
addEventListener("load", () => {
  addEventListener("error", ({ error }) => note("failed", error.stack));
  try {
    visit();
  } catch (error) {
    note("failed", error.stack);
  }
  document.body.replaceChildren(Object.assign(document.createElement("xmp"), { textContent: report.join("\n") + "\n" }));
});
