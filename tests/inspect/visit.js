// Uses the page as a reader would, and replaces it with a report of what was seen.
{
  const report = [];
  const find = (selector) => [...document.querySelectorAll(selector)];
  const shown = (selector) => find(selector).filter((element) => element.checkVisibility());
  const note = (title, ...seen) => report.push(`${title}:`, ...seen.map((text) => `  ${text}`.trimEnd()));
  const texts = (selector) => shown(selector).map((element) => element.textContent.trim());
  const point = (element) => element.dispatchEvent(new MouseEvent("mouseover", { bubbles: true }));
  const press = (key) => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const paper = () => getComputedStyle(document.body).backgroundColor;
  const visit = () => {
    note("text stays text", document.title, texts("#source span")[0], texts("#source span")[15]);
    note("scripts, and things fetched", find("script").length, find("[src], [href]").length);
    note("views to click", texts("#source button").join(" "));

    find("#tab-views")[0].click();
    point(find('#source [data-line="20"]')[0]);
    note("line 20 became", ...texts("td.lit:last-child"));
    point(shown('td[data-line="12"]')[0]);
    note("a line of the dump came from", ...texts("#source .lit span"));

    find('#source [data-line="20"] button')[0].click();
    note("the way back", ...texts("#trail li"), `lines ${texts(".traced i")}`);
    press("Escape");
    note("after Escape", shown("#trail li, .traced, .lit").length);

    ["ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "ArrowRight", "ArrowRight"].forEach(press);
    const stops = find('#source [tabindex="0"]').map((stop) => stop.textContent);
    note("by keyboard", ...texts("[aria-selected=true]"), ...stops, ...texts("td.lit:last-child"));

    for (const [form, word] of [["clif", "function "], ["asm", "block0"], ["spirv", "OpEntryPoint"]]) {
      find(`#tab-${form}`)[0].click();
      note(form, texts("[role=tabpanel]").map((text) => text.includes(word)));
    }
    const before = paper();
    find("#theme")[0].click();
    note("both themes", ...[before, paper()].sort());
  };
  try {
    visit();
  } catch (error) {
    note("failed", error.stack);
  }
  document.body.replaceChildren(Object.assign(document.createElement("xmp"), { textContent: report.join("\n") + "\n" }));
}
