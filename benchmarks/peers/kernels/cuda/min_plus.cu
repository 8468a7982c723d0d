extern "C" __global__ void min_plus(const float* __restrict__ left, const float* __restrict__ right,
                                    float* __restrict__ result, int inner, int columns, int rows) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= columns || y >= rows) return;
    float least = INFINITY;
    for (int k = 0; k < inner; k++)
        least = fminf(least, left[y * inner + k] + right[k * columns + x]);
    result[y * columns + x] = least;
}
