// Draws triangles into pixels with a depth buffer, so that the page needs no graphics card.

const NO_VALUE = 65535;

/** The scale's 256 colours, and then the grey of a part without the field. */
const PALETTE = Uint8Array.from([...Array.from({ length: 256 }, (_, index) => rampColour(index / 255)).flat(), 205, 208, 212]);

function decode(text, Type) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = letters.charCodeAt(index);
  return new Type(bytes.buffer);
}

/** For each corner of each triangle, the mean normal of the triangles around it that meet this one without a crease. */
function smoothNormals(points, triangles) {
  const fans = Array.from({ length: points.length / 3 }, () => []), faces = [];
  for (let corner = 0; corner < triangles.length; corner += 3) {
    const [u, v] = [1, 2].map((next) => [0, 1, 2].map((axis) => points[3 * triangles[corner + next] + axis] - points[3 * triangles[corner] + axis]));
    const normal = [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]], length = Math.hypot(...normal);
    faces.push(normal.map((part) => part / length));
    for (let next = 0; next < 3; next++) fans[triangles[corner + next]].push(faces.at(-1));
  }
  const smooth = new Float32Array(3 * triangles.length);
  triangles.forEach((vertex, corner) => {
    const [x, y, z] = faces[Math.floor(corner / 3)];
    for (const other of fans[vertex]) {
      if (!(x * other[0] + y * other[1] + z * other[2] > 0.9)) continue;
      for (let axis = 0; axis < 3; axis++) smooth[3 * corner + axis] += other[axis] / fans[vertex].length;
    }
  });
  return smooth;
}

/** For each pixel, the nearest triangle and the weights of its second and third corner. */
class Raster {
  /**
   * `screen` has each vertex's column, row and nearness. `owners` has each triangle's part, and `shown` the ranges of
   * triangles to draw. Where `beyond`, which has a number for each vertex, is positive, they are cut away.
   */
  constructor(width, height, screen, { triangles, owners }, shown, beyond) {
    Object.assign(this, { width, height, triangles, owners });
    this.nearest = new Int32Array(width * height).fill(-1);
    this.depths = new Float32Array(width * height).fill(-Infinity);
    this.weights = new Float32Array(2 * width * height);
    this.normals = new Float32Array(triangles.length);
    for (const { start, end } of shown) {
      for (let triangle = start; triangle < end; triangle++) this.add(triangle, screen, beyond);
    }
  }

  add(triangle, screen, beyond) {
    const { width, height, triangles, nearest, depths, weights, normals } = this;
    const a = 3 * triangles[3 * triangle], b = 3 * triangles[3 * triangle + 1], c = 3 * triangles[3 * triangle + 2];
    const cutA = beyond[a / 3], cutB = beyond[b / 3], cutC = beyond[c / 3];
    if (cutA > 0 && cutB > 0 && cutC > 0) return;
    const x = screen[a], y = screen[a + 1], z = screen[a + 2];
    const ux = screen[b] - x, uy = screen[b + 1] - y, uz = screen[b + 2] - z;
    const vx = screen[c] - x, vy = screen[c + 1] - y, vz = screen[c + 2] - z;
    const nx = uy * vz - uz * vy, ny = uz * vx - ux * vz, area = ux * vy - uy * vx;
    if (!area) return;
    const length = Math.sign(area) * Math.sqrt(nx * nx + ny * ny + area * area);
    normals[3 * triangle] = nx / length;
    normals[3 * triangle + 1] = ny / length;
    normals[3 * triangle + 2] = area / length;
    const left = Math.max(0, Math.ceil(x + Math.min(0, ux, vx))), right = Math.min(width - 1, x + Math.max(0, ux, vx));
    const top = Math.max(0, Math.ceil(y + Math.min(0, uy, vy))), bottom = Math.min(height - 1, y + Math.max(0, uy, vy));
    for (let row = top; row <= bottom; row++) {
      for (let column = left; column <= right; column++) {
        const second = ((column - x) * vy - (row - y) * vx) / area, third = ((row - y) * ux - (column - x) * uy) / area;
        if (second < -1e-4 || third < -1e-4 || second + third > 1 + 1e-4) continue;
        const pixel = row * width + column, depth = z + second * uz + third * vz;
        if (depth <= depths[pixel] || cutA + second * (cutB - cutA) + third * (cutC - cutA) > 0) continue;
        depths[pixel] = depth;
        nearest[pixel] = triangle;
        weights[2 * pixel] = second;
        weights[2 * pixel + 1] = third;
      }
    }
  }

  /** What `values` holds at a pixel that shows a triangle. Each vertex has `stride` of them. */
  sample(pixel, values, stride = 1, offset = 0) {
    const corner = 3 * this.nearest[pixel], { triangles, weights } = this;
    const first = values[stride * triangles[corner] + offset];
    return first + weights[2 * pixel] * (values[stride * triangles[corner + 1] + offset] - first) +
      weights[2 * pixel + 1] * (values[stride * triangles[corner + 2] + offset] - first);
  }

  /** Whether an outline, a joint or a crease runs between two pixels. */
  isEdge(pixel, other) {
    const a = this.nearest[pixel], b = this.nearest[other], n = this.normals;
    if (a === b) return false;
    if (a < 0 || b < 0 || this.owners[a] !== this.owners[b]) return true;
    const agreement = n[3 * a] * n[3 * b] + n[3 * a + 1] * n[3 * b + 1] + n[3 * a + 2] * n[3 * b + 2];
    return agreement < 0.8 || Math.abs(this.depths[pixel] - this.depths[other]) > 3 + 2 / n[3 * a + 2];
  }

  /** How brightly a pixel is lit. `smooth` has a normal for each corner of each triangle, as the screen sees it. */
  light(pixel, smooth) {
    const at = 9 * this.nearest[pixel], second = this.weights[2 * pixel], third = this.weights[2 * pixel + 1], first = 1 - second - third;
    const x = first * smooth[at] + second * smooth[at + 3] + third * smooth[at + 6];
    const y = first * smooth[at + 1] + second * smooth[at + 4] + third * smooth[at + 7];
    const z = first * smooth[at + 2] + second * smooth[at + 5] + third * smooth[at + 8];
    const side = Math.sign(smooth[at] * this.normals[at / 3] + smooth[at + 1] * this.normals[at / 3 + 1] + smooth[at + 2] * this.normals[at / 3 + 2]);
    return 0.66 + 0.36 * Math.max(0, (side * (-0.3 * x - 0.6 * y + 0.74 * z)) / Math.sqrt(x * x + y * y + z * z) || 0);
  }

  /**
   * The image of a field. `contours` are evenly spaced values at which to draw lines. Triangles
   * beyond those of `smooth` are unlit, so that a 2D model and a cut have the colours of the scale.
   */
  paint(values, [low, high], contours, smooth, hasEdges) {
    const { width, height, nearest } = this;
    const image = new ImageData(width, height), data = image.data.fill(255);
    const bands = new Int32Array(width * height), spacing = contours[1] - contours[0];
    for (let pixel = 0; pixel < nearest.length; pixel++) {
      const triangle = nearest[pixel], before = pixel % width ? pixel - 1 : pixel, above = pixel < width ? pixel : pixel - width;
      let light = hasEdges && (this.isEdge(pixel, before) || this.isEdge(pixel, above)) ? 0.25 : 1;
      if (triangle < 0) {
        if (light < 1) data.fill(50, 4 * pixel, 4 * pixel + 3);
        continue;
      }
      const value = this.sample(pixel, values), fraction = Math.max(0, Math.min(1, (value - low) / (high - low)));
      // A face that is held at a contour's value must not turn into noise.
      bands[pixel] = Math.floor((value - contours[0]) / spacing + 0.004);
      if (light === 1 && (bands[pixel] !== bands[before] || bands[pixel] !== bands[above])) light = 0.72;
      if (9 * triangle < smooth.length) light *= this.light(pixel, smooth);
      const colour = 3 * (Number.isNaN(value) ? 256 : Math.round(255 * fraction));
      for (let channel = 0; channel < 3; channel++) data[4 * pixel + channel] = light * PALETTE[colour + channel];
    }
    return image;
  }
}

