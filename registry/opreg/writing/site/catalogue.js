// Text from definitions only ever becomes text nodes. The state lives in the address, so a view can be linked to.
"use strict";

const CATALOGUE = JSON.parse(document.getElementById("data").textContent);
const PAGE = 200; // ops drawn at a time
const FACETS = ["backend", "target", "dtype", "format"]; // in the order of CATALOGUE.support
const form = document.getElementById("filters");
const results = document.getElementById("results");
const details = document.getElementById("details");
const more = document.getElementById("more");
let view = null; // the filters that are drawn, with what they found

function element(tag, children = [], properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...[children].flat());
  return made;
}

function state() {
  return new URLSearchParams(location.hash.slice(1));
}

function addressWith(changes) {
  const next = state();
  for (const [key, value] of Object.entries(changes)) value ? next.set(key, value) : next.delete(key);
  return `#${next}`;
}

// By pieces, in order, since a regular expression of many stars can take minutes.
function fitsGlob(name, glob) {
  const pieces = glob.split("*");
  const [first, last] = [pieces.shift(), pieces.pop()];
  let at = first.length;
  for (const piece of pieces) {
    at = name.indexOf(piece, at);
    if (at < 0) return false;
    at += piece.length;
  }
  return name.startsWith(first) && name.endsWith(last) && at <= name.length - last.length;
}

// Which entries of CATALOGUE.support pass these filters. Each entry is one row's, so they hold together.
function passing(filters, facets) {
  return CATALOGUE.support.map((entry) =>
    FACETS.every((facet, at) => !facets.includes(facet) || !filters[facet] || filters[facet] === entry[at]),
  );
}

function search(filters) {
  const query = filters.q.trim().toLowerCase();
  const words = query.split(/\s+/).filter(Boolean);
  const passes = FACETS.some((facet) => filters[facet]) && passing(filters, FACETS);
  const found = CATALOGUE.ops.filter(
    (op) =>
      (!passes || op.support.some((at) => passes[at])) &&
      words.every((word) => (word.includes("*") ? fitsGlob(op.bare, word) : op.text.includes(word))),
  );
  const rank = (op) => (op.bare === query ? 0 : op.bare.startsWith(query) ? 1 : op.bare.includes(query) ? 2 : 3);
  return query ? found.sort((a, b) => rank(a) - rank(b)) : found;
}

function dtypesByBackend(op, passes) {
  const byBackend = new Map();
  for (const at of op.support.filter((at) => passes[at])) {
    const [backend, , dtype] = CATALOGUE.support[at];
    byBackend.set(backend, (byBackend.get(backend) ?? new Set()).add(dtype));
  }
  return byBackend;
}

function opRows(op) {
  const name = () => element("td", element("a", op.name, { href: addressWith({ op: op.name }) }));
  const byBackend = dtypesByBackend(op, view.passes);
  if (!view.dtypes) {
    const doc = element("td", op.doc.split("\n")[0], { className: "doc" });
    return [element("tr", [name(), element("td", [...byBackend.keys()].join(", ")), doc])];
  }
  return [...(byBackend.size ? byBackend : [["", new Set()]])].map(([backend, has]) => {
    const mark = (dtype) => element("td", has.has(dtype) ? "\u25cf" : "", { className: "mark", title: dtype });
    return element("tr", [name(), element("td", backend), ...view.dtypes.map(mark)]);
  });
}

function drawMore() {
  results.querySelector("tbody").append(...view.found.slice(view.drawn, (view.drawn += PAGE)).flatMap(opRows));
  more.hidden = view.drawn >= view.found.length;
}

function drawResults(filters) {
  const found = search(filters);
  const passes = passing(filters, ["backend", "target", "format"]);
  view = { key: JSON.stringify(filters), found, passes, drawn: 0 };
  let header = [element("th", "Op"), element("th", "Backends"), element("th", "Doc")];
  if (filters.view === "matrix") {
    const used = new Set();
    for (const op of found) for (const at of op.support) if (passes[at]) used.add(CATALOGUE.support[at][2]);
    view.dtypes = CATALOGUE.dtypes.filter((dtype) => used.has(dtype));
    const dtypes = view.dtypes.map((dtype) => element("th", dtype, { className: "mark" }));
    header = [element("th", "Op"), element("th", "Backend"), ...dtypes];
  }
  results.querySelector("thead").replaceChildren(element("tr", header));
  results.querySelector("tbody").replaceChildren();
  results.scrollTop = 0;
  document.getElementById("count").textContent = `${found.length} of ${CATALOGUE.ops.length} ops`;
  drawMore();
}

function drawDetails(name) {
  const op = CATALOGUE.ops.find((op) => op.name === name);
  for (const link of results.querySelectorAll("a")) link.closest("tr").classList.toggle("chosen", link.textContent === name);
  details.hidden = !op;
  if (!op) return;
  const { signature, statements, impls } = JSON.parse(op.details);
  const list = (lines) => element("ul", lines.map((line) => element("li", line)));
  const row = (tag, cells) => element("tr", cells.map((cell) => element(tag, cell)));
  const table = ({ ports, rows }) =>
    element("table", [element("thead", row("th", ports)), element("tbody", rows.map((text) => row("td", text.split(" "))))]);
  details.replaceChildren(
    element("a", "Close", { href: addressWith({ op: "" }), className: "close" }),
    element("h2", op.name),
    element("p", op.doc),
    element("pre", signature),
    list(statements),
    ...impls.flatMap((impl) => [element("h3", impl.title), list(impl.statements), impl.rows.length ? table(impl) : "No rows."]),
  );
  details.scrollTop = 0;
}

function draw() {
  const given = state();
  for (const control of form.elements) {
    const value = given.get(control.name) ?? "";
    if (control.value !== value) control.value = value;
  }
  const filters = Object.fromEntries([...form.elements].map((control) => [control.name, control.value]));
  if (view?.key !== JSON.stringify(filters)) drawResults(filters);
  drawDetails(given.get("op"));
}

for (const op of CATALOGUE.ops) op.bare = op.name.toLowerCase().replace(/^.*::/, "");
FACETS.forEach((facet, at) => {
  const values = new Set(CATALOGUE.support.map((entry) => entry[at]).filter(Boolean));
  const ordered = facet === "dtype" ? CATALOGUE.dtypes.filter((dtype) => values.has(dtype)) : [...values].sort();
  form.elements[facet].append(new Option("Any", ""), ...ordered.map((value) => new Option(value, value)));
});
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", (event) => {
  history.replaceState(null, "", addressWith({ [event.target.name]: event.target.value }));
  draw();
});
more.addEventListener("click", drawMore);
new IntersectionObserver(([seen]) => seen.isIntersecting && drawMore(), { root: results }).observe(more);
addEventListener("hashchange", draw);
draw();
