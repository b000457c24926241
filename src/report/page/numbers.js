// Numbers as people write them.

const superscript = (power) => String(power).replace(/./g, (sign) => "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"["-0123456789".indexOf(sign)]);
const powerOfTen = (power) => `10${superscript(Number(power))}`;

/** Sets the numbers in a text that holds nothing else: 12500 as 12,500, and 3.2e-6 as 3.2 × 10⁻⁶. */
function typeset(text) {
  const shared = /^(-?\d(?:\.(\d+))?)e(-?\d+) ± (\S+)$/.exec(text);
  if (shared) {
    const [, mantissa, decimals = "", power, bar] = shared;
    return `(${mantissa} ± ${(bar / 10 ** power).toFixed(decimals.length)}) × ${powerOfTen(power)}`;
  }
  // A comma within a number could not be told from those between the components of a vector.
  const grouped = (whole) => (text.startsWith("(") ? whole : whole.replace(/\B(?=(\d{3})+$)/g, ","));
  return text.replace(/(\d+)(\.\d+)?(?:e\+?(-?\d+))?/g, (_, whole, decimals = "", power) =>
    `${grouped(whole)}${decimals}${power ? ` × ${powerOfTen(power)}` : ""}`);
}

const isPlain = (value) => value === 0 || (Math.abs(value) >= 1e-4 && Math.abs(value) < 1e7);

/** Digits before the point are never rounded away, unless the number is written with a power of ten. */
function bare(value, digits) {
  if (!Number.isFinite(value)) return "–";
  const short = Number(value.toPrecision(Math.min(digits, 16)));
  return isPlain(short) ? String(Math.abs(value) >= 10 ** digits ? Math.round(value) : short) : short.toExponential();
}

const format = (value, digits = 6) => typeset(bare(value, digits));
const signed = (value, digits) => `${value > 0 ? "+" : ""}${format(value, digits)}`;
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** Round-off beside the largest coordinate is shown as zero. */
function formatPoint(point, digits) {
  const noise = 1e-7 * Math.max(...point.map(Math.abs));
  return typeset(`(${point.map((x) => bare(Math.abs(x) < noise ? 0 : x, digits)).join(", ")})`);
}

/** Enough digits to tell the values in a range apart. */
const digitsFor = ([low, high]) => 4 + Math.max(0, Math.floor(Math.log10(Math.max(-low, high) / (high - low))));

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

/** The texts of evenly spaced ticks, which all have the same decimals and the same power of ten. */
function tickTexts(marks) {
  if (marks.length < 2) return marks.map((mark) => format(mark));
  const largest = Math.max(...marks.map(Math.abs)), order = (value) => Math.floor(Math.log10(value) + 1e-6);
  const power = largest >= 1e-3 && largest < 1e7 ? 0 : order(largest);
  const decimals = Math.max(0, Math.min(16, power - order(marks[1] - marks[0])));
  return marks.map((mark) => (mark === 0 ? "0" : typeset(`${(mark / 10 ** power).toFixed(decimals)}${power ? `e${power}` : ""}`)));
}

