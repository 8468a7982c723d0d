function visit() {
  const parts = (selector) => shown(selector).map((line) => [...line.children].map((part) => part.textContent.trim()).join(" | "));
  note("the files that have lines of the kernel", ...texts("#source h2"));
  note("elements that their names made", String(find("#source b, .remark b").length));
  note("those lines", ...parts("#source [data-line]"));
  note("remarks", ...new Set(parts(".remark .line")).values().toArray().sort());
  turnTo("inline");
  find("#source [data-line]").at(-1).click();
  note("the helper's line is chosen alone", ...parts("#source .chosen"));
  note("and its code names its file", distinct(shown(".rows .chosen > i").map((number) => `${number.title}:${number.textContent}`)));
}
