// Makes elements of text: code in colour, and sentences.

const read = (id) => JSON.parse(document.getElementById(id).textContent);
const page = read("page");

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

// The same, for a list that may be too long to pass as arguments.
function gather(tag, className, children) {
  const element = make(tag, className);
  for (const child of children) element.append(child);
  return element;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// A sentence, with code between backticks.
const prose = (text) => gather("span", "", text.split("`").map((part, at) => (at % 2 ? make("code", "", part) : part)));

// The name of each group is the class of what it matches. The first that matches wins.
const grammar = (rules) =>
  new RegExp(Object.entries(rules).map(([name, rule]) => `(?<${name}>${rule.source})`).join("|"), "gu");

const KIR = grammar({
  comment: /\/\/.*|\/\*.*?(?:\*\/|$)|#!?\[.*\]/u,
  string: /"(?:[^"\\]|\\.)*"?/u,
  keyword: /\b(?:as|break|const|continue|else|enum|false|fn|for|if|impl|in|let|loop|match|mod|move|mut|pub|return|self|struct|trait|true|type|use|where|while)\b/u,
  type: /\b(?:bool|[iu](?:8|16|32|64)|b?f(?:16|32|64|8e\dm\d)|(?:float|double|int|half)\d|[A-Z]\w*[a-z]\w*)\b/u,
  number: /\d\w*(?:\.\d\w*(?:-\d+)?)?/u,
  call: /[\p{L}_][\p{L}\p{N}_]*(?=!?\(|::<)/u,
  word: /[\p{L}_][\p{L}\p{N}_]*/u,
});

// The vector IR, assembly and SPIR-V are alike enough for one.
const MACHINE = grammar({
  comment: /;\s+(?:v\d|0x).*/u,
  type: /%[iuf]\d+\b|%bool\b|\b(?:[if]\d+|mask|bool)(?:x\d+)?\b/u,
  number: /%[iuf]\d+_\w+|[$#]?-?\b(?:0x[\da-f_.p+-]*[\da-f]|\d[\d.]*)\b/u,
  string: /\b(?:block|label)\d+|"[^"]*"/u,
  call: /%\w+|\b(?:[vxwqsdkr]|[xyz]mm)\d+\w?\b|\b[re](?:[a-d]x|[sd]i|[sb]p)\b/u,
  keyword: /(?<=^|= |; )[A-Za-z]\w*/u,
  word: /\w+/u,
});

// `replace` may give another element for the token at an offset.
function coloured(text, language, replace) {
  const [parent, pieces] = [make("span", "code"), text.matchAll(language)];
  let done = 0;
  for (const { 0: token, index, groups } of pieces) {
    const name = Object.keys(groups).find((name) => groups[name] !== undefined);
    const element = replace?.(token, index) ?? (name !== "word" && make("span", name, token));
    if (!element) continue;
    parent.append(text.slice(done, index), element);
    done = index + token.length;
  }
  parent.append(text.slice(done));
  return parent;
}

// Gives `element` the colour of a line of source. Neighbours are a golden angle apart.
function tint(element, line) {
  if (!line) return element;
  element.style.setProperty("--hue", Math.round(line * 137.5) % 360);
  element.classList.add("tinted");
  return element;
}

// The lines of all files are numbered in one sequence, in which each file's follow its `base`.
const fileOf = (line) => page.files.findLast(({ base }) => base < line);
const numberOf = (line) => line - (fileOf(line)?.base ?? 0);
const textOf = (line) => fileOf(line)?.lines[numberOf(line) - 1];

// Where a line is, unless that is the file of the kernel itself.
const foreignName = (line) => (line && fileOf(line) !== fileOf(page.start) ? fileOf(line)?.name : undefined);

function gutter(line) {
  const [element, name] = [make("i", "", numberOf(line) || ""), foreignName(line)];
  return name ? Object.assign(element, { title: name, className: "foreign" }) : element;
}

// The name of a line's file, if it needs one, as a list of elements.
const fileTag = (line) => (foreignName(line) ? [make("small", "file", foreignName(line))] : []);
