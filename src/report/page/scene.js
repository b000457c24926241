// The surface, its fields and the camera. Positions are centred, and scaled by the model's diagonal.

/** A field whose values differ by less than this share is uniform. */
const NOISE = 1e-7;

class Scene {
  constructor(picture) {
    this.picture = picture;
    this.is3d = picture.dimension === 3;
    this.points = decode(picture.points, Float32Array);
    this.triangles = decode(picture.triangles, Uint32Array);
    this.fields = new Map(picture.fields.map(({ name, label, ranges, values }) =>
      [name, { label: entry(data.labels, name) ?? label, ranges, codes: decode(values, Uint16Array) }]));
    this.arrows = picture.arrows &&
      { ...picture.arrows, points: decode(picture.arrows.points, Float32Array), vectors: decode(picture.arrows.vectors, Int16Array) };
    this.owners = new Int32Array(this.triangles.length / 3);
    this.patches = picture.patches.map(([part, end, plane], index) => ({ part, plane, start: picture.patches[index - 1]?.[1] ?? 0, end }));
    this.patches.forEach(({ part, start, end }) => this.owners.fill(part, start, end));
    this.outside = this.patches.filter(({ plane }) => plane === null);
    this.outsideTriangles = this.triangles.subarray(0, 3 * this.outside.at(-1).end);
    this.normals = this.is3d ? smoothNormals(this.points, this.outsideTriangles) : [];
    const [width, height] = [0, 1].map((axis) => extremes(this.points.filter((_, index) => index % 3 === axis))).map(([a, b]) => b - a);
    /** Round factors on x and y that make a slender 2D model fill the picture. */
    this.widening = [height / width, width / height / 4].map((ratio) => (this.is3d || ratio < 3 ? 1 : Number(ratio.toPrecision(1))));
    this.setStretch(!this.is3d && Math.max(height / width, width / height / 2) > 30);
  }

  setStretch(isOn) {
    [this.isStretched, this.stretch] = [isOn, isOn ? this.widening : [1, 1]];
    this.resetCamera();
  }

  resetCamera() {
    Object.assign(this, { zoom: 1, shift: [0, 0], turn: this.is3d ? 0.55 : 0, tilt: this.is3d ? 0.55 : Math.PI / 2 });
    this.fitFrame();
  }

  /** Looks along an axis. */
  face(axis) {
    Object.assign(this, { zoom: 1, shift: [0, 0], turn: axis === 0 ? Math.PI / 2 : 0, tilt: axis === 2 ? Math.PI / 2 : 0 });
    this.fitFrame();
  }

  fitFrame() {
    const flat = this.project(this.points, 1, [0, 0]);
    this.frame = [0, 1].map((axis) => extremes(flat.filter((_, index) => index % 3 === axis)));
  }

  /** The directions on the screen: to the right, down, and towards the eye. `z` is up in 3D. */
  axes() {
    const [ct, st, ce, se] = [Math.cos(this.turn), Math.sin(this.turn), Math.cos(this.tilt), Math.sin(this.tilt)];
    return [[ct, st, 0], [se * st, -se * ct, -ce], [ce * st, -ce * ct, se]];
  }

  project(points, scale, origin) {
    const screen = new Float64Array(points.length);
    this.axes().forEach(([a, b, c], axis) => {
      const start = origin[axis] ?? 0, factor = scale * (this.stretch[axis] ?? 1);
      for (let at = 0; at < points.length; at += 3) {
        screen[at + axis] = start + factor * (a * points[at] + b * points[at + 1] + c * points[at + 2]);
      }
    });
    return screen;
  }

  /** The pixels for a unit of length, and the pixel of the model's centre. */
  lens(width, height) {
    const [[x0, x1], [y0, y1]] = this.frame;
    const scale = 0.9 * this.zoom * Math.min(width / (x1 - x0), height / (y1 - y0));
    return [scale, [width / 2 + scale * (this.shift[0] - (x0 + x1) / 2), height / 2 + scale * (this.shift[1] - (y0 + y1) / 2)]];
  }

  /** How far each vertex of the outside lies beyond a plane, on the side of the eye. Without a plane, none does. */
  beyond(plane) {
    const distances = new Float32Array(this.points.length / 3), { centre, size, vertices } = this.picture;
    if (!plane) return distances;
    const side = this.axes()[2][plane.axis] < 0 ? -1 : 1, level = (plane.at - centre[plane.axis]) / size;
    for (let vertex = 0; vertex < vertices[0]; vertex++) distances[vertex] = side * (this.points[3 * vertex + plane.axis] - level) + 1e-7;
    return distances;
  }

  values(name, step) {
    const { ranges, codes } = this.fields.get(name), [low, high] = ranges[step], length = this.points.length / 3;
    const value = (code) => (code === NO_VALUE ? NaN : low + ((high - low) * code) / (NO_VALUE - 1));
    return Float64Array.from(codes.subarray(step * length, (step + 1) * length), value);
  }

  /** A field's lowest and highest value in one step, or else in all. */
  extremes(name, step) {
    const { ranges } = this.fields.get(name);
    return extremes(ranges[step] ?? ranges.flat());
  }

  /** The field to show first. Where the first is uniform, the stress matters more, or else a field that varies. */
  mainField() {
    const varies = (name) => {
      const [low, high] = this.extremes(name);
      return widened([low, high], NOISE)[1] === high;
    };
    const [first, ...others] = this.picture.fields.filter(({ name, label }) => name === label).map(({ name }) => name);
    return varies(first) ? first : this.fields.has("von_mises") ? "von_mises" : others.find(varies) ?? first;
  }

  /** For each step, the share of the field's whole range that it spans. */
  spans(name) {
    const [low, high] = widened(this.extremes(name), NOISE);
    return this.fields.get(name).ranges.map(([a, b]) => (b - a) / (high - low));
  }

  /** The step to show first: the last, unless the field has faded by then, as between two pulses. */
  telling(name) {
    const spans = this.spans(name), [, widest] = extremes(spans);
    return widest > 0.02 && spans.at(-1) < widest / 3 ? spans.lastIndexOf(widest) : spans.length - 1;
  }

  /** A round factor that makes the largest displacement visible. */
  exaggeration() {
    const [, largest] = this.extremes("displacement");
    return largest > 0 ? Math.max(1, Number(((0.06 * this.picture.size) / largest).toPrecision(1))) : 1;
  }

  deformed(step) {
    const [points, factor] = [this.points.slice(), this.exaggeration() / this.picture.size];
    ["disp_x", "disp_y", "disp_z"].slice(0, this.picture.dimension).forEach((name, axis) =>
      this.values(name, step).forEach((value, vertex) => (points[3 * vertex + axis] += factor * value || 0)));
    return points;
  }

  /** The tails and the tips of the flow's arrows. Each has its node in its middle, and grows with the root of the speed. */
  arrowEnds(step) {
    const { points, vectors, spacing } = this.arrows, own = vectors.subarray(step * points.length);
    return [-0.6, 0.6].map((end) => points.map((x, at) => {
      const first = at - (at % 3), length = Math.hypot(...own.subarray(first, first + 3));
      return x + ((end * spacing * own[at]) / (this.picture.size * Math.sqrt(32767 * length)) || 0);
    }));
  }

  /** Where the middle of each part is on the screen. */
  places(parts) {
    const screen = this.project(this.points, 1, [0, 0]), sums = Array.from({ length: parts }, () => [0, 0, 0]);
    this.outsideTriangles.forEach((vertex, corner) => {
      const sum = sums[this.owners[Math.floor(corner / 3)]];
      [sum[0], sum[1], sum[2]] = [sum[0] + screen[3 * vertex], sum[1] + screen[3 * vertex + 1], sum[2] + 1];
    });
    // Rounded, so that parts in a row stay in it.
    return sums.map(([x, y, corners]) => [x, y].map((sum) => Math.round((200 * sum) / corners) || 0));
  }
}

