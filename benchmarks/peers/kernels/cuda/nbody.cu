extern "C" __global__ void nbody(const float4* __restrict__ positions,
                                 const float4* __restrict__ velocities,
                                 float4* __restrict__ next_positions,
                                 float4* __restrict__ next_velocities, float dt, float softening,
                                 int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float4 me = positions[i];
    float ax = 0.0f, ay = 0.0f, az = 0.0f;
    for (int j = 0; j < n; j++) {
        float4 other = positions[j];
        float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
        float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + softening);
        float pull = other.w * inverse * inverse * inverse;
        ax += pull * dx;
        ay += pull * dy;
        az += pull * dz;
    }
    float4 v = velocities[i];
    float half = 0.5f * dt * dt;
    next_positions[i] = make_float4(me.x + v.x * dt + ax * half, me.y + v.y * dt + ay * half,
                                    me.z + v.z * dt + az * half, me.w + v.w * dt);
    next_velocities[i] = make_float4(v.x + ax * dt, v.y + ay * dt, v.z + az * dt, v.w);
}
