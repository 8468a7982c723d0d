
// A list of rows in which stretches can be folded. However long it is, only the rows that are near
// the view have elements.

const CHUNK = 100;
// A list this short is drawn whole, so that the browser's search finds all of it.
const SHORT = 1500;

class Rows {
  // `draw` makes the element of a row. `folds` are `{ start, end, words }`, in order. `drawn` is
  // told of each new part of the list.
  constructor(count, draw, folds, drawn) {
    Object.assign(this, { count, draw, folds, drawn, open: new Set(), element: make("div", "rows") });
    this.element.tabIndex = 0;
    this.element.addEventListener("scroll", () => this.fillView());
  }

  // Cuts what is shown, rows and closed folds, into chunks that are still empty.
  arrange() {
    this.items = [];
    let row = 0;
    for (const fold of [...this.folds.filter((fold) => !this.open.has(fold)), { start: this.count }]) {
      while (row < fold.start) this.items.push(row++);
      if (fold.end) this.items.push(fold);
      row = fold.end;
    }
    this.chunks = Array.from({ length: Math.ceil(this.items.length / CHUNK) }, () => make("div", "chunk"));
    this.element.replaceChildren(gather("div", "", this.chunks));
    if (this.items.length <= SHORT) this.chunks.forEach((_, number) => this.fill(number));
    this.fillView();
  }

  fill(number) {
    const chunk = this.chunks[number];
    if (!chunk || chunk.firstChild) return;
    const items = this.items.slice(number * CHUNK, (number + 1) * CHUNK);
    chunk.append(...items.map((item) => (item.end ? this.drawFold(item) : this.draw(item))));
    this.drawn(chunk);
  }

  fillView() {
    const { scrollTop, clientHeight } = this.element;
    let number = firstWhere(this.chunks, (chunk) => chunk.offsetTop + chunk.offsetHeight > scrollTop - clientHeight);
    while (this.chunks[number]?.offsetTop < scrollTop + 2 * clientHeight) this.fill(number++);
  }

  drawFold(fold) {
    const button = make("button", "fold", fold.words);
    button.fold = fold;
    button.addEventListener("click", () => this.show(fold.start, this.heightOf(button)));
    return button;
  }

  heightOf(element) {
    return element.getBoundingClientRect().top - this.element.getBoundingClientRect().top;
  }

  // The position of the item that is this row, or that hides it.
  find(row) {
    return firstWhere(this.items, (item) => (item.end ?? item + 1) > row);
  }

  // Scrolls `row` to a height in the view, and unfolds it unless it may stay hidden.
  show(row, height = this.element.clientHeight / 4, mayHide = false) {
    const hider = this.items[this.find(row)];
    if (hider?.end && !mayHide) {
      this.open.add(hider);
      this.arrange();
    }
    const position = this.find(row);
    const number = Math.floor(position / CHUNK);
    [number - 1, number, number + 1].forEach((near) => this.fill(near));
    const element = this.chunks[number]?.children[position % CHUNK];
    if (element) this.element.scrollTop += this.heightOf(element) - height;
    this.fillView();
    return element;
  }

  // Opens or closes every fold, and keeps the reader's place.
  setFolded(isFolded) {
    const number = firstWhere(this.chunks, (chunk) => this.heightOf(chunk) + chunk.offsetHeight > 0);
    const within = firstWhere(this.chunks[number]?.children ?? [], (element) => this.heightOf(element) >= 0);
    const top = this.items[number * CHUNK + within] ?? 0;
    this.open = new Set(isFolded ? [] : this.folds);
    this.arrange();
    this.show(top.start ?? top, 0, true);
  }
}

// The first position at which `holds` does, in a list where it then goes on holding.
function firstWhere(list, holds) {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(list[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

// The stretches `{ start, end, key }` of the rows up to `count` that have the same true key.
function stretches(count, keyOf) {
  const found = [];
  for (let row = 0; row < count; row++) {
    const [key, last] = [keyOf(row), found.at(-1)];
    if (key && last?.end === row && last.key === key) last.end++;
    else if (key) found.push({ start: row, end: row + 1, key });
  }
  return found;
}
