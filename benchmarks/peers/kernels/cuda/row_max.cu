extern "C" __global__ void row_max(const float* __restrict__ matrix, float* __restrict__ result,
                                   int width, int rows) {
    int y = blockIdx.x * blockDim.x + threadIdx.x;
    if (y >= rows) return;
    const float* row = matrix + y * width;
    float top = -INFINITY;
    for (int k = 0; k < width; k++) top = fmaxf(top, row[k]);
    result[y] = top;
}
