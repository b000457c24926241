// The picture of the field, and its controls.

class Viewer {
  /** The viewer writes a `caveat` into the picture, so that it stays with a saved one. */
  constructor(scene, names, file, caveat) {
    Object.assign(this, { scene, names, file, caveat, hidden: new Set(), plane: null, hasContours: true, hasArrows: true, isDeformed: false });
    this.field = scene.mainField();
    this.step = scene.telling(this.field);
    // On the scale of all steps, a field that differs little from place to place would have one colour.
    const span = scene.spans(this.field)[this.step];
    this.fitsStep = span > 1e-3 && span < 0.2;
    this.canvas = html("canvas", { role: "img", "aria-label": "The field on the model" });
    this.readout = html("output", { id: "readout" });
    this.limits = [0, 1].map((end) =>
      html("input", { type: "number", step: "any", "aria-label": end ? "highest" : "lowest", onchange: () => this.request() }));
    this.request();
    this.listen();
  }

  elements() {
    const { fields, vertices, isRough, planes, times, written, lacksFluxes } = this.scene.picture;
    const options = fields.map(({ name }) => html("option", { value: name, ...(name === this.field && { selected: "" }) }, this.scene.fields.get(name).label));
    const tick = (id, label, key) => this.checkbox(label, this[key], (isOn) => (this[key] = isOn), { id });
    const showPart = (part) => (isOn) => this.hidden[isOn ? "delete" : "add"](part);
    const parts = this.scene.outside.map(({ part }) => part);
    return [
      html("div", { class: "controls" },
        html("select", { id: "shown", "aria-label": "field", onchange: (event) => this.select(event.target.value) }, options),
        html("label", {}, "scale", this.limits[0], "to", this.limits[1]),
        times?.length > 1 && tick("fitted", "fit to each step", "fitsStep"),
        tick("contours", "contours", "hasContours"),
        this.scene.arrows && tick("arrows", "arrows", "hasArrows"),
        this.scene.fields.has("displacement") && tick("deformed", "deformed", "isDeformed"),
        this.scene.widening.some((factor) => factor > 1) &&
          this.checkbox("stretched", this.scene.isStretched, (isOn) => this.scene.setStretch(isOn), { id: "stretched" }),
        html("button", { onclick: () => { this.scene.resetCamera(); this.request(); } }, "Reset view"),
        html("button", { onclick: () => this.save() }, "Save picture")),
      this.canvas,
      planes.length > 0 && this.cutter(planes),
      times?.length > 1 && this.slider(times),
      this.readout,
      parts.length > 1 && parts.length <= 60 &&
        html("div", { class: "controls", id: "parts" }, parts.map((part) => this.checkbox(this.names[part], true, showPart(part)))),
      html("p", { class: "note screen" }, this.scene.is3d ? "Drag to turn, and drag with Shift to move." : "Drag to move.", " Scroll with Ctrl, or pinch, to zoom."),
      note([
        `▲ and ▼ are the extremes of the whole model${times ? " at this time" : ""}${this.scene.is3d ? ", and may lie under the surface" : ""}.`,
        this.scene.arrows && `The arrows show the flow${this.scene.is3d ? " through the walls" : ""}. Their length grows with the root of the speed, up to ${format(this.scene.arrows.speed, 3)}.`,
        vertices[0] < vertices[1] && `The picture keeps ${vertices[0].toLocaleString("en")} of ${count(vertices[1], "point")}.`,
        isRough && "That is too few to keep every shape and every detail of the field.",
        times?.length < written && `It shows ${times.length} of the ${written} written steps.`,
        this.scene.is3d && planes.length === 0 && "The page has no room for cuts through this model.",
        lacksFluxes && "The fluxes of the named fields are left out, to make room.",
        [...this.scene.fields.values()].some(({ codes }) => codes.includes(NO_VALUE)) && "A part is grey where it lacks the field.",
      ].filter(Boolean).join(" ")),
    ];
  }

  checkbox(label, isOn, change, attributes = {}) {
    const onchange = () => { change(box.checked); this.request(); };
    const box = html("input", { type: "checkbox", onchange, ...attributes });
    box.checked = isOn;
    return html("label", {}, box, label);
  }

  /** The controls of the cut. Each axis starts at its first plane, which is the most telling. */
  cutter(planes) {
    const axes = [0, 1, 2].filter((axis) => planes.some((plane) => plane.axis === axis)), shown = html("output", { id: "position" });
    let stops = [];
    const go = (stop) => {
      this.plane = stops[stop] ?? null;
      slider.disabled = face.disabled = !this.plane;
      shown.value = this.cutText();
      this.request();
    };
    const slider = html("input", { id: "plane", type: "range", disabled: "", value: 0, "aria-label": "position of the cut", oninput: () => go(slider.value) });
    const face = html("button", { id: "face", disabled: "", onclick: () => { this.scene.face(this.plane.axis); this.request(); } }, "Face the cut");
    const choose = (choice) => {
      const along = planes.map((plane, index) => ({ ...plane, index })).filter(({ axis }) => axis === axes[choice - 1]);
      stops = along.toSorted((a, b) => a.at - b.at);
      Object.assign(slider, { max: Math.max(0, stops.length - 1), value: stops.indexOf(along[0]) });
      go(slider.value);
    };
    return html("div", { class: "controls" }, dropdown("cut", "Cut", ["none", ...axes.map((axis) => `along ${"xyz"[axis]}`)], choose), slider, shown, face);
  }

  cutText() {
    if (!this.plane) return "";
    const { axis, at } = this.plane, { size, centre } = this.scene.picture;
    const digits = digitsFor([centre[axis] - size / 2, centre[axis] + size / 2]);
    return `${"xyz"[axis]} = ${format(Math.abs(at) < 1e-9 * size ? 0 : at, digits)}`;
  }

  slider(times) {
    const shown = html("output", { id: "time" });
    const go = (step) => {
      slider.value = this.step = step;
      shown.value = formatTime(times[step]);
      this.request();
    };
    const slider = html("input", { id: "step", type: "range", max: times.length - 1, "aria-label": "time", oninput: () => go(Number(slider.value)) });
    let timer;
    const play = () => {
      timer = timer ? clearInterval(timer) : setInterval(() => go((this.step + 1) % times.length), 250);
      button.textContent = timer ? "Pause" : "Play";
    };
    const button = html("button", { onclick: play }, "Play");
    go(this.step);
    return html("div", { class: "controls" }, button, slider, shown);
  }

  select(name) {
    this.field = name;
    this.limits.forEach((input) => (input.value = ""));
    this.request();
  }

  /** The ends of the scale. Those left open cover all steps by default, so that a colour keeps its meaning. */
  range() {
    const whole = widened(this.scene.extremes(this.field, this.fitsStep ? this.step : null), NOISE);
    this.limits.forEach((input, end) => (input.placeholder = bare(whole[end], digitsFor(whole))));
    const range = this.limits.map((input, end) => (input.value === "" ? whole[end] : Number(input.value)));
    return range[0] < range[1] ? widened(range) : whole;
  }

  listen() {
    const { canvas, scene } = this;
    const pixelsAUnit = () => scene.lens(...this.area)[0];
    canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
    canvas.addEventListener("pointerup", () => this.request());
    canvas.addEventListener("pointermove", (event) => {
      if (!event.buttons) return this.point(event);
      if (scene.is3d && !event.shiftKey) {
        scene.turn -= event.movementX / 150;
        scene.tilt = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, scene.tilt + event.movementY / 150));
      } else {
        scene.shift = [event.movementX, event.movementY].map((move, axis) => scene.shift[axis] + move / pixelsAUnit());
      }
      this.request(true);
    });
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const before = pixelsAUnit();
      scene.zoom = Math.max(0.2, Math.min(1e4, scene.zoom * Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 100)));
      const offsets = [event.offsetX, event.offsetY].map((at, axis) => at - this.area[axis] / 2);
      scene.shift = offsets.map((offset, axis) => scene.shift[axis] + offset / pixelsAUnit() - offset / before);
      this.request();
    }, { passive: false });
    addEventListener("resize", () => this.request());
  }

  /** Asks for a drawing. Many changes in a row cost only one. */
  request(isHasty = false) {
    clearTimeout(this.pending);
    this.pending = setTimeout(() => this.draw(isHasty));
  }

  draw(isHasty) {
    const { canvas, scene } = this, [[x0, x1], [y0, y1]] = scene.frame;
    const width = Math.max(300, Math.round(canvas.clientWidth));
    const natural = ((width - SCALE_WIDTH) * (y1 - y0)) / (x1 - x0) + 60;
    const size = [width, Math.round(Math.max(scene.is3d ? 480 : 340, Math.min(600, natural)))];
    this.area = [width - SCALE_WIDTH, size[1] - 20];
    this.density = isHasty ? 1 : 2;
    [canvas.width, canvas.height] = size.map((length) => this.density * length);

    const pixels = this.area.map((length) => this.density * length);
    const screen = scene.project(this.isDeformed ? scene.deformed(this.step) : scene.points, ...scene.lens(...pixels));
    const shown = scene.patches.filter(({ part, plane }) => !this.hidden.has(part) && (plane === null || plane === this.plane?.index));
    this.raster = new Raster(...pixels, screen, scene, shown, scene.beyond(this.plane));
    this.values = scene.values(this.field, this.step);
    const range = this.range(), contours = this.hasContours ? ticks(range, 16) : [], hasEdges = scene.outside.length <= 3000;
    const pen = canvas.getContext("2d");
    pen.fillStyle = "white";
    pen.fillRect(0, 0, canvas.width, canvas.height);
    pen.putImageData(this.raster.paint(this.values, range, contours, scene.project(scene.normals, 1, []), hasEdges), 0, 0);

    pen.scale(this.density, this.density);
    Object.assign(pen, { font: "13px system-ui, sans-serif", strokeStyle: "#1c2530", fillStyle: "#1c2530" });
    if (scene.arrows && this.hasArrows) {
      drawArrows(pen, this.area, scene.arrowEnds(this.step).map((ends) => scene.project(ends, ...scene.lens(...this.area))));
    }
    const time = scene.picture.times && formatTime(scene.picture.times[this.step]);
    const warp = this.isDeformed && `displacements × ${format(scene.exaggeration())}`;
    const stretches = scene.stretch.map((factor, axis) => factor > 1 && `${"xy"[axis]} stretched × ${format(factor)}`);
    pen.fillText([this.caveat, time, this.plane && `cut at ${this.cutText()}`, warp, ...stretches].filter(Boolean).join(",  "), 8, 16);
    drawAxes(pen, size, scene.axes(), scene.picture.dimension);
    drawRuler(pen, size, (scene.lens(...this.area)[0] * scene.stretch[0]) / scene.picture.size);
    drawColourScale(pen, size, scene.fields.get(this.field).label, range, scene.extremes(this.field, this.step));
  }

  /** Reads out what lies under the pointer. */
  point({ offsetX, offsetY }) {
    const { raster, scene } = this, { centre, size, dimension } = scene.picture;
    const [column, row] = [offsetX, offsetY].map((at) => Math.round(this.density * at));
    const pixel = row * raster?.width + column;
    if (!(column < raster?.width && raster.nearest[pixel] >= 0)) return (this.readout.value = "");
    const at = centre.slice(0, dimension).map((middle, axis) => middle + size * raster.sample(pixel, scene.points, 3, axis));
    const [name, value] = [this.names[scene.owners[raster.nearest[pixel]]], raster.sample(pixel, this.values)];
    const digits = digitsFor(widened(scene.extremes(this.field, this.step), NOISE));
    const { label } = scene.fields.get(this.field);
    const reading = Number.isNaN(value) ? `no ${label}` : `${label} ≈ ${format(value, digits)}`;
    this.readout.value = `${reading} at ${formatPoint(at, 4)} in ${name}`;
  }

  save() {
    html("a", { href: this.canvas.toDataURL(), download: `${this.file.replace(/\.\w+$/, "")}-${this.field}.png` }).click();
  }
}

