// Curves on two axes.

/** A chart of curves, each with a `name`, `points`, and perhaps a `colour`. A null value leaves a gap. */
function chart(title, xLabel, curves, { isLogarithmic = false, counts = false } = {}) {
  const [width, height, right, top, bottom] = [520, 280, 496, 10, 238];
  const lift = (y) => (y === null ? NaN : isLogarithmic ? Math.log10(y) : y);
  const points = curves.flatMap((curve) => curve.points);
  const xRange = widened(extremes(points.map(([x]) => x)));
  const [low, high] = widened(extremes(points.map(([, y]) => lift(y))));
  const margin = 0.04 * (high - low);
  const yRange = isLogarithmic ? [Math.floor(low), Math.ceil(high)] : [low - margin, high + margin];
  const yMarks = ticks(yRange, 5).filter((y) => !isLogarithmic || Number.isInteger(y));
  const yLabel = (y) => (isLogarithmic ? `1e${y}` : format(y, 10));
  const left = Math.max(64, ...yMarks.map((y) => 8 + 8 * yLabel(y).length));
  const across = (x) => left + ((x - xRange[0]) / (xRange[1] - xRange[0])) * (right - left);
  const up = (y) => bottom - ((y - yRange[0]) / (yRange[1] - yRange[0])) * (bottom - top);
  const rule = (x1, y1, x2, y2) => svg("line", { x1, y1, x2, y2, stroke: "#e6e9ed" });

  const xTicks = ticks(xRange, 6).filter((x) => !counts || Number.isInteger(x)).map((x) => [
    rule(across(x), top, across(x), bottom),
    svg("text", { x: across(x), y: bottom + 16, "text-anchor": "middle" }, format(x, 10)),
  ]);
  const yTicks = yMarks.map((y) => [
    rule(left, up(y), right, up(y)),
    svg("text", { x: left - 6, y: up(y) + 4, "text-anchor": "end" }, yLabel(y)),
  ]);
  const colour = (curve, index) => curve.colour ?? COLOURS[index % COLOURS.length];
  const paths = curves.map((curve, index) => {
    const has = (point) => point && Number.isFinite(lift(point[1]));
    const moves = curve.points.map((point, at) => {
      if (!has(point)) return "";
      const place = `${across(point[0]).toFixed(1)} ${up(lift(point[1])).toFixed(1)}`;
      return has(curve.points[at - 1]) ? `L${place}` : `M${place}h0`;
    });
    const pen = { fill: "none", stroke: colour(curve, index), "stroke-width": 2, "stroke-linecap": "round" };
    return svg("path", { d: moves.join(""), ...pen, "stroke-linejoin": "round" }, svg("title", {}, curve.name));
  });
  const label = svg("text", { x: (left + right) / 2, y: height - 6, "text-anchor": "middle" }, xLabel);
  return html("div", { class: "chart" },
    html("h3", {}, title),
    svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img" }, xTicks, yTicks, paths, label),
    curves.length > 1 && legend(curves.map((curve, index) => [curve.name, colour(curve, index)])));
}

