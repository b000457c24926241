// The page, from top to bottom.

const data = JSON.parse(document.getElementById("data").textContent);
const { summary, omitted } = data;
const scene = data.picture && new Scene(data.picture);
const named = Object.entries(summary.fields ?? {});
const hasU = !scene || scene.fields.has("u");

/** A section of the page, or null if it has no content. */
function section(id, heading, ...content) {
  const shown = content.flat(Infinity).filter(Boolean);
  return shown.length ? html("section", { id }, html("h2", {}, heading), shown) : null;
}

const columns = (...content) => content.flat().some(Boolean) && html("div", { class: "columns" }, content);
const rowsOf = (key, cells, owner = summary) => Object.entries(owner[key] ?? {}).map(([name, row]) => [name, ...cells(row, name)]);

/** The cell of a probe or a flow, with its error bar if it has one. */
function reading(owner, kind, name, value) {
  const printed = owner.uncertainty?.[kind] ?? {};
  return Object.hasOwn(printed, name) ? { printed: printed[name] } : value;
}

function header() {
  const facts = [
    count(summary.unknowns, "unknown"),
    count(data.parts.length, "part"),
    summary.steps !== undefined && `${count(summary.steps, "step")} to t = ${format(summary.time)}`,
    count(summary.iterations, "iteration"),
    `${format(summary.seconds.total, 3)} s on ${count(summary.ranks, "rank")}`,
    summary.estimated_error && `estimated error ${format(summary.estimated_error, 2)}`,
    summary.error && !named.length && `L2 error ${format(summary.error.l2, 2)}`,
  ];
  const status = html("span", { class: `status ${summary.status}` }, summary.status);
  return html("header", {}, html("h1", {}, document.title), html("p", {}, status, facts.filter(Boolean).join(" · ")));
}

function outcome() {
  const meaning = summary.steps === undefined
    ? "The field, the probes and the flows are those of the last iterate, which need not be a solution."
    : `The result ends at t = ${format(summary.time)}.`;
  return summary.reason && [html("p", {}, summary.reason), html("p", {}, meaning)];
}

function warnings() {
  const lines = [...summary.warnings, omitted.warnings && `and ${omitted.warnings} more`].filter(Boolean);
  return lines.length > 0 && html("ul", {}, lines.map((line) => html("li", {}, line)));
}

function probes() {
  const place = (name) => (Object.hasOwn(summary.locations ?? {}, name) ? formatPoint(summary.locations[name], 4) : "");
  const figure = ({ name, history, line, profiles }) => {
    if (history) return chart(name, "t", [{ name, points: history }]);
    const ends = [line.slice(0, 3), line.slice(3)].map((end) => end.slice(0, data.picture?.dimension));
    const length = Math.hypot(...ends[0].map((x, axis) => ends[1][axis] - x));
    const curves = profiles.map(([time, points]) => ({ name: `t = ${format(time)}`, points: points.map(([s, y]) => [s * length, y]) }));
    return chart(name, `distance from ${formatPoint(ends[0], 4)} to ${formatPoint(ends[1], 4)}`, curves);
  };
  const firing = ({ fired, time, iteration }) =>
    [!fired ? "no" : time !== undefined ? `at t = ${format(time)}` : `in iteration ${iteration}`];
  return [
    columns(
      table(["probe", "value", summary.locations ? "found at" : ""], rowsOf("probes", (value, name) => [reading(summary, "probes", name, value), place(name)]), omitted.probes),
      table(["watch", "fired"], rowsOf("watches", firing)),
      data.probes.charts.map(figure)),
    data.probes.omitted && note(`The result has ${count(data.probes.omitted, "more curve")}.`),
  ];
}

/** The tables of one field's flows. `owner` is its part of the summary, and `lost` counts the rows that were cut. */
function flowTables(owner, lost) {
  const carries = Object.values(owner.boundaries).some(({ carried }) => carried);
  const out = ({ flow, carried, measure }, name) => [reading(owner, "boundaries", name, flow), ...(carries ? [carried] : []), measure];
  const across = ({ from, to, flow, measure }, name) => [`${from} → ${to}`, reading(owner, "interfaces", name, flow), measure];
  return [
    table(["boundary", "flow out", ...(carries ? ["carried out"] : []), "measure"], rowsOf("boundaries", out, owner), lost.boundaries),
    table(["interface", "direction", "flow", "measure"], rowsOf("interfaces", across, owner), lost.interfaces),
  ];
}

function balanceNote({ balance }) {
  const when = summary.time === undefined ? "" : ` at t = ${format(summary.time)}`;
  return balance !== null && note(`Flows and sources${when} balance to ${format(balance, 2)}.`);
}

function flows() {
  const tables = columns(flowTables(summary, omitted));
  return tables && [tables, balanceNote(summary)];
}

/** The ranges and flows of one scalar field, in a model with named fields. */
function fieldSection(name, owner, lost) {
  const ranges = rowsOf("subdomains", ({ min, max }) => [min, max], owner).filter(([, min]) => min !== null);
  return section(`field-${name}`, `Ranges and flows of ${name}`,
    columns(table(["part", `min ${name}`, `max ${name}`], ranges, lost.subdomains), flowTables(owner, lost)),
    balanceNote(owner),
    owner.error && note(`The relative L2 error against the exact solution is ${format(owner.error.l2, 2)}.`));
}

function loads() {
  const rows = (kind) => data.loads[kind].map(([name, ...cells]) => [name, ...cells.map((printed) => ({ printed }))]);
  return columns(
    table(["boundary", "force on the model", "moment about the origin"], rows("boundaries")),
    table(["interface", "force on its second side", "moment about the origin"], rows("interfaces")));
}

function cooling() {
  const { channels, openings } = data.cooling, { reynolds, rayleigh } = summary.fluid ?? {};
  const numbers = [reynolds > 0 && `a Reynolds number of ${format(reynolds, 3)}`, rayleigh > 0 && `a Rayleigh number of ${format(rayleigh, 3)}`];
  return [
    table(["channel", "inlet", "outlet", "heat taken up", "length", "Reynolds number", "pressure drop"], channels),
    table(["boundary", "volume flow out"], openings),
    numbers.some(Boolean) && note(`The fluid has ${numbers.filter(Boolean).join(" and ")}.`),
  ];
}

function network() {
  if (!data.network) return note("The network is too large to draw.");
  return networkFigure(data.network, data.parts, scene?.places(data.parts.length) ?? data.parts.map(() => [0, 0]));
}

function convergence() {
  const { overall, interfaces, newton, omitted } = data.convergence, axes = { isLogarithmic: true, counts: true };
  const curves = [{ name: "whole model", points: overall, colour: "#1c2530" }, ...interfaces.map(([name, points]) => ({ name, points }))];
  const title = summary.steps === undefined && !newton.length ? "Relative error" : "Relative error in the last solve";
  return [
    overall.length > 1 ? chart(title, "iteration", curves, axes) : note("The last solve needed no iteration."),
    omitted && note(`This leaves out ${count(omitted, "quicker interface")}.`),
    newton.length > 1 && chart("Relative change in Newton's method", "step", [{ name: "change", points: newton }], axes),
  ];
}

function parts() {
  const ofU = (...cells) => (hasU && !named.length ? cells : []);
  const rows = rowsOf("subdomains", ({ min, max, unknowns, ranks }) => [...ofU(min, max), unknowns, rankList(ranks)]);
  return table(["part", ...ofU("min u", "max u"), "unknowns", "ranks"], rows, omitted.subdomains);
}

function seconds() {
  const { total, ...phases } = summary.seconds;
  const bar = (time) => html("div", { class: "bar", style: `width: ${(100 * time) / total}%` });
  return table(["phase", "seconds", ""], Object.entries(phases).map(([name, time]) => [name, Number(time.toPrecision(3)), bar(time)]));
}

function model() {
  const { paths, texts, overrides } = data.model;
  return [
    texts.map((text, index) => html("details", {}, html("summary", {}, paths[index]), html("pre", {}, text))),
    overrides.length > 0 && html("pre", {}, overrides.map((change) => `--set ${change}`).join("\n")),
  ];
}

document.title = summary.title ?? data.file;
fill(document.querySelector("main"), {}, [
  header(),
  section("outcome", `Why the run ${summary.status}`, outcome()),
  section("warnings", "Warnings", warnings()),
  section("field", named.length ? "Fields" : "Field", scene && new Viewer(scene, data.parts, data.file, summary.reason && `from a ${summary.status} run`).elements()),
  section("probes", "Probes", probes()),
  named.length === 0 && section("flows", "Flows", hasU && flows()),
  named.length > 0 && hasU && fieldSection("u", summary, omitted),
  named.map(([name, tables]) => fieldSection(name, tables, omitted.fields[name])),
  section("cooling", "Coolants and fluids", cooling()),
  section("forces", "Forces", loads()),
  columns(section("network", "Agents", network()), section("convergence", "Convergence", convergence())),
  columns(
    section("subdomains", "Parts", parts()),
    section("seconds", "Where the time went", seconds())),
  section("model", "Model", model()),
  html("footer", {}, `Made from ${data.file} by sciagents ${data.program}`),
]);
