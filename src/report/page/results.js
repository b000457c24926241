// The answers of a run: probes, flows, forces and channels with their error bars, and their sensitivities.

const { summary, omitted } = data;
const named = Object.entries(summary.fields ?? {});
const isTransient = summary.steps !== undefined;
/** Up to this many probes stand as cards, and more in a table. */
const MOST_CARDS = 8;

const rowsOf = (key, cells, owner = summary) => Object.entries(owner[key] ?? {}).map(([name, row]) => [name, ...cells(row, name)]);

/** The part, the place and the time at which a probe found its extreme. */
const whereAndWhen = ({ part, at, time }) => [part ?? "", Array.isArray(at) ? formatPoint(at, 4) : "", typeof time === "number" ? formatTime(time) : ""];

function probeCard(probe) {
  const [part, at, time] = whereAndWhen(probe), { name, reading } = probe;
  return html("div", { class: "card" },
    html("div", {}, name),
    html("strong", {}, reading ? joined(" ", typeset(reading[2]), unitOf(name)) : "no value"),
    note(joined(", ", part && `in ${part}`, at && `at ${at}`, time && `at ${time}`)));
}

/** A probe with a value for each part. Its bars start at zero, unless they could then not be told apart. */
function probeOfParts({ name, each, omitted }) {
  const [low, high] = extremes(each.map(({ reading }) => reading?.[0]));
  const differs = new Set(each.map(({ reading }) => reading?.[2])).size > 1;
  const start = differs && low > 0.7 * high ? ticks([low - (high - low), low - 0.1 * (high - low)], 3).at(-1) : 0;
  const [from, to] = widened([Math.min(start, low), Math.max(start, high)]), share = (value) => (value - from) / (to - from);
  const isTop = (row) => differs && each[row].reading?.[0] === high;
  const row = (part, index) => [part.name, readingCell(part.reading), ...whereAndWhen(part).slice(1),
    part.reading ? bar(share(start), share(part.reading[0]), isTop(index) ? "top" : "") : ""];
  const holder = (value) => each.find(({ reading }) => reading?.[0] === value).name;
  return html("div", { class: "each" },
    html("h3", {}, `${name} of each part`),
    sparseTable(["part", titled(name, unitOf(name)), "at", "when", ""], each.map(row), omitted),
    note(joined(" ", differs && low < high && `The highest is in ${holder(high)}, and the lowest in ${holder(low)}.`, start && `The bars start at ${format(start)}.`)));
}

function results() {
  const { rows, omitted } = data.readings, single = rows.filter(({ each }) => !each);
  const row = (probe) => [probe.name, readingCell(probe.reading), unitOf(probe.name) ?? "", ...whereAndWhen(probe)];
  const firing = ({ fired, time, iteration }) => [!fired ? "no" : time !== undefined ? `at ${formatTime(time)}` : `in iteration ${iteration}`];
  const meaning = Object.hasOwn(summary, "uncertainty") ? "± is the estimated error of the computation. It does not cover errors in the model's data." : "This run has no estimate of its errors.";
  return [
    single.length > MOST_CARDS ? sparseTable(["probe", "value", "unit", "in part", "at", "when"], single.map(row), omitted)
      : single.length > 0 && html("div", { class: "cards" }, single.map(probeCard)),
    columns(rows.filter(({ each }) => each).map(probeOfParts), table(["watch", "fired"], rowsOf("watches", firing))),
    rows.length > 0 && note(meaning),
  ];
}

/** The tables of one field's flows. `owner` is its part of the summary, and `lost` counts the rows that were cut. */
function flowTables(owner, lost) {
  const carries = Object.values(owner.boundaries).some(({ carried }) => carried);
  const size = (measure) => ({ figure: format(measure, 4) }), measure = data.picture?.dimension === 3 ? "area" : "measure";
  const out = ({ reading, carried, measure }) => [readingCell(reading), carries ? carried : "", size(measure)];
  const across = ({ from, to, reading, measure }) => [`${from} → ${to}`, readingCell(reading), size(measure)];
  return [
    sparseTable(["boundary", "flow out", "carried out", measure], rowsOf("boundaries", out, owner), lost.boundaries),
    table(["interface", "direction", "flow", measure], rowsOf("interfaces", across, owner), lost.interfaces),
  ];
}

function balanceNote({ balance }) {
  return balance !== null && note(`Flows and sources${isTransient ? ` at ${formatTime(summary.time)}` : ""} balance to a relative ${format(balance, 2)}.`);
}

function flows() {
  const tables = columns(flowTables(summary, omitted));
  return tables && [tables, balanceNote(summary)];
}

/** The ranges and flows of one scalar field, in a model with named fields. */
function fieldSection(name, owner, lost) {
  const ranges = rowsOf("subdomains", ({ min, max }) => [min, max], owner).filter(([, min]) => min !== null);
  return section(`field-${name}`, `Ranges and flows of ${name}${labelOf(name) === name ? "" : ` (${labelOf(name)})`}`,
    columns(table(["part", ...rangeHeadings(name)], ranges, lost.subdomains), flowTables(owner, lost)),
    balanceNote(owner),
    owner.error && note(`The relative L2 error against the exact solution is ${format(owner.error.l2, 2)}.`));
}

const rangeHeadings = (field) => ["min", "max"].map((end) => titled(`${end} ${field}`, unitInLabel(field)));

function loads() {
  const rows = (kind) => data.loads[kind].map(([name, ...cells]) => [name, ...cells.map((text) => ({ figure: typeset(text) }))]);
  return columns(
    table(["boundary", "force on the model", "moment about the origin"], rows("boundaries")),
    table(["interface", "force on its second side", "moment about the origin"], rows("interfaces")));
}

function cooling() {
  const { channels, openings } = data.cooling, { reynolds, rayleigh } = summary.fluid ?? {};
  const numbers = joined(" and ", reynolds > 0 && `a Reynolds number of ${format(reynolds, 3)}`, rayleigh > 0 && `a Rayleigh number of ${format(rayleigh, 3)}`);
  const row = ([name, ...readings]) => [name, ...readings.map(readingCell)], ends = ["inlet", "outlet"].map((end) => titled(end, unitInLabel("u")));
  return [
    table(["channel", ...ends, "heat taken up", "length", "Reynolds number", "pressure drop"], channels.map(row)),
    table(["boundary", "volume flow out"], openings.map(row)),
    numbers && note(`The fluid has ${numbers}.`),
  ];
}

/** For each output, its derivatives, with the parameter that matters most first. */
function sensitivities() {
  if (!data.sensitivities) return null;
  const { parameters, rows, omitted } = data.sensitivities;
  const block = ({ name, unit, reading, slopes }) => {
    const changes = parameters.map(([, value], index) => (slopes[index] === null || !value ? null : 0.01 * value * slopes[index]));
    const [, largest] = extremes(changes.map(Math.abs)), order = [...parameters.keys()].sort((a, b) => Math.abs(changes[b]) - Math.abs(changes[a]));
    const row = (index) => {
      const [[parameter, value], change] = [parameters[index], changes[index]];
      return [
        html("span", { title: labelOf(parameter) }, joined(" ", `${parameter} = ${formatSetting(value)}`, unitInLabel(parameter))),
        { figure: slopes[index] === null ? "not known" : format(slopes[index], 4) },
        { figure: change === null ? "–" : joined(" ", signed(change, 3), unit) },
        change && parameters.length > 1 ? bar(0.5, 0.5 + change / largest / 2, change > 0 ? "top" : "") : "",
      ];
    };
    return html("div", {}, html("h3", {}, joined(" ", name, reading && `= ${typeset(reading[2])}`, reading && unit)),
      sparseTable(["parameter", "derivative", "change for +1%", ""], order.map(row)));
  };
  // The probes come first. Flows and forces are folded away if there are many.
  const open = Math.min(12, rows.length <= 6 ? 6 : rows.filter(({ isProbe }) => isProbe).length || 6);
  return rows.length > 0 && [
    columns(rows.slice(0, open).map(block)),
    rows.length > open && html("details", {}, html("summary", {}, count(rows.length - open, "more output")), columns(rows.slice(open).map(block))),
    note("The change is what the derivative gives when the parameter is multiplied by 1.01, and the others stay."),
    omitted && note(`The result's summary has ${count(omitted, "more output")}.`),
  ];
}

