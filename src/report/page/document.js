// Elements, tables and labels. Users' text enters the page only as text nodes, through `fill`.

const data = JSON.parse(document.getElementById("data").textContent);

const INK = "#1c2530";
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b3294", "#8c510a"];

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else node.setAttribute(key, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const note = (text) => html("p", { class: "note" }, text);
const columns = (...content) => content.flat(Infinity).some(Boolean) && html("div", { class: "columns" }, content);
const joined = (separator, ...texts) => texts.flat().filter(Boolean).join(separator);

/** A section of the page, or null if it has no content. */
function section(id, heading, ...content) {
  const shown = content.flat(Infinity).filter(Boolean);
  return shown.length ? html("section", { id }, html("h2", {}, heading), shown) : null;
}

/** A list of texts, or null if there are none. */
function list(...lines) {
  const shown = lines.flat().filter(Boolean);
  return shown.length ? html("ul", {}, shown.map((line) => html("li", {}, line))) : null;
}

/** Builds the page. `badges` are pairs of a class and a text, which stand before the `facts`. */
function show(title, badges, facts, sections, origin) {
  document.title = title;
  const marks = badges.filter(Boolean).map(([kind, text]) => html("span", { class: `status ${kind}` }, text));
  fill(document.querySelector("main"), {}, [
    html("header", {}, html("h1", {}, title), html("p", {}, marks, joined(" · ", facts))),
    sections,
    html("footer", {}, joined(" ", "Made", origin && `from ${origin}`, `by sciagents ${data.program}`)),
  ]);
}

/** An entry of a table of the user's names, among which may be those of an object's own members. */
const entry = (table, name) => (Object.hasOwn(table ?? {}, name) ? table[name] : undefined);
const labelOf = (name) => entry(data.labels, name) ?? name;
const unitOf = (probe) => entry(data.units, probe) ?? entry(data.units, probe.slice(0, probe.lastIndexOf(".")));
const titled = (name, unit) => joined(", ", name, unit);

/** The unit that ends a label, as in "Time, s" or "Time (s)". */
const unitInLabel = (name) => /(?:, (\S{1,12}(?: \S{1,4})?)|[([]([^[\]]{1,16})[)\]])$/.exec(entry(data.labels, name) ?? "")?.slice(1).join("");
const formatTime = (time) => joined(" ", `t = ${format(time)}`, unitInLabel("t"));
const formatSetting = (value) => (typeof value === "number" ? format(value, 10) : String(value));

/** The cell of a reading, which is a value, its error bar and their text, or else null. */
const readingCell = (reading) => reading && { figure: typeset(reading[2]) };

/** A table, or null if it has no rows. Cells that are numbers, null for none, or `{ figure }`, stand to the right. */
function table(headings, rows, omitted, classOf = () => "") {
  if (!rows.length) return null;
  const isNumber = (cell) => typeof cell === "number" || cell === null || cell.figure !== undefined;
  const kind = (cell) => (isNumber(cell) ? { class: "number" } : {});
  const row = (cells, index) => html("tr", { class: classOf(index) }, cells.map((cell) =>
    html("td", kind(cell), isNumber(cell) ? cell?.figure ?? format(cell) : cell)));
  const head = html("thead", {}, html("tr", {}, headings.map((heading, column) => html("th", kind(rows[0][column]), heading))));
  const whole = html("div", { class: "scroll" }, html("table", {}, head, html("tbody", {}, rows.map(row))));
  return html("div", {}, whole, omitted && note(`The result's summary has ${count(omitted, "more row")}.`));
}

/** Like `table`, without the columns in which every cell is an empty text. */
function sparseTable(headings, rows, ...rest) {
  const isUsed = headings.map((_, column) => rows.some((cells) => cells[column] !== ""));
  const used = (cells) => cells.filter((_, column) => isUsed[column]);
  return table(used(headings), rows.map(used), ...rest);
}

/** A bar that runs between two fractions of its cell's width. */
function bar(from, to, kind = "") {
  const style = `margin-left: ${100 * Math.min(from, to)}%; width: ${100 * Math.abs(to - from)}%`;
  return html("div", { class: `bar ${kind}`, style });
}

function dropdown(id, label, options, onChange) {
  const onchange = (event) => onChange(event.target.selectedIndex);
  return html("label", {}, label, html("select", { id, onchange }, options.map((text) => html("option", {}, text))));
}

const legend = (entries) =>
  html("div", { class: "legend" }, entries.map(([name, colour]) =>
    html("span", {}, html("i", { style: `background: ${colour}` }), name)));

/** The lines of a study's messages, each with the runs that gave it. `describe` names a run. */
function tallyLines({ listed, omitted }, runs, describe) {
  const who = (given) =>
    given.length === runs && runs > 1 ? "Every run" : given.length <= 3 && describe ? given.map(describe).join("; ") : count(given.length, "run");
  return [...listed.map(([text, given]) => [html("b", {}, `${who(given)}: `), text]), omitted && `and ${count(omitted, "other message")}`];
}

