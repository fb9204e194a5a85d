const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const [width, height] = data.size;
const canvas = document.querySelector("canvas");
let values = structuredClone(data.uniforms);

// Drawing. A change is drawn coarsely at once, and then in strips, so that no frame is long.

const FRAME_MS = 40;
const FEWEST_RAYS = 256;
// Where in a pixel each pass looks: the samples of `render(samples=2)`.
const SAMPLES = [[0.25, 0.25], [0.75, 0.75], [0.25, 0.75], [0.75, 0.25]];

function fail(text) {
  element("message").textContent = text;
  element("message").hidden = false;
  canvas.hidden = true;
}

function programOf(gl) {
  const triangle = `#version 300 es
    void main() { gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }`;
  const program = gl.createProgram();
  let log = "";
  for (const [type, source] of [[gl.VERTEX_SHADER, triangle], [gl.FRAGMENT_SHADER, data.source]]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
    log += gl.getShaderInfoLog(shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS))
    throw Error(`This browser could not compile the scene.\n${log}${gl.getProgramInfoLog(program)}`);
  gl.useProgram(program);
  return program;
}

function uploadTables(gl) {
  const text = atob(data.tables);
  const rows = Math.max(1, Math.ceil(text.length / 4 / data.tableWidth));
  const bits = new Uint32Array(rows * data.tableWidth);
  const bytes = new Uint8Array(bits.buffer);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
  for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER])
    gl.texParameteri(gl.TEXTURE_2D, filter, gl.NEAREST);
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.R32UI, data.tableWidth, rows, 0, gl.RED_INTEGER, gl.UNSIGNED_INT, bits);
}

// Gives a function that starts the picture afresh.
function painter() {
  const density = Math.min(devicePixelRatio, 2);
  [canvas.width, canvas.height] = [width, height].map((x) => Math.ceil(x * density));
  const gl = canvas.getContext("webgl2", { antialias: false, depth: false, preserveDrawingBuffer: true });
  if (!gl) throw Error("This page needs WebGL2, which this browser lacks or has turned off.");
  canvas.addEventListener("webglcontextlost", () =>
    fail("The browser stopped this picture: it may be too heavy, or too many are open. Reload to try again."));
  const [columns, rows] = [gl.drawingBufferWidth, gl.drawingBufferHeight];
  const program = programOf(gl);
  uploadTables(gl);
  const [coarse, storage] = [gl.createFramebuffer(), gl.createRenderbuffer()];
  gl.bindRenderbuffer(gl.RENDERBUFFER, storage);
  gl.renderbufferStorage(gl.RENDERBUFFER, gl.RGBA8, columns, rows);
  gl.bindFramebuffer(gl.FRAMEBUFFER, coarse);
  gl.framebufferRenderbuffer(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.RENDERBUFFER, storage);
  gl.blendFunc(gl.CONSTANT_ALPHA, gl.ONE_MINUS_CONSTANT_ALPHA);
  gl.enable(gl.BLEND);
  gl.enable(gl.SCISSOR_TEST);
  const set = (name, value) => gl[`uniform${value.length}fv`](gl.getUniformLocation(program, name), value);
  let rays = FEWEST_RAYS;
  let frames = null;

  // Mixes a `share` of rows `from` to `to` of a grid into the framebuffer, and adjusts `rays`.
  function draw([across, down], [from, to], [x, y], share) {
    const began = performance.now();
    const scale = [width / across, -height / down];
    set("u_window", [...scale, (x - 0.5) * scale[0], height + (y - 0.5) * scale[1]]);
    gl.viewport(0, 0, across, down);
    gl.scissor(0, from, across, to - from);
    gl.blendColor(0, 0, 0, share);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
    gl.readPixels(0, from, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4)); // waits for it
    const fitting = (across * (to - from) * FRAME_MS) / (performance.now() - began);
    rays = Math.max(FEWEST_RAYS, Math.min(fitting, 4 * rays, columns * rows));
  }

  function* picture() {
    for (const [name, value] of Object.entries(values)) set(name, value);
    const grid = [columns, rows].map((x) => Math.ceil(x * Math.min(1, Math.sqrt(rays / columns / rows))));
    gl.bindFramebuffer(gl.FRAMEBUFFER, coarse);
    draw(grid, [0, grid[1]], [0.5, 0.5], 1);
    gl.bindFramebuffer(gl.DRAW_FRAMEBUFFER, null);
    gl.scissor(0, 0, columns, rows);
    gl.blitFramebuffer(0, 0, ...grid, 0, 0, columns, rows, gl.COLOR_BUFFER_BIT, gl.LINEAR);
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    for (const [pass, sample] of SAMPLES.entries())
      for (let top = rows; top > 0; ) {
        yield;
        const bottom = Math.max(0, top - Math.ceil(rays / columns));
        draw([columns, rows], [bottom, top], sample, 1 / (pass + 1));
        top = bottom;
      }
  }

  function advance() {
    if (frames.next().done) frames = null;
    else requestAnimationFrame(advance);
    canvas.ariaBusy = String(frames !== null);
  }

  return () => {
    if (!frames) requestAnimationFrame(advance);
    frames = picture();
    canvas.ariaBusy = "true";
  };
}

// The camera.

const times = (a, k) => a.map((x) => x * k);
const sum = (...vectors) => vectors.reduce((a, b) => a.map((x, i) => x + b[i]));
const dot = (a, b) => a.reduce((total, x, i) => total + x * b[i], 0);
const cross = ([x, y, z], [u, v, w]) => [y * w - z * v, z * u - x * w, x * v - y * u];
const unit = (a) => times(a, 1 / Math.hypot(...a));
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);
const turned = (a, axis, angle) =>
  sum(times(a, Math.cos(angle)), times(cross(axis, a), Math.sin(angle)), times(axis, dot(axis, a) * (1 - Math.cos(angle))));
const arm = () => sum(values.u_eye, times(values.u_target, -1));

// Right, down and forwards. Looking along `up`, x is to the right if it can be, as in a render.
function axes() {
  const forward = unit(times(arm(), -1));
  const side = cross(forward, unit(values.u_up));
  const x = Math.abs(forward[0]) < 0.9 ? [1, 0, 0] : [0, 0, 1];
  const right = unit(Math.hypot(...side) > 1e-6 ? side : sum(x, times(forward, -dot(x, forward))));
  return [right, cross(forward, right), forward];
}

// Each move is in heights of the picture.
function orbit(dx, dy) {
  const POLE = 1e-3; // passing one would turn the picture over
  const up = unit(values.u_up);
  const polar = Math.acos(clamp(dot(unit(arm()), up), -1, 1));
  const tilted = turned(arm(), axes()[0], clamp(polar - Math.PI * dy, POLE, Math.PI - POLE) - polar);
  values.u_eye = sum(values.u_target, turned(tilted, up, -Math.PI * dx));
  changed();
}

function pan(dx, dy) {
  const [right, down] = axes();
  const tall = values.u_height?.[0] ?? Math.hypot(...arm()) * data.tall;
  const shift = sum(times(right, -dx * tall), times(down, -dy * tall));
  [values.u_eye, values.u_target] = [sum(values.u_eye, shift), sum(values.u_target, shift)];
  changed();
}

function zoom(out) {
  if (values.u_height) values.u_height = times(values.u_height, Math.exp(out));
  else values.u_eye = sum(values.u_target, times(arm(), Math.exp(out)));
  changed();
}

function python() {
  const text = (x) =>
    !Array.isArray(x) ? Number(x.toPrecision(6)) : x.length > 1 ? `(${x.map(text).join(", ")})` : text(x[0]);
  const matrix = [0, 1, 2].map((i) => [...axes(), values.u_eye].map((column) => column[i]));
  return data.python.replace(/\{(\w+)\}/g, (_, name) => text(values[`u_${name}`] ?? matrix));
}

canvas.onpointerdown = (down) => {
  let last = down;
  canvas.setPointerCapture(down.pointerId);
  canvas.onlostpointercapture = () => (canvas.onpointermove = null);
  canvas.onpointermove = (move) => {
    if (move.pointerId != down.pointerId) return;
    const by = [move.clientX - last.clientX, move.clientY - last.clientY];
    last = move;
    (down.shiftKey || down.button ? pan : orbit)(...times(by, 1 / canvas.clientHeight));
  };
};
canvas.oncontextmenu = (event) => event.shiftKey; // the right button pans
canvas.onwheel = (event) => {
  event.preventDefault();
  zoom(clamp(event.deltaY, -100, 100) / 600);
};
canvas.onkeydown = (event) => {
  const STEP = 0.04;
  const by = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  const out = { "-": 1, "+": -1, "=": -1 }[event.key];
  if (event.ctrlKey || event.metaKey || !(by || out)) return;
  event.preventDefault();
  if (by) (event.shiftKey ? pan : orbit)(...times(by, STEP));
  else zoom(3 * STEP * out);
};

// The controls.

const make = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};

function control({ uniform, label, range }, movesShape) {
  const value = values[uniform];
  const output = make("output");
  const update = () => (output.value = value.map((x) => Number(x.toPrecision(3))).join(", "));
  const edited = (edit) => (event) => {
    edit(event.target.value);
    if (movesShape && range) values.u_reshaped = [1];
    update();
    changed();
  };
  update();
  const hex = (x) => Math.round(255 * x).toString(16).padStart(2, "0");
  const inputs = range
    ? value.map((x, i) =>
        make("input", {
          type: "range", min: range[0], max: range[1], step: "any", value: x,
          ariaLabel: value.length > 1 ? `${label} [${i}]` : label,
          oninput: edited((text) => (value[i] = Number(text))),
        }))
    : [make("input", {
        type: "color", value: `#${value.slice(0, 3).map(hex).join("")}`, ariaLabel: label,
        oninput: edited((text) => text.match(/\w\w/g).forEach((x, i) => (value[i] = parseInt(x, 16) / 255))),
      })];
  return make("div", { className: "control" }, label, output, make("div", {}, ...inputs));
}

function reset() {
  values = structuredClone(data.uniforms);
  element("shadows").checked = true;
  const groups = {
    shape: data.shape.filter((x) => x.range),
    colors: data.shape.filter((x) => !x.range),
    light: data.light,
  };
  for (const [id, controls] of Object.entries(groups)) {
    element(id).hidden = !controls.length;
    element(id).replaceChildren(element(id).firstChild, ...controls.map((x) => control(x, id == "shape")));
  }
  changed();
}

let redraw = () => {};

function changed() {
  element("python").value = python();
  element("copy").textContent = "Copy camera";
  redraw();
}

element("reset").onclick = reset;
element("shadows").onchange = (event) => {
  values.u_shadows = [Number(event.target.checked)];
  changed();
};
element("copy").onclick = async () => {
  element("python").select();
  try {
    await navigator.clipboard.writeText(python());
    element("copy").textContent = "Copied";
  } catch {
    element("copy").textContent = "Press Ctrl+C";
  }
};

try {
  redraw = painter();
} catch (error) {
  fail(error.message);
}
reset();
