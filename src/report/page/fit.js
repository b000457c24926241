// The page of a fit: the parameters that it found, and how well the model then meets the measurements.

/** Beyond this correlation, the data hardly tell two parameters apart. */
const STRONG = 0.95;

function parameters() {
  const row = ({ name, printed, found: { value, standard_error: error, model_error, start, bounds, at_bound } }) => [
    labelOf(name) === name ? name : `${name}: ${labelOf(name)}`,
    { figure: html("strong", {}, printed === null ? "–" : typeset(printed)) },
    { figure: error === null ? "cannot be told" : value ? `${format((100 * error) / Math.abs(value), 2)}%` : "–" },
    { figure: format(model_error, 2) },
    start,
    ...bounds.map((bound) => bound ?? { figure: "none" }),
    at_bound ? html("span", { class: "status warned" }, "at a bound") : "",
  ];
  const headings = ["parameter", "value ± standard error", "relative standard error", "model error", "start", "lower bound", "upper bound", ""];
  return data.parameters.length > 0 && [
    sparseTable(headings, data.parameters.map(row)),
    note("The standard error comes from the scatter of the residuals. The model error is how far the error bars of the probes could move the value."),
  ];
}

function agreement() {
  const row = ({ name, count, rms, mean, largest, line }) =>
    [titled(name, unitOf(name)), count, ...[format(rms, 3), signed(mean, 2), signed(largest, 3)].map((figure) => ({ figure })), line];
  return table(["probe", "measurements", "RMS residual", "mean residual", "largest residual", "on line of the data"], data.probes.map(row));
}

function comparison({ name, along, series, isMixed, count: all }) {
  const drawn = series.reduce((sum, { points }) => sum + points.length, 0), dots = drawn > 1000 ? 2 : drawn > 100 ? 3 : 5;
  const [x, unit] = [{ label: along ? labelOf(along) : "line of the data file", counts: !along }, unitOf(name)];
  const width = 370, isAlone = series.length === 1, hasLine = along && !isMixed;
  const curves = (pick, style) => series.map(({ set, points }, index) => ({
    name: set.map(([key, value]) => `${key} = ${formatSetting(value)}`).join(", "), points: points.map(pick), colour: COLOURS[index], ...style,
  }));
  const scatter = (pick) => curves(pick, { width: 0, dots });
  const computed = curves(([at, , value]) => [at, value], { name: "", ...(hasLine ? { width: 1.5 } : { width: 0, dots: 0.6 * dots }), ...((isAlone || !hasLine) && { colour: INK }) });
  const both = [...scatter(([at, measured]) => [at, measured]), ...computed];
  const ends = extremes(series.flatMap(({ points }) => points.flatMap(([, measured, value]) => [measured, value])));
  const level = { points: extremes(series.flatMap(({ points }) => points.map(([at]) => at))).map((at) => [at, 0]), colour: INK, width: 1 };
  return [
    html("div", { class: "columns thirds" },
      chart(`${name}: measured${isAlone ? "" : " (dots)"} and computed`, x, { label: titled(name, unit) }, both, { width, key: isAlone && [["measured", COLOURS[0]], ["computed", INK]] }),
      chart(`${name}: residuals`, x, { label: titled("computed less measured", unit) }, [...scatter(([at, , , residual]) => [at, residual]), level], { width }),
      chart(`${name}: measured against computed`, { label: titled("computed", unit) }, { label: titled("measured", unit) },
        [...scatter(([, measured, value]) => [value ?? measured, value === null ? null : measured]), { ...level, points: ends.map((end) => [end, end]) }], { width })),
    drawn < all && note(`The charts show ${format(drawn)} of the ${count(all, "measurement")} of ${name}: an even sample, and the largest residuals.`),
  ];
}

function correlation() {
  const names = data.parameters.map(({ name }) => name), matrix = data.correlation ?? [];
  const cell = (value, isDiagonal) =>
    value === null ? null : { figure: html(Math.abs(value) > STRONG && !isDiagonal ? "mark" : "span", {}, value.toFixed(3)) };
  const rows = names.map((name, row) => [name, ...names.map((_, column) => cell(matrix[row]?.[column] ?? null, row === column))]);
  return names.length > 1 && matrix.length > 0 &&
    [table(["", ...names], rows), note("Near 1 or -1, a change of one parameter can make up for a change of the other.")];
}

const warningLines = [...data.warnings, ...tallyLines(data.runWarnings, data.runs).filter((line) => line && !data.warnings.includes(line[1]))];
show(data.title || "Fit",
  [[data.status === "converged" ? "converged" : "failed", data.status], warningLines.length && ["warned", count(warningLines.length, "warning")]],
  [`a fit of ${count(data.parameters.length, "parameter")} to ${count(data.measurements, "measurement")}`],
  [
    section("outcome", "Why the fit failed", data.reason && [html("p", {}, data.reason), html("p", {}, "The values below are the last that it reached.")]),
    section("warnings", "Warnings", list(warningLines)),
    section("results", "Parameters", parameters()),
    section("residuals", "Measured and computed", agreement(), data.probes.map(comparison),
      data.probes.length > 0 && note("A residual is the computed value less the measured one. Residuals that follow a pattern point to something that the model lacks."),
      data.omitted && note(`The fit has ${count(data.omitted, "more probe")}.`)),
    section("correlation", "Correlation of the parameters", correlation()),
  ]);
