// Curves and points on two axes, and the colour scale.

const RAMP = [[38, 52, 140], [52, 118, 190], [110, 188, 214], [205, 232, 205], [252, 226, 132], [246, 152, 66],
  [220, 70, 44], [146, 16, 42]];

/** The colour at a fraction of the scale. */
function rampColour(fraction) {
  const place = Math.max(0, Math.min(1, fraction)) * (RAMP.length - 1);
  const stop = Math.min(Math.floor(place), RAMP.length - 2);
  return RAMP[stop].map((low, channel) => Math.round(low + (place - stop) * (RAMP[stop + 1][channel] - low)));
}

/** An axis that covers `values`: where a value lies between its ends, and its ticks with their texts. */
function axis(values, { isLogarithmic, counts, names }, wanted, margin) {
  if (names) {
    const every = Math.ceil(names.length / 12), most = Math.floor((64 * every) / names.length);
    const text = (name) => (name.length > most ? `${name.slice(0, most - 1)}…` : name);
    const marks = names.map((name, index) => [index, text(name)]).filter(([index]) => index % every === 0);
    return { share: (index) => (index + 0.5) / names.length, marks };
  }
  const lift = (value) => (value === null ? NaN : isLogarithmic ? Math.log10(value) : value);
  const [least, most] = widened(extremes(values.map(lift)), 1e-8);
  const [low, high] = isLogarithmic && most - least < 2 ? [Math.floor(least), Math.ceil(most)] : [least - margin * (most - least), most + margin * (most - least)];
  const round = ticks([low, high], wanted).filter((mark) => !(isLogarithmic || counts) || Number.isInteger(mark));
  const isNearOne = round.every((power) => Math.abs(power) <= 4);
  const texts = isLogarithmic ? round.map((power) => (isNearOne ? format(10 ** power) : powerOfTen(power))) : tickTexts(round);
  return {
    share: (value) => (lift(value) - low) / (high - low),
    marks: round.map((mark, index) => [isLogarithmic ? 10 ** mark : mark, texts[index]]),
  };
}

/**
 * A chart. The axes `x` and `y` each have a `label`, and may be `isLogarithmic`, hold `counts`, or have `names` for their
 * whole numbers. A curve has `points` of x, y and perhaps an error bar, where a null leaves a gap. It may have a `name`,
 * a `colour`, the `width` of its line and the size of its `dots`. `rings` mark points, each with a text.
 */
function chart(title, x, y, curves, { rings = [], key, width = 520 } = {}) {
  const [height, right, top, bottom] = [280, width - 28, 12, 238];
  const points = curves.flatMap((curve) => curve.points);
  const yAxis = axis(points.flatMap(([, value, bar]) => (bar ? [value - bar, value + bar] : [value])), y, 5, 0.06);
  const left = Math.max(40, ...yAxis.marks.map(([, text]) => 8 + 6.6 * text.length)) + (y.label ? 22 : 0);
  const xAxisOf = (wanted) => axis(points.map(([at]) => at), x, wanted, curves.some(({ dots }) => dots) ? 0.04 : 0);
  const isCrowded = ({ marks }) => marks.length * Math.max(...marks.map(([, text]) => 7 * text.length + 8)) > right - left;
  const xAxis = [6, 4].map(xAxisOf).find((it) => !isCrowded(it)) ?? xAxisOf(3);
  const across = (value) => Number((left + xAxis.share(value) * (right - left)).toFixed(1));
  const up = (value) => Number((bottom - yAxis.share(value) * (bottom - top)).toFixed(1));
  const rule = (x1, y1, x2, y2, isZero) => svg("line", { x1, y1, x2, y2, stroke: isZero ? "#aab3be" : "#e6e9ed" });
  const text = (x, y, anchor, words, more) => svg("text", { x, y, "text-anchor": anchor, ...more }, words);

  const colour = (curve, index) => curve.colour ?? COLOURS[index % COLOURS.length];
  const paths = curves.map((curve, index) => {
    const has = (point) => point && Number.isFinite(up(point[1])), place = (point) => `${across(point[0])} ${up(point[1])}`;
    const stroke = (moves, thickness, kind) => thickness && moves.length &&
      svg("path", { class: kind, d: moves.join(""), stroke: colour(curve, index), "stroke-width": thickness });
    const shown = curve.points.filter(has);
    const whisker = ([at, value, bar]) => `M${across(at) - 4} ${up(value - bar)}h8m-4 0V${up(value + bar)}m-4 0h8`;
    return svg("g", {}, curve.name && svg("title", {}, curve.name),
      stroke(curve.points.map((point, at) => (!has(point) ? "" : has(curve.points[at - 1]) ? `L${place(point)}` : `M${place(point)}h0`)), curve.width ?? 2, "curve"),
      stroke(shown.filter((point) => point[2]).map(whisker), 1, "whiskers"),
      stroke(shown.map((point) => `M${place(point)}h0`), curve.dots, "dots"));
  });
  const ring = ([at, value, words]) => {
    const side = across(at) > (left + right) / 2 ? -1 : 1;
    return [svg("circle", { cx: across(at), cy: up(value), r: 7, fill: "none", stroke: INK }),
      text(across(at) + 11 * side, up(value) + 4, side < 0 ? "end" : "start", words, { class: "name" })];
  };
  const named = curves.map((curve, index) => [curve.name, colour(curve, index)]).filter(([name]) => name);
  return html("div", { class: "chart" },
    html("h3", {}, title),
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img" },
      xAxis.marks.map(([at, words]) => [rule(across(at), top, across(at), bottom), text(across(at), bottom + 16, "middle", words)]),
      yAxis.marks.map(([at, words]) => [rule(left, up(at), right, up(at), at === 0), text(left - 6, up(at) + 4, "end", words)]),
      paths, rings.map(ring),
      text((left + right) / 2, height - 6, "middle", x.label, { class: "label" }),
      y.label && text(-(top + bottom) / 2, 13, "middle", y.label, { class: "label", transform: "rotate(-90)" })),
    key ? legend(key) : named.length > 1 && legend(named));
}

