// What is drawn over the field, so that a saved picture stands alone: the colour scale, the axes, a ruler and arrows.

const SCALE_WIDTH = 140;

/** Draws the colour scale. `least` and `most` are the field's own extremes, whatever the scale's ends. */
function drawColourScale(pen, [width, height], label, [low, high], [least, most]) {
  const [x, top, bottom] = [width - SCALE_WIDTH + 34, 34, height - 34];
  const gradient = pen.createLinearGradient(0, bottom, 0, top);
  RAMP.forEach((colour, stop) => gradient.addColorStop(stop / (RAMP.length - 1), `rgb(${colour})`));
  pen.fillStyle = gradient;
  pen.fillRect(x, top, 18, bottom - top);
  pen.strokeRect(x, top, 18, bottom - top);
  pen.fillStyle = pen.strokeStyle;
  const marks = ticks([low, high], 8), texts = tickTexts(marks);
  for (const [index, mark] of marks.entries()) {
    const y = bottom - ((mark - low) / (high - low)) * (bottom - top);
    pen.fillRect(x + 18, y - 0.5, 4, 1);
    pen.fillText(texts[index], x + 26, y + 4);
  }
  const digits = digitsFor(widened([least, most], NOISE));
  pen.fillText(`▲ ${format(most, digits)}`, x, top - 12);
  pen.fillText(`▼ ${format(least, digits)}`, x, bottom + 22);
  pen.font = `bold ${pen.font}`;
  pen.textAlign = "center";
  if (pen.measureText(label).width < 28) return pen.fillText(label, x - 18, (top + bottom) / 2);
  pen.rotate(-Math.PI / 2);
  pen.fillText(label, -(top + bottom) / 2, x - 9, bottom - top);
}

function drawAxes(pen, [, height], [right, down], dimension) {
  const [x, y, length] = [40, height - 36, 24];
  for (let axis = 0; axis < dimension; axis++) {
    if (Math.hypot(right[axis], down[axis]) < 0.1) continue;
    pen.stroke(new Path2D(`M${x} ${y}l${length * right[axis]} ${length * down[axis]}`));
    pen.fillText("xyz"[axis], x + 1.35 * length * right[axis] - 3, y + 1.35 * length * down[axis] + 4);
  }
}

/** Draws arrows between points on the screen, within the area of the field. */
function drawArrows(pen, area, [tails, tips]) {
  const path = new Path2D();
  for (let at = 0; at < tails.length; at += 3) {
    const [x, y] = [tips[at], tips[at + 1]], [dx, dy] = [x - tails[at], y - tails[at + 1]], length = Math.hypot(dx, dy);
    if (length < 1.5) continue;
    const [a, b] = [dx, dy].map((it) => it * Math.min(0.35, 7 / length));
    path.addPath(new Path2D(`M${x - dx} ${y - dy}L${x} ${y}M${x - a - b / 2} ${y - b + a / 2}L${x} ${y}L${x - a + b / 2} ${y - b - a / 2}`));
  }
  pen.save();
  pen.clip(new Path2D(`M0 0H${area[0]}V${area[1]}H0Z`));
  for (const [strokeStyle, lineWidth] of [["#ffffffb0", 2.4], ["#1c2530", 1]]) {
    Object.assign(pen, { strokeStyle, lineWidth }).stroke(path);
  }
  pen.restore();
}

function drawRuler(pen, [width, height], pixelsAUnit) {
  const length = ticks([0, 200 / pixelsAUnit], 2)[1], [x, y] = [width - SCALE_WIDTH - 10, height - 10];
  pen.stroke(new Path2D(`M${x} ${y - 5}v5h${-length * pixelsAUnit}v-5`));
  const text = format(length, 3);
  pen.fillText(text, x - (length * pixelsAUnit + pen.measureText(text).width) / 2, y - 5);
}

