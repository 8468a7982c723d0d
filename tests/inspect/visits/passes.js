function visit() {
  note("text stays text", document.title, texts("#source .code")[0], texts("#source .code")[15]);
  note("elements that it made, or that fetch", find("script:not([type])").length - 2, find("#source b, [src], [href]").length);
  note("views to click", texts("#source button").join(" "));

  turnTo("checks");
  note("a pass opens at its first change", ...texts(".stepper > span"), ...inView(".stop .added .code").map((code) => code.textContent.trim()));
  press("p");
  note("and the previous is the last", ...texts(".stepper > span"), inView(".stop").length);
  turnTo("number");
  note("unchanged lines are folded", ...texts(".fold"));
  shown(".fold")[0].click();
  note("until one is opened", ...texts(".fold"));

  sourceLine(12).click();
  point(sourceLine(20));
  turnTo("views");
  turnTo("checks");
  note("line 12 stays chosen", location.hash, ...texts(".chosen:last-child .code"));
  point(shown(".rows [data-place]").find((cell) => cell.firstChild.textContent === "20"));
  note("a line of the pass came from", ...texts("#source .pointed .code"), ...texts("#source .pointed-via .code"));

  find('#source [data-line="20"] button')[0].click();
  note("the way back", ...steps(), `lines ${texts(".traced i")}`);
  press("Escape");
  note("after Escape", shown("#trail li, .traced, .chosen, .chosen-via").length);

  ["ArrowUp", "ArrowUp", "ArrowUp", "ArrowUp", "ArrowLeft", "ArrowLeft"].forEach(press);
  const stops = find('#source [tabindex="0"]').map((stop) => stop.textContent);
  note("by keyboard", ...texts("[aria-selected=true]"), ...stops);

  const paper = () => getComputedStyle(document.body).backgroundColor;
  const before = paper();
  find("#theme")[0].click();
  note("both themes", ...[before, paper()].sort());
}
