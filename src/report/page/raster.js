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

/** For each pixel, the nearest triangle and the weights of its second and third corner. */
class Raster {
  /** `screen` has each vertex's column, row and nearness. `owners` has each triangle's part. */
  constructor(width, height, screen, triangles, owners, hidden) {
    Object.assign(this, { width, height, triangles, owners });
    this.nearest = new Int32Array(width * height).fill(-1);
    this.depths = new Float32Array(width * height).fill(-Infinity);
    this.weights = new Float32Array(2 * width * height);
    this.normals = new Float32Array(triangles.length);
    for (let triangle = 0; triangle < owners.length; triangle++) {
      if (!hidden.has(owners[triangle])) this.add(triangle, screen);
    }
  }

  add(triangle, screen) {
    const { width, height, triangles, nearest, depths, weights, normals } = this;
    const a = 3 * triangles[3 * triangle], b = 3 * triangles[3 * triangle + 1], c = 3 * triangles[3 * triangle + 2];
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
        if (depth <= depths[pixel]) continue;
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

  /** The image of a field. `contours` are evenly spaced values at which to draw lines. */
  paint(values, [low, high], contours, isLit, hasEdges) {
    const { width, height, nearest, normals } = this;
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
      if (isLit) light *= 0.66 + 0.36 * Math.max(0, -0.3 * normals[3 * triangle] - 0.6 * normals[3 * triangle + 1] + 0.74 * normals[3 * triangle + 2]);
      const colour = 3 * (Number.isNaN(value) ? 256 : Math.round(255 * fraction));
      for (let channel = 0; channel < 3; channel++) data[4 * pixel + channel] = light * PALETTE[colour + channel];
    }
    return image;
  }
}

