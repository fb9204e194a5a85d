// The benchmark's march by hand, a thread to a ray. The field is `peers.twelve_field`.

__device__ float field(float x, float y, float z) {
    const float centers[] = {-2.4f, -.8f, .8f, 2.4f};
    float nearest = y;
    #pragma unroll
    for (float center : centers) {
        float u = x - center;
        float ball = sqrtf(u * u + (y - .9f) * (y - .9f) + z * z) - .4f;
        float a = fabsf(u) - .3f, b = fabsf(y - .35f) - .3f, c = fabsf(z) - .3f;
        float i = fmaxf(a, 0.f), j = fmaxf(b, 0.f), k = fmaxf(c, 0.f);
        float block = sqrtf(i * i + j * j + k * k) + fminf(fmaxf(a, fmaxf(b, c)), 0.f) - .05f;
        float blend = fmaxf(.25f - fabsf(ball - block), 0.f);
        float ring = sqrtf(u * u + (z + 1.4f) * (z + 1.4f)) - .45f;
        float torus = sqrtf(ring * ring + (y - .15f) * (y - .15f)) - .15f;
        nearest = fminf(nearest, fminf(fminf(ball, block) - blend * blend, torus));
    }
    return nearest;
}

extern "C" __global__ void march(const float *eye, const float *rays, float *found, int count) {
    int ray = blockIdx.x * blockDim.x + threadIdx.x;
    if (ray >= count) return;
    float x = rays[3 * ray], y = rays[3 * ray + 1], z = rays[3 * ray + 2], t = 0.f;
    for (int step = 0; step < STEPS; step++) {
        float gap = field(eye[0] + t * x, eye[1] + t * y, eye[2] + t * z);
        t += gap;
        if (gap < float(TOLERANCE) || t > float(FAR)) break;
    }
    found[ray] = fminf(t, float(FAR));
}
