// The page of a run, from top to bottom: the answers first, and how they were computed last.

const scene = data.picture && new Scene(data.picture);
const hasU = !scene || scene.fields.has("u");

function facts() {
  return [
    count(data.parts.length, "part"),
    isTransient ? `${count(summary.steps, "step")} to ${formatTime(summary.time)}` : "steady",
    count(summary.unknowns, "unknown"),
    summary.estimated_error && `estimated error of the fields ${format(100 * summary.estimated_error, 2)}%`,
    summary.error && !named.length && `L2 error ${format(summary.error.l2, 2)}`,
    data.model.overrides.length <= 4 && joined(", ", data.model.overrides.map((change) => change.slice(0, 60))),
  ];
}

function outcome() {
  const meaning = isTransient
    ? `The result ends at ${formatTime(summary.time)}.`
    : "The field, the probes and the flows are those of the last iterate, which need not be a solution.";
  return summary.reason && [html("p", {}, summary.reason), html("p", {}, meaning)];
}

/** Whether a probe reports a value of its own history. If it reports a time or an integral, its unit is not the curve's. */
function reportsFrom(name, points, part) {
  const probe = data.readings.rows.find((row) => row.name === name), own = probe?.each?.find((row) => row.name === part) ?? probe;
  return typeof own?.time === "number" || own?.reading?.[0] === points.at(-1)[1];
}

function curves() {
  const figure = ({ name, history, parts, of, line, profiles }) => {
    const isOwn = line || (parts ? parts.some(([part, points]) => reportsFrom(name, points, part)) : reportsFrom(name, history));
    const [time, y] = [{ label: labelOf("t") }, { label: isOwn ? titled(name, unitOf(name)) : `what ${name} measures` }];
    if (history) return chart(name, time, y, [{ points: history }]);
    if (parts) return chart(parts.length < of ? `${name}, in ${parts.length} of ${count(of, "part")}` : name, time, y, parts.map(([name, points]) => ({ name, points })));
    const ends = [line.slice(0, 3), line.slice(3)].map((end) => end.slice(0, data.picture?.dimension));
    const length = Math.hypot(...ends[0].map((x, axis) => ends[1][axis] - x));
    const along = profiles.map(([time, points]) => ({ name: formatTime(time), points: points.map(([s, y]) => [s * length, y]) }));
    return chart(name, { label: `distance from ${formatPoint(ends[0], 4)} to ${formatPoint(ends[1], 4)}` }, y, along);
  };
  return [columns(data.probes.charts.map(figure)), data.probes.omitted && note(`The result has ${count(data.probes.omitted, "more curve")}.`)];
}

function network() {
  if (!data.network) return note("The network is too large to draw.");
  return networkFigure(data.network, data.parts, scene?.places(data.parts.length) ?? data.parts.map(() => [0, 0]));
}

function convergence() {
  const { overall, interfaces, newton, omitted } = data.convergence, y = { isLogarithmic: true };
  const curves = [{ name: "whole model", points: overall, colour: INK }, ...interfaces.map(([name, points]) => ({ name, points }))];
  const title = !isTransient && !newton.length ? "Relative error" : "Relative error in the last solve";
  return [
    overall.length > 1 ? chart(title, { label: "iteration", counts: true }, y, curves) : note("The last solve needed no iteration."),
    omitted && note(`This leaves out ${count(omitted, "quicker interface")}.`),
    newton.length > 1 && chart("Relative change in Newton's method", { label: "step", counts: true }, y, [{ points: newton }]),
  ];
}

function parts() {
  const ofU = (...cells) => (hasU && !named.length ? cells : []);
  const rows = rowsOf("subdomains", ({ min, max, unknowns, ranks }) => [...ofU(min, max), unknowns, rankList(ranks)]);
  return table(["part", ...ofU(...rangeHeadings("u")), "unknowns", "ranks"], rows, omitted.subdomains);
}

function seconds() {
  const { total, ...phases } = summary.seconds;
  return [
    table(["phase", "seconds", ""], Object.entries(phases).map(([name, time]) => [name, { figure: format(time, 3) }, bar(0, time / total)])),
    note(`The run took ${format(total, 3)} s and ${count(summary.iterations, "iteration")} on ${count(summary.ranks, "rank")}.`),
  ];
}

function model() {
  const { paths, texts, overrides } = data.model;
  return [
    texts.map((text, index) => html("details", {}, html("summary", {}, paths[index]), html("pre", {}, text))),
    overrides.length > 0 && html("pre", {}, overrides.map((it) => (it === "--steady" ? it : `--set ${it}`)).join("\n")),
  ];
}

const warnings = summary.warnings.length + (omitted.warnings ?? 0);
show(summary.title ?? data.file, [[summary.status, summary.status], warnings && ["warned", count(warnings, "warning")]], facts(), [
  section("outcome", `Why the run ${summary.status}`, outcome()),
  section("warnings", "Warnings", list(summary.warnings, omitted.warnings && `and ${omitted.warnings} more`)),
  section("results", "Results", results()),
  named.length === 0 && section("flows", "Flows", hasU && flows()),
  named.length > 0 && hasU && fieldSection("u", summary, omitted),
  named.map(([name, tables]) => fieldSection(name, tables, omitted.fields[name])),
  section("forces", "Forces", loads()),
  section("cooling", "Coolants and fluids", cooling()),
  section("field", named.length ? "Fields" : "Field", scene && new Viewer(scene, data.parts, data.file, summary.reason && `from a ${summary.status} run`).elements()),
  section("probes", isTransient ? "Histories" : "Along lines", curves()),
  section("sensitivities", "Sensitivities", sensitivities()),
  section("model", "Model", model()),
  columns(section("subdomains", "Parts", parts()), section("seconds", "Where the time went", seconds())),
  columns(section("network", "Agents", network()), section("convergence", "Convergence", convergence())),
], data.file);
