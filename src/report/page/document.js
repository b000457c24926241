// Elements and numbers. Users' text enters the page only as text nodes, through `fill`.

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
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function format(value, digits = 6) {
  if (!Number.isFinite(value)) return "–";
  const short = Number(value.toPrecision(Math.min(digits, 16)));
  const isPlain = short === 0 || (Math.abs(short) >= 1e-3 && Math.abs(short) < 1e6);
  return isPlain ? String(short) : short.toExponential().replace("e+", "e");
}

/** Enough digits to tell the values in a range apart. */
const digitsFor = ([low, high]) => 4 + Math.max(0, Math.floor(Math.log10(Math.max(-low, high) / (high - low))));

const formatPoint = (point, digits) => `(${point.map((x) => format(x, digits)).join(", ")})`;

/** The lowest and the highest of the finite values. */
function extremes(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return [low, high];
}

/** A range with some width, even around a constant or nothing. */
function widened([low, high], noise = 1e-9) {
  if (!(low <= high)) return [0, 1];
  const size = Math.max(Math.abs(low), Math.abs(high));
  return high - low > noise * size ? [low, high] : [low - (0.01 * size || 1), high + (0.01 * size || 1)];
}

/** Round numbers in a range, about `wanted` of them. */
function ticks([low, high], wanted) {
  const rough = (high - low) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= 0.75 * rough);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, index) => (first + index) * step);
}

/** A table, or null if it has no rows. Cells that are numbers, null for none, or `{ printed }`, stand to the right. */
function table(headings, rows, omitted) {
  if (!rows.length) return null;
  const isNumber = (cell) => typeof cell === "number" || cell === null || typeof cell.printed === "string";
  const kind = (cell) => (isNumber(cell) ? { class: "number" } : {});
  const text = (cell) => cell?.printed ?? (Number.isInteger(cell) && Math.abs(cell) < 1e9 ? String(cell) : format(cell));
  const row = (cells) => html("tr", {}, cells.map((cell) => html("td", kind(cell), isNumber(cell) ? text(cell) : cell)));
  const head = html("tr", {}, headings.map((heading, column) => html("th", kind(rows[0][column]), heading)));
  const whole = html("div", { class: "scroll" }, html("table", {}, head, rows.map(row)));
  return html("div", {}, whole, omitted && note(`The result's summary has ${count(omitted, "more row")}.`));
}

const legend = (entries) =>
  html("div", { class: "legend" }, entries.map(([name, colour]) =>
    html("span", {}, html("i", { style: `background: ${colour}` }), name)));

