// The page of a sweep: its best and worst run, the table of all, and each output against each varied value.

const { runs, varied, outputs } = data;
/** The table shows this many runs until all are asked for, and the page draws this many charts. */
const [FIRST_ROWS, MOST_CHARTS] = [100, 18];
/** The style sheet prints this many columns beside the remarks. */
const PRINTED_COLUMNS = 9;

const isAnswer = (run) => runs[run].reason === null;
const describe = (run) => runs[run].set.map((value, index) => `${varied[index]} = ${formatSetting(value)}`).join(", ");

/** The different values of each varied name: numbers in their order, and texts as they were given. */
const levels = varied.map((_, index) => {
  const values = [...new Set(runs.map(({ set }) => set[index]))], isNumeric = values.every((it) => typeof it === "number");
  if (isNumeric) values.sort((a, b) => a - b);
  return { values, isNumeric, ranks: new Map(values.map((value, rank) => [value, rank])) };
});
const levelOf = (run, index) => levels[index].ranks.get(runs[run].set[index]);
const varies = ({ cells }) => new Set(cells.filter(Boolean).map((cell) => cell[2])).size > 1;

/** What the reader has chosen. `only` has, for each varied name, the rank of the one value to show, or -1. */
const view = { output: Math.max(0, outputs.findIndex(varies)), sign: 1, only: varied.map(() => -1), order: null, rows: FIRST_ROWS };

const chosenRuns = () => [...runs.keys()].filter((run) => view.only.every((rank, index) => rank < 0 || rank === levelOf(run, index)));

/** The runs that have a value of the chosen output, from the best to the worst. None if all have the same. */
function ranking(chosen) {
  const cells = outputs[view.output]?.cells ?? [];
  const ranked = chosen.filter((run) => cells[run]).sort((a, b) => view.sign * (cells[a][0] - cells[b][0]));
  return ranked.length && cells[ranked[0]][2] !== cells[ranked.at(-1)][2] ? ranked : [];
}

function verdict(ranked, chosen) {
  if (!outputs.length) return note("No run has a result to compare.");
  const { name, unit, cells } = outputs[view.output];
  if (!ranked.length) return note(`The runs that are shown do not differ in ${name}.`);
  const card = (kind, run) => html("div", { class: `card ${kind}` },
    html("div", {}, `${kind}: ${describe(run)}`), html("strong", {}, joined(" ", typeset(cells[run][2]), unit)));
  const [value, bar] = cells[ranked[0]];
  const ties = ranked.slice(1).filter((run) => Math.abs(cells[run][0] - value) <= bar + cells[run][1]).length;
  const lacking = chosen.filter((run) => isAnswer(run) && !cells[run]).length;
  return [
    html("div", { class: "cards" }, card("best", ranked[0]), card("worst", ranked.at(-1))),
    ties && html("p", {}, `The error bars cannot tell the best from ${count(ties, "other run")}.`),
    lacking && html("p", {}, `The ranking leaves out ${count(lacking, "run")} without a value of ${name}.`),
  ];
}

function runsTable(ranked, chosen) {
  const mark = (run) => (run === ranked[0] ? "best" : run === ranked.at(-1) ? "worst" : isAnswer(run) ? "" : "failed");
  const keys = [...varied.map((_, index) => (run) => levelOf(run, index)), ...outputs.map(({ cells }) => (run) => cells[run]?.[0])];
  // A table that is cut short starts with the best runs.
  const order = view.order ?? (chosen.length > FIRST_ROWS && { column: varied.length + view.output, sign: view.sign });
  const key = keys[order.column], isKnown = (run) => key(run) !== undefined;
  const sorted = key ? chosen.toSorted((a, b) => isKnown(b) - isKnown(a) || order.sign * (key(a) - key(b)) || 0) : chosen;
  const shown = sorted.filter((run, place) => place < view.rows || ["best", "worst"].includes(mark(run)));
  const heading = (text, column) => {
    const sign = order.column === column ? order.sign : 0;
    return html("a", { href: "#runs", onclick: (event) => { event.preventDefault(); update({ order: { column, sign: -sign || 1 } }); } },
      text, ["", " ▲", " ▼"].at(sign));
  };
  const remark = (run) => {
    const { status, warnings } = runs[run];
    return joined(", ", isAnswer(run) && mark(run), status !== "converged" && status, warnings && count(warnings, "warning"));
  };
  const cells = (run) => [
    remark(run),
    ...runs[run].set.map((value, index) => (levels[index].isNumeric ? { figure: formatSetting(value) } : formatSetting(value))),
    ...outputs.map((output) => readingCell(output.cells[run])),
  ];
  const headings = [...varied.map(labelOf), ...outputs.map(({ name, unit }) => titled(name, unit))].map(heading);
  const whole = table(["", ...headings], shown.map(cells), 0, (row) => mark(shown[row]));
  // The reason takes the place of the outputs that a failed run lacks.
  whole?.querySelectorAll("tbody tr").forEach((row, place) => {
    if (isAnswer(shown[place])) return;
    [...row.cells].slice(1 + varied.length).forEach((cell) => cell.remove());
    row.append(html("td", { class: "reason", colspan: outputs.length || 1 }, data.reasons[runs[shown[place]].reason]));
  });
  return [
    whole,
    shown.length < chosen.length && html("p", {}, `The table shows ${format(shown.length)} of ${count(chosen.length, "run")}. `,
      html("button", { id: "all", onclick: () => update({ rows: Infinity }) }, "Show all")),
    headings.length > PRINTED_COLUMNS && html("p", { class: "note paper" }, `On screen, the table has ${count(headings.length - PRINTED_COLUMNS, "more column")}.`),
    data.omitted && note(`The runs' summaries have ${count(data.omitted, "more output")}.`),
  ];
}

/** The colour of each run and the legend, by the values of one varied name. Many numbers get a scale. */
function colouring(index) {
  const { values } = levels[index], isFew = values.length <= COLOURS.length;
  const colour = (rank) => (isFew ? COLOURS[rank] : `rgb(${rampColour(rank / (values.length - 1)).map((it) => 0.85 * it)})`);
  const listed = isFew ? [...values.keys()] : [0, 0.25, 0.5, 0.75, 1].map((share) => Math.round(share * (values.length - 1)));
  return { colour: (run) => colour(levelOf(run, index)), key: listed.map((rank) => [`${varied[index]} = ${formatSetting(values[rank])}`, colour(rank)]) };
}

/** An output against one varied name, with a curve for each combination of the others. */
function trend({ name, unit, cells }, along, others, chosen, ranked) {
  const { values, isNumeric } = levels[along], x = (run) => (isNumeric ? runs[run].set[along] : levelOf(run, along));
  const series = new Map();
  for (const run of chosen.toSorted((a, b) => x(a) - x(b))) {
    const key = others.map((index) => levelOf(run, index)).join();
    series.set(key, series.get(key) ?? []).get(key).push(run);
  }
  series.forEach((members, key) => members.some((run) => cells[run]) || series.delete(key));
  const isFew = series.size <= COLOURS.length, scale = !isFew && colouring(others[0]);
  const curves = [...series.values()].map((members) => ({
    name: others.map((index) => `${varied[index]} = ${formatSetting(runs[members[0]].set[index])}`).join(", "),
    points: members.map((run) => [x(run), cells[run]?.[0] ?? null, cells[run]?.[1]]),
    width: !isNumeric ? 0 : isFew ? 1.5 : 0.6,
    dots: chosen.length > 100 ? 3 : 6,
    ...(scale && { colour: scale.colour(members[0]) }),
  }));
  // Values that crowd at the low end, such as 1, 10 and 100, are spread by a logarithmic axis.
  const isLogarithmic = isNumeric && values[0] > 0 && values.at(-1) >= 100 * values[0] && values[(values.length - 1) >> 1] < values.at(-1) / 5 && values.length > 2;
  const rings = ranked.length ? [[ranked[0], "best"], [ranked.at(-1), "worst"]].map(([run, words]) => [x(run), cells[run][0], words]) : [];
  const xAxis = { label: labelOf(varied[along]), isLogarithmic, counts: values.every(Number.isInteger), names: !isNumeric && values.map(formatSetting) };
  return chart(`${name} against ${varied[along]}`, xAxis, { label: titled(name, unit) }, curves, { rings, key: scale && scale.key });
}

function trends(ranked, chosen) {
  const free = [...varied.keys()].filter((index) => view.only[index] < 0 && levels[index].values.length > 1);
  const first = outputs[view.output], all = first ? [first, ...outputs.filter((output) => output !== first && varies(output))] : [];
  const drawn = all.slice(0, Math.max(1, Math.floor(MOST_CHARTS / free.length)));
  const charts = drawn.map((output) => free.map((along) =>
    trend(output, along, free.filter((index) => index !== along), chosen, output === first ? ranked : [])));
  return columns(charts) && [
    columns(charts),
    note(joined(" ", "A whisker is a run's error bar, which may be smaller than its dot. A gap is a run without a value.",
      drawn.length < all.length && `To draw one of the ${count(all.length - drawn.length, "other output")}, rank the runs by it.`)),
  ];
}

const [verdictBox, comparison] = [html("div", { id: "verdict" }), html("div", {})];

function update(change) {
  Object.assign(view, change);
  const chosen = chosenRuns(), ranked = ranking(chosen);
  verdictBox.replaceChildren(html("div", {}, verdict(ranked, chosen)));
  comparison.replaceChildren(html("div", {},
    section("runs", "Runs", runsTable(ranked, chosen)), section("trends", "Trends", trends(ranked, chosen))));
}

function controls() {
  const ranker = dropdown("ranked", "Rank by", outputs.map(({ name }) => name), (output) => update({ output }));
  ranker.querySelector("select").selectedIndex = view.output;
  const filter = ({ values }, index) => values.length > 1 && dropdown(`only-${index}`, varied[index], ["all", ...values.map(formatSetting)],
    (choice) => update({ only: view.only.with(index, choice - 1) }));
  return html("div", { class: "controls" },
    ranker, dropdown("sense", "", ["the lowest is best", "the highest is best"], (choice) => update({ sign: choice ? -1 : 1 })),
    varied.length > 1 && levels.map(filter));
}

const [failed, warned] = [runs.filter(({ reason }) => reason !== null).length, runs.filter(({ warnings }) => warnings).length];
update({});
show(data.title || "Sweep",
  [failed < runs.length && ["converged", `${format(runs.length - failed)} solved`], failed && ["failed", `${format(failed)} without a result`],
    warned && ["warned", `${format(warned)} with warnings`]],
  [`a sweep of ${count(runs.length, "run")}`, levels.map(({ values }, index) => `${count(values.length, "value")} of ${varied[index]}`)].flat(),
  [
    section("outcome", "Runs without a result", list(tallyLines(data.failures, runs.length, describe))),
    section("warnings", "Warnings", list(tallyLines(data.runWarnings, runs.length, describe))),
    section("results", "Best and worst", outputs.length > 0 && controls(), verdictBox),
    comparison,
  ]);
