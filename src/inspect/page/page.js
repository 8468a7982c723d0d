
// The source, the line that is chosen or pointed at, the trails, and the keys.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const [source, trail, stages] = ["source", "trail", "stages"].map((id) => document.getElementById(id));

// The lines that became part of the kernel, in order, and the element of every line.
const used = [...new Set(page.places.map(([line]) => line))].filter(textOf).sort((a, b) => a - b);
const lineElements = new Map();

// The open tab, the line that stays chosen and the one under the pointer, and the line that the
// Tab key stops at.
let tab, chosen, pointed, current;

// All that goes with a line: the places that are it or lie in its calls, and the lines of those.
// Reached from one `place` of the line, it also has the calls round that.
function choiceOf(line, place = 0) {
  const [places, lines] = [new Uint8Array(page.places.length), new Set([line])];
  page.places.forEach(([own, call], number) => {
    places[number] = own === line ? 2 : places[call] && 1;
    if (places[number]) lines.add(own);
  });
  const calls = new Set();
  for (let call = page.places[place][1]; call; call = page.places[call][1]) calls.add(lineOf(call));
  return { line, places, lines, calls };
}

// Marks what is chosen and pointed at under `root`: the line itself, or `-via` a call.
function paint(root, panel) {
  for (const element of all("[data-place], [data-line], .fold", root)) {
    const { place, line } = element.dataset;
    for (const [name, choice] of [["chosen", chosen], ["pointed", pointed]]) {
      let strength = 0;
      if (choice && element.fold) strength = name === "chosen" && panel.hides(element.fold, choice) ? 1 : 0;
      else if (choice && place) strength = choice.places[place];
      else if (choice) strength = +line === choice.line ? 2 : Number(choice.lines.has(+line) || choice.calls.has(+line));
      element.classList.toggle(name, strength === 2);
      element.classList.toggle(`${name}-via`, strength === 1);
    }
  }
}

function repaint() {
  paint(source);
  paint(tab.panel.element, tab.panel);
}

function choose(choice, moves) {
  chosen = choice;
  document.body.classList.toggle("has-choice", Boolean(chosen));
  if (chosen) makeCurrent(lineElements.get(chosen.line));
  tab.panel.follow(chosen, moves);
  repaint();
  history.replaceState(null, "", `#${encodeURIComponent(tab.key)}${chosen ? `:${chosen.line}` : ""}`);
}

// The Tab key stops only at the current line and at its views.
function makeCurrent(next) {
  if (!next) return;
  for (const [element, index] of [[current ?? next, -1], [next, 0]]) {
    [element, ...all("button", element)].forEach((stop) => (stop.tabIndex = index));
  }
  current = next;
}

function open(next) {
  if (!next) return;
  const hadFocus = stages.contains(document.activeElement);
  tab = next;
  for (const other of page.tabs) {
    other.button.ariaSelected = other === tab;
    other.button.tabIndex = other === tab ? 0 : -1;
    other.panel?.element.classList.toggle("closed", other !== tab);
  }
  document.body.dataset.kind = tab.kind;
  tab.panel ??= new Panel(tab, stages, (panel, chunk) => paint(chunk, panel));
  if (hadFocus) tab.button.focus();
  choose(chosen, true);
}

// The way back from these steps, as a list that forks where a view has several sources.
function ways(numbers, seen) {
  const list = make("ol", "");
  while (numbers.length === 1) {
    const [number] = numbers;
    const { line, text } = page.steps[number];
    const onward = sources(number);
    const isRepeat = seen.has(number) && onward.length > 0;
    const item = tint(make("li", "line", gutter(line), prose(isRepeat ? `${text}, as above` : text), ...fileTag(line)), line);
    item.addEventListener("click", () => lineElements.get(line)?.scrollIntoView({ block: "nearest" }));
    list.append(item);
    lineElements.get(line)?.classList.add("traced");
    seen.add(number);
    numbers = isRepeat ? [] : onward;
  }
  numbers.forEach((number, at) => list.append(make("li", "fork", make("small", "", at ? "or" : "either"), ways([number], seen))));
  return list;
}

// What a step leads on to. One `if` or loop can make several values that read alike, which are one step.
function sources(number) {
  const { line, text } = page.steps[number];
  const [alike, found] = [new Set([number]), new Set()];
  for (const step of alike) {
    for (const from of page.steps[step].from) {
      const isAlike = page.steps[from].line === line && page.steps[from].text === text;
      (isAlike ? alike : found).add(from);
    }
  }
  return [...found];
}

function trace(numbers) {
  all(".traced").forEach((element) => element.classList.remove("traced"));
  trail.replaceChildren(...(numbers.length ? [ways(numbers, new Set())] : []));
}

function drawSource() {
  const isUsed = new Set(used);
  for (const file of page.files) {
    if (page.files.length > 1) source.append(make("h2", "", file.name));
    drawFile(file, isUsed);
  }
  if (!page.files.length) source.append(make("p", "note", "This kernel has no text, as the builder made it."));
}

function drawFile({ base, lines }, isUsed) {
  // A definition overrides an item of the root file.
  const defines = new Map(base ? [] : page.defines);
  // The text of a module in a Rust file starts with as many empty lines as come before it.
  const first = lines.findIndex(Boolean);
  lines.forEach((text, index) => {
    if (index < first) return;
    const line = base + index + 1;
    const button = (token, offset) => {
      const steps = page.buttons[line]?.[offset];
      if (!steps) return null;
      const element = Object.assign(make("button", "", token), { tabIndex: -1 });
      element.addEventListener("click", () => trace(steps));
      return element;
    };
    const element = make("div", "line", gutter(line), coloured(text, KIR, button));
    const value = defines.get(text.match(/^\s*(?:pub\s+)?(?:const|type)\s+(\w+)/)?.[1]);
    if (value !== undefined) element.append(make("mark", "", `defined as ${value}`));
    if (isUsed.has(line)) Object.assign(tint(element, line), { tabIndex: -1 }).dataset.line = line;
    lineElements.set(line, source.appendChild(element));
  });
}

// The choice that an element of the source or of a tab stands for.
function choiceAt(target) {
  const { place, line } = target.closest("[data-place], [data-line]")?.dataset ?? {};
  if (place) return choiceOf(lineOf(place), +place);
  return line ? choiceOf(+line) : null;
}

document.addEventListener("mouseover", ({ target }) => {
  const next = choiceAt(target);
  if (!next && !pointed) return;
  pointed = next;
  repaint();
});

source.addEventListener("focusin", ({ target }) => {
  const next = choiceAt(target);
  if (next && next.line !== chosen?.line) choose(next, true);
});

document.addEventListener("click", ({ target }) => {
  const [next, inSource] = [choiceAt(target), source.contains(target)];
  if (!next || (inSource && next.line === chosen?.line)) return;
  choose(next, inSource);
  lineElements.get(next.line)?.scrollIntoView({ block: "nearest" });
});

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const across = (by) => open(page.tabs[page.tabs.indexOf(tab) + by]);
  const down = (by) => {
    const line = used[used.indexOf(+current?.dataset.line) + (chosen ? by : 0)];
    if (!line) return;
    choose(choiceOf(line), true);
    current.focus();
  };
  const clear = () => {
    trace([]);
    choose(null, false);
  };
  // Among the rows, up and down scroll.
  const arrows = event.target.closest(".rows") ? {} : { ArrowUp: () => down(-1), ArrowDown: () => down(1) };
  const action = {
    ...arrows,
    ArrowLeft: () => across(-1),
    ArrowRight: () => across(1),
    n: () => tab.panel.stops.step(1),
    p: () => tab.panel.stops.step(-1),
    "]": () => tab.panel.parts.step(1),
    "[": () => tab.panel.parts.step(-1),
    Escape: clear,
  }[event.key];
  if (!action) return;
  action();
  event.preventDefault();
});

addEventListener("resize", () => tab.panel.rows.fillView());

document.getElementById("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});

document.title = `${page.name} · trilby`;
all("h1")[0].append(page.name, " ", make("small", "", page.file));
all("#defines")[0].append(...page.defines.map(([name, value]) => make("li", "", make("mark", "", `${name} = ${value}`))));
// Each device has a row for its passes and its code, below those that all launches share.
const rows = new Map();
for (const each of page.tabs) {
  if (!rows.has(each.device)) {
    rows.set(each.device, make("div", "", ...(each.device ? [make("b", "", each.device)] : [])));
    all("nav")[0].append(rows.get(each.device));
  }
  each.key = each.kind === "stage" && each.device ? `${each.device.replace(":", "")}.${each.name}` : each.name;
  each.button = make("button", `${each.kind} ${each.changes?.length === 0 ? "idle" : ""}`, each.name);
  Object.assign(each.button, { role: "tab", title: each.description ?? "" });
  each.button.addEventListener("click", () => open(each));
  rows.get(each.device).append(each.button);
}
drawSource();
{
  const [name, line] = location.hash.slice(1).split(":");
  chosen = used.includes(+line) ? choiceOf(+line) : null;
  makeCurrent(lineElements.get(chosen?.line ?? page.start));
  open(page.tabs.find((each) => encodeURIComponent(each.key) === name) ?? page.tabs[0]);
  if (current) source.scrollTop = current.offsetTop - source.clientHeight / (chosen ? 3 : 12);
}
