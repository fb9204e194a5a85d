// The values of `map` at `points`, read back as their bits.
([code, uniforms, points]) => {
  const gl = (window.gl ??= document.createElement("canvas").getContext("webgl2"));
  const program = gl.createProgram();
  const sources = [
    [gl.VERTEX_SHADER, `#version 300 es
      in vec4 given; flat out vec3 point;
      void main() { point = given.xyz; gl_Position = vec4(given.w, 0, 0, 1); gl_PointSize = 1.0; }`],
    [gl.FRAGMENT_SHADER, `#version 300 es
      precision highp float; precision highp int;
      ${code}
      flat in vec3 point; out uint bits;
      void main() { bits = floatBitsToUint(map(point)); }`],
  ];
  for (const [type, source] of sources) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    if (!gl.getShaderParameter(shader, gl.COMPILE_STATUS)) throw Error(gl.getShaderInfoLog(shader));
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  for (const [name, value] of Object.entries(uniforms))
    gl[`uniform${value.length}fv`](gl.getUniformLocation(program, name), value);
  const n = points.length;
  gl.bindFramebuffer(gl.FRAMEBUFFER, gl.createFramebuffer());
  const target = gl.createRenderbuffer();
  gl.bindRenderbuffer(gl.RENDERBUFFER, target);
  gl.renderbufferStorage(gl.RENDERBUFFER, gl.R32UI, n, 1);
  gl.framebufferRenderbuffer(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.RENDERBUFFER, target);
  gl.viewport(0, 0, n, 1);
  gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
  const given = points.flatMap((point, i) => [...point, (2 * i + 1) / n - 1]);
  gl.bufferData(gl.ARRAY_BUFFER, new Float32Array(given), gl.STATIC_DRAW);
  gl.enableVertexAttribArray(0);
  gl.vertexAttribPointer(0, 4, gl.FLOAT, false, 0, 0);
  gl.drawArrays(gl.POINTS, 0, n);
  const bits = new Uint32Array(4 * n);
  gl.readPixels(0, 0, n, 1, gl.RGBA_INTEGER, gl.UNSIGNED_INT, bits);
  if (gl.getError()) throw Error("WebGL reported an error");
  return [...new Float32Array(bits.buffer)].filter((_, i) => i % 4 == 0);
}
