const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const [width, height] = data.size;
let canvas = document.querySelector("canvas");
let values = structuredClone(data.uniforms);

// Drawing. After a change, a coarse image comes at once and is refined in strips, to keep frames short.

const FRAME_MS = 40;
const FEWEST_RAYS = 256;
// Each pass's sample position in a pixel, as in `render(samples=2)`.
const SAMPLES = [[0.25, 0.25], [0.75, 0.75], [0.25, 0.75], [0.75, 0.25]];

// Shows `text` in place of the picture. Empty text shows the picture again.
function say(text) {
  element("message").textContent = text;
  element("message").hidden = !text;
  canvas.hidden = Boolean(text);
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

// Sets up WebGL, and returns a function that restarts drawing.
function painter() {
  const density = Math.min(devicePixelRatio, 2);
  [canvas.width, canvas.height] = [width, height].map((x) => Math.ceil(x * density));
  const gl = canvas.getContext("webgl2", { antialias: false, depth: false, preserveDrawingBuffer: true });
  if (!gl) throw Error("This page needs WebGL2, which this browser lacks or has turned off.");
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
  // Losing the context destroys its buffers and program, even if it is restored before the next frame.
  let isLost = false;
  canvas.addEventListener("webglcontextlost", () => (isLost = true), { once: true });

  // Blends rows `from` to `to` of a grid into the framebuffer with weight `share`, and adapts the budget `rays`.
  function draw([across, down], [from, to], [x, y], share) {
    const began = performance.now();
    const scale = [width / across, -height / down];
    set("u_window", [...scale, (x - 0.5) * scale[0], height + (y - 0.5) * scale[1]]);
    gl.viewport(0, 0, across, down);
    gl.scissor(0, from, across, to - from);
    gl.blendColor(0, 0, 0, share);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
    gl.readPixels(0, from, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4)); // waits for the GPU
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
    if (isLost || gl.isContextLost()) return;
    if (frames.next().done) frames = null;
    else requestAnimationFrame(advance);
    canvas.ariaBusy = String(frames !== null);
    if (!frames && !gl.isContextLost()) losses = 0;
  }

  return () => {
    if (!frames) requestAnimationFrame(advance);
    frames = picture();
    canvas.ariaBusy = "true";
  };
}

// Context loss, which happens when a browser resets the GPU or has too many contexts open.

// Limits the retries, in case the scene itself causes the reset.
const MOST_LOSSES = 3;
let losses = 0; // since a picture was last finished
let redraw = () => {};

function start() {
  element("retry").hidden = true;
  try {
    redraw = painter();
    say("");
    redraw();
  } catch (error) {
    say(error.message);
  }
}

function lost(event) {
  if (++losses < MOST_LOSSES) event.preventDefault(); // asks for the context to be restored
  say("The browser stopped this picture: it may be too heavy, or too many are open.");
  element("retry").hidden = false;
}

function attach() {
  Object.assign(canvas, handlers);
  canvas.addEventListener("webglcontextlost", lost);
  canvas.addEventListener("webglcontextrestored", start);
  start();
}

// A canvas keeps its context for life, so one that the browser does not restore is replaced.
element("retry").onclick = () => {
  canvas.removeEventListener("webglcontextlost", lost);
  canvas.removeEventListener("webglcontextrestored", start);
  canvas.replaceWith((canvas = canvas.cloneNode()));
  attach();
};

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

// Moves are measured in picture heights.
function orbit(dx, dy) {
  const POLE = 1e-3; // crossing a pole would turn the picture upside down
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

// The last position of each pressed pointer, in picture heights from the centre.
const pointers = new Map();

function place(event) {
  const { left, top, width, height } = canvas.getBoundingClientRect();
  return times([event.clientX - left - width / 2, event.clientY - top - height / 2], 1 / height);
}

// The pointers' centroid, and their spread around it.
function grip() {
  const places = [...pointers.values()];
  const middle = times(sum(...places), 1 / places.length);
  return [middle, Math.hypot(...places.flatMap((x) => sum(x, times(middle, -1))))];
}

const handlers = {};
let pans = false;
handlers.onpointerdown = (event) => {
  pans = event.shiftKey || event.button > 0;
  canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, place(event));
};
handlers.onpointerup = handlers.onpointercancel = handlers.onlostpointercapture = (event) =>
  pointers.delete(event.pointerId);
handlers.onpointermove = (event) => {
  if (!pointers.has(event.pointerId)) return;
  const [from, spread] = grip();
  pointers.set(event.pointerId, place(event));
  const [to, newSpread] = grip();
  if (pointers.size == 1) return (pans ? pan : orbit)(...sum(to, times(from, -1)));
  // What was between the fingers, at the target's depth, stays between them.
  pan(...times(from, -1));
  if (spread && newSpread) zoom(Math.log(spread / newSpread));
  pan(...to);
};
handlers.oncontextmenu = (event) => event.shiftKey; // the right button pans
handlers.onwheel = (event) => {
  event.preventDefault();
  // A pinch on a trackpad comes as a wheel with Ctrl, in hundredths of the scale's logarithm.
  zoom(clamp(event.deltaY / (event.ctrlKey ? 100 : 600), -1 / 6, 1 / 6));
};
handlers.onkeydown = (event) => {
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

attach();
reset();
