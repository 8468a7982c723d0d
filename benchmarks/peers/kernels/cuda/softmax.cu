extern "C" __global__ void softmax(const float* __restrict__ matrix, float* __restrict__ result,
                                   int width, int rows) {
    int y = blockIdx.x * blockDim.x + threadIdx.x;
    if (y >= rows) return;
    const float* row = matrix + y * width;
    float top = -INFINITY, sum = 0.0f;
    for (int k = 0; k < width; k++) top = fmaxf(top, row[k]);
    for (int k = 0; k < width; k++) sum += expf(row[k] - top);
    for (int k = 0; k < width; k++) result[y * width + k] = expf(row[k] - top) / sum;
}
