#define SPAN 128

struct Float4 {
    float x, y, z, w;
};

task void span(const uniform Float4 positions[], const uniform Float4 velocities[],
               uniform Float4 next_positions[], uniform Float4 next_velocities[], uniform float dt,
               uniform float softening, uniform int n) {
    uniform int start = taskIndex * SPAN;
    foreach (i = start ... min(start + SPAN, n)) {
        Float4 me = positions[i];
        float ax = 0.0f, ay = 0.0f, az = 0.0f;
        for (uniform int j = 0; j < n; j++) {
            uniform Float4 other = positions[j];
            float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
            float inverse = rsqrt(dx * dx + dy * dy + dz * dz + softening);
            float pull = other.w * inverse * inverse * inverse;
            ax += pull * dx;
            ay += pull * dy;
            az += pull * dz;
        }
        Float4 v = velocities[i];
        uniform float half = 0.5f * dt * dt;
        Float4 position = {me.x + v.x * dt + ax * half, me.y + v.y * dt + ay * half,
                           me.z + v.z * dt + az * half, me.w + v.w * dt};
        Float4 velocity = {v.x + ax * dt, v.y + ay * dt, v.z + az * dt, v.w};
        next_positions[i] = position;
        next_velocities[i] = velocity;
    }
}

export void nbody(const uniform Float4 positions[], const uniform Float4 velocities[],
                  uniform Float4 next_positions[], uniform Float4 next_velocities[],
                  uniform float dt, uniform float softening, uniform int n) {
    launch[(n + SPAN - 1) / SPAN]
        span(positions, velocities, next_positions, next_velocities, dt, softening, n);
}
