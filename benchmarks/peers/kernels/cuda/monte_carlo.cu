__device__ static unsigned long long step(unsigned long long seed) {
    return (25214903917ull * seed + 11) & 0xFFFFFFFFFFFFull;
}

__device__ static float coordinate(unsigned long long seed) {
    return (unsigned)(seed & 0xFFFFFFF) / 268435456.0f;
}

extern "C" __global__ void monte_carlo(int points, int* __restrict__ hits, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned long long seed = i;
    int count = 0;
    for (int point = 0; point < points; point++) {
        seed = step(step(seed));
        float x = coordinate(seed);
        seed = step(step(seed));
        float y = coordinate(seed);
        if (sqrtf(x * x + y * y) <= 1.0f) count++;
    }
    hits[i] = count;
}
