function visit() {
  const rows = () => find(".rows .line, .rows .pair").length;
  note("tabs that are drawn at first", find("[role=tabpanel]").length);
  const before = rows();
  turnTo("asm");
  const count = +texts(".bar small")[0].replace(/\D/g, "");
  note("over 3000 instructions, with under 600 drawn", count > 3000, rows() - before < 600);
  sourceLine(40).click();
  note("a far line comes into view", distinct(inView(".chosen i").map((gutter) => gutter.textContent)));
  const list = shown(".rows")[0];
  list.scrollTop = list.scrollHeight / 8;
  list.dispatchEvent(new Event("scroll"));
  note("scrolling draws more", inView(".line").length > 5);
}
