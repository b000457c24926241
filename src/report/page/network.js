// The agents: a solver for each part, near where the part is, and a relaxer wherever two touch.

/** Spreads the nodes over a box. Those of a small network also push each other away, since parts may be concentric. */
function arrange(places, links, [width, height]) {
  const fit = (nodes) => {
    const [[x0, x1], [y0, y1]] = [0, 1].map((axis) => widened(extremes(nodes.map((node) => node[axis]))));
    return nodes.map(([x, y]) => [((x - x0) / (x1 - x0)) * width, ((y - y0) / (y1 - y0)) * height]);
  };
  const nodes = fit(places);
  if (nodes.length > 40 || nodes.length < 2) return nodes;
  const ideal = 0.8 * Math.sqrt((width * height) / nodes.length);
  const homes = nodes.map((node) => [...node]);
  nodes.forEach((node, index) => [Math.cos, Math.sin].forEach((wave, axis) => (node[axis] += 9 * wave(2.4 * index))));
  const push = (a, b, strength) => {
    const offset = [a[0] - b[0], a[1] - b[1]];
    const distance = Math.hypot(...offset) + 1e-6;
    const move = Math.max(-5, Math.min(5, strength(distance))) / distance;
    offset.forEach((part, axis) => ([a[axis], b[axis]] = [a[axis] + move * part, b[axis] - move * part]));
  };
  for (let round = 0; round < 300; round++) {
    nodes.forEach((a, index) => nodes.slice(index + 1).forEach((b) => push(a, b, (d) => (ideal / d) ** 2)));
    links.forEach(([a, b]) => push(nodes[a], nodes[b], (d) => (ideal - d) / ideal));
    nodes.forEach((node, index) => push(node, [...homes[index]], (d) => -d / ideal));
  }
  return fit(nodes);
}

/** The drawing of the network. `places` has each part's position in the picture. */
function networkFigure({ field, ranks, relaxers }, names, places) {
  const [width, height, margin] = [520, names.length > 8 ? 400 : 280, [70, 34]];
  const box = [width - 2 * margin[0], height - 2 * margin[1]];
  const nodes = arrange(places, relaxers.map((relaxer) => relaxer.parts), box);
  const radius = Math.min(13, 90 / Math.sqrt(names.length));
  const [, strongest] = extremes(relaxers.map(({ flow }) => Math.abs(flow)));

  const links = relaxers.map(({ name, parts, flow, relaxation }) => {
    const [[x1, y1], [x2, y2]] = parts.map((part) => nodes[part]);
    const thickness = (radius / 13) * (1.2 + 4 * (Math.abs(flow) / strongest || 0));
    const [x, y, r] = [(x1 + x2) / 2, (y1 + y2) / 2, 0.55 * radius];
    return svg("g", { class: "relaxer" },
      svg("title", {}, `${name}: ${relaxation}, flow of ${field} ${format(flow)}`),
      svg("line", { x1, y1, x2, y2, stroke: "#aab3be", "stroke-width": thickness }),
      svg("path", { d: `M${x - r} ${y}L${x} ${y - r}L${x + r} ${y}L${x} ${y + r}Z`, fill: "white", stroke: "#5d6875" }));
  });
  const colour = (rank) => COLOURS[rank % COLOURS.length] ?? "#aab3be";
  const solvers = nodes.map(([x, y], part) => {
    const label = names[part].length > 22 ? `${names[part].slice(0, 21)}…` : names[part];
    return svg("g", { class: "solver" },
      svg("title", {}, `${names[part]}: rank ${rankList(ranks[part])}`),
      svg("circle", { cx: x, cy: y, r: radius, fill: colour(ranks[part]?.[0]) }),
      names.length <= 40 && svg("text", { class: "name", x, y: y + radius + 14, "text-anchor": "middle" }, label));
  });
  const leads = [...new Set(ranks.map((hosts) => hosts?.[0]))].filter(Number.isInteger).sort((a, b) => a - b);
  return [
    svg("svg", { viewBox: `${-margin[0]} ${-0.6 * margin[1]} ${width} ${height}`, role: "img" }, links, solvers),
    leads.length > 1 && leads.length <= COLOURS.length && legend(leads.map((rank) => [`rank ${rank}`, colour(rank)])),
    note(`A circle is a part's solver, coloured by its first rank. A diamond is a relaxer, and its line grows with the flow of ${field}.`),
  ];
}

const rankList = (ranks) => (ranks?.length > 1 ? `${ranks[0]}–${ranks.at(-1)}` : String(ranks?.[0] ?? "–"));

