
// What each kind of tab shows. Each gives its rows, the places that a row came from, its folds,
// the rows at which a reader may want to stop, and a summary.

// Unchanged lines on each side of a change.
const CONTEXT = 3;

const lineOf = (place) => page.places[place][0];

// An element that came from a place in the source.
function placed(className, place, ...children) {
  const element = tint(make("div", className, gutter(lineOf(place)), ...children), lineOf(place));
  if (place) element.dataset.place = place;
  return element;
}

function stageContents({ before, after, changes }) {
  const sides = [before, after].map((number) => read(`lines-${number}`));
  // For each row, its line on each side or -1, and whether it is part of a change.
  const [lines, isChanged, stops] = [[[], []], [], []];
  let next = [0, 0];
  const add = (counts, changed) => {
    for (let row = 0; row < Math.max(...counts); row++) {
      lines.forEach((side, at) => side.push(row < counts[at] ? next[at] + row : -1));
      isChanged.push(changed);
    }
    next = next.map((line, at) => line + counts[at]);
  };
  const keepUntil = (line) => add([line - next[1], line - next[1]], false);
  for (const [removed, start, added] of changes) {
    keepUntil(start);
    stops.push(isChanged.length);
    add([removed, added], true);
  }
  keepUntil(sides[1].texts.length);

  const count = isChanged.length;
  const kept = stretches(count, (row) => changes.length && !isChanged[row]);
  const folds = kept
    .map(({ start, end }) => ({ start: start && start + CONTEXT, end: end === count ? end : end - CONTEXT }))
    .filter(({ start, end }) => end - start > 1)
    .map((fold) => ({ ...fold, words: counted(fold.end - fold.start, "unchanged line") }));
  const cell = (row, at) => {
    const [line, { texts, places }] = [lines[at][row], sides[at]];
    if (line < 0) return make("div", "cell vacant");
    return placed(`cell ${isChanged[row] ? ["removed", "added"][at] : ""}`, places[line], coloured(texts[line], KIR));
  };
  const total = (at) => changes.reduce((sum, change) => sum + change[at], 0).toLocaleString("en");
  return {
    count,
    folds,
    stops,
    noun: "change",
    summary: changes.length ? `−${total(0)} +${total(2)} lines` : "It changed nothing in this kernel.",
    draw: (row) => make("div", "pair", cell(row, 0), cell(row, 1)),
    isFrom: (row, lit) => lit[sides[0].places[lines[0][row]]] || lit[sides[1].places[lines[1][row]]],
    interest: (row) => Number(isChanged[row]),
  };
}

function codeContents({ lines }) {
  const { texts, places, kinds, depths } = read(`lines-${lines}`);
  const isFault = (row) => kinds[row] < "a";
  const count = texts.length;
  const folds = stretches(count, (row) => (isFault(row) ? "fault paths" : kinds[row] === "d" && "declarations"))
    .filter(({ start, end }) => end - start > 1)
    .map((fold) => ({ ...fold, words: `${counted(fold.end - fold.start, "line")} of ${fold.key}` }));
  const stops = stretches(count, (row) => kinds[row] === "l").map(({ start }) => start);
  const draw = (row) => {
    const kind = kinds[row].toLowerCase();
    if (kind === "h") return make("h2", "", texts[row]);
    const bars = make("span", "bars");
    bars.style.setProperty("--depth", depths[row]);
    const className = `line ${kind === "i" ? "instruction" : ""} ${isFault(row) ? "faulty" : ""}`;
    const element = placed(className, places[row], bars, coloured(texts[row], MACHINE));
    if (kind === "l") element.append(make("mark", "", `loop at depth ${depths[row]}`));
    return element;
  };
  return {
    count,
    folds,
    stops,
    noun: "loop",
    summary: `${counted(kinds.replace(/[^i]+/g, "").length, "instruction")} outside fault paths`,
    draw,
    isFrom: (row, lit) => lit[places[row]],
    interest: (row) => (isFault(row) ? -1 : depths[row]),
  };
}

function explanationContents({ sections }) {
  const rows = sections.flatMap(({ title, remarks }) => [{ title }, ...remarks]);
  const draw = (row) => {
    const { title, line, source, sentences } = rows[row];
    if (title) return make("h2", "", title);
    const list = gather("ul", "", sentences.map((sentence) => make("li", "", prose(sentence))));
    if (!line) return make("div", "remark", list);
    const remark = make("div", "remark", tint(make("p", "line", gutter(line), coloured(source, KIR), ...fileTag(line)), line), list);
    remark.dataset.line = line;
    return remark;
  };
  return { count: rows.length, draw, isFrom: (row, _, lines) => lines.has(rows[row].line) };
}

const absentContents = ({ reason }) => ({ count: 1, draw: () => make("pre", "note", reason) });

// Buttons that go through a list of rows.
class Stepper {
  constructor(rows) {
    const button = (text, label, step) => {
      const element = make("button", "boxed", text);
      element.ariaLabel = label;
      element.addEventListener("click", () => this.step(step));
      return element;
    };
    Object.assign(this, { rows, label: make("span", "") });
    this.element = make("span", "stepper", this.label, button("↑", "previous", -1), button("↓", "next", 1));
  }

  // `position` is the stop that the reader is at, or -1.
  reset(stops, noun, position = -1, prefix = "") {
    Object.assign(this, { stops, noun, position, prefix });
    this.element.hidden = !stops.length;
    const count = stops.length;
    this.label.textContent = prefix + (position < 0 ? counted(count, noun) : `${noun} ${position + 1} of ${count}`);
  }

  step(by) {
    const { stops, noun, position, prefix } = this;
    if (!stops.length) return;
    this.reset(stops, noun, position < 0 && by <= 0 ? stops.length - 1 : (position + by + stops.length) % stops.length, prefix);
    this.rows.element.querySelector(".stop")?.classList.remove("stop");
    this.rows.show(stops[this.position])?.classList.add("stop");
  }
}

// Rows of a line that are no further apart than this are one part.
const NEAR = 10;

// The contents of a tab, under a bar of controls. It is made when the tab is first opened.
class Panel {
  constructor(tab, parent, drawn) {
    const kinds = { stage: stageContents, code: codeContents, explanation: explanationContents, absent: absentContents };
    this.contents = { folds: [], stops: [], isFrom: () => false, interest: () => 0, ...kinds[tab.kind](tab) };
    const { count, draw, folds, stops, noun, summary } = this.contents;
    this.rows = new Rows(count, draw, folds, (chunk) => drawn(this, chunk));
    [this.stops, this.parts] = [new Stepper(this.rows), new Stepper(this.rows)];
    this.stops.reset(stops, noun);
    this.parts.reset([]);
    this.parts.element.classList.add("parts");

    const unfold = make("input", "");
    unfold.type = "checkbox";
    unfold.addEventListener("change", () => this.rows.setFolded(!unfold.checked));
    const controls = [this.stops.element, this.parts.element, folds.length ? make("label", "", unfold, " unfold all") : ""];
    const words = make("p", "", make("b", "", tab.name), ": ", prose(tab.description ?? ""), make("small", "", summary));
    this.element = make("section", tab.kind, summary ? make("div", "bar", words, ...controls) : "", this.rows.element);
    this.element.role = "tabpanel";
    this.element.ariaLabel = tab.name;
    parent.append(this.element);
    this.rows.arrange();
    if (tab.kind === "stage") this.stops.step(1);
  }

  // Finds the parts that came from `choice`. If it `moves`, goes to the one that matters most: a
  // change, or the deepest loop.
  follow(choice, moves) {
    if (this.choice === choice) return;
    this.choice = choice;
    const { count, isFrom, interest } = this.contents;
    const parts = [];
    let [last, best, most] = [-Infinity, -1, -Infinity];
    for (let row = 0; choice && row < count; row++) {
      if (!isFrom(row, choice.places, choice.lines) || interest(row) < 0) continue;
      if (row - last > NEAR || interest(row) > most) parts.push(row);
      if (interest(row) > most) [best, most] = [parts.length - 1, interest(row)];
      last = row;
    }
    this.parts.reset(parts, "part", moves ? best : -1, `line ${choice?.line}: `);
    if (moves) this.parts.step(0);
  }

  // Whether a fold hides something that came from `choice`.
  hides({ start, end }, { places, lines }) {
    for (let row = start; row < end; row++) if (this.contents.isFrom(row, places, lines)) return true;
    return false;
  }
}
