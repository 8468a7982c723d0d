extern "C" __global__ void smooth(const float* __restrict__ grid, float* __restrict__ smoothed,
                                  int width, int height, int depth) {
    int x = blockIdx.x * blockDim.x + threadIdx.x + 1;
    int y = blockIdx.y * blockDim.y + threadIdx.y + 1;
    int z = blockIdx.z * blockDim.z + threadIdx.z + 1;
    if (x >= width - 1 || y >= height - 1 || z >= depth - 1) return;
    int i = (z * height + y) * width + x;
    float sum = 0.0f;
    for (int dz = -1; dz <= 1; dz++)
        for (int dy = -1; dy <= 1; dy++)
            for (int dx = -1; dx <= 1; dx++)
                if (dx != 0 || dy != 0 || dz != 0) sum += grid[i + (dz * height + dy) * width + dx];
    smoothed[i] = sum / 26.0f;
}

extern "C" __global__ void copy(const float* __restrict__ smoothed, float* __restrict__ grid,
                                int width, int height, int depth) {
    int x = blockIdx.x * blockDim.x + threadIdx.x + 1;
    int y = blockIdx.y * blockDim.y + threadIdx.y + 1;
    int z = blockIdx.z * blockDim.z + threadIdx.z + 1;
    if (x >= width - 1 || y >= height - 1 || z >= depth - 1) return;
    int i = (z * height + y) * width + x;
    grid[i] = smoothed[i];
}
