extern "C" __global__ void gram(const float* __restrict__ matrix, float* __restrict__ result,
                                int inner, int columns, int rows) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= columns || y >= rows) return;
    float sum = 0.0f;
    for (int k = 0; k < inner; k++) sum += matrix[y * inner + k] * matrix[x * inner + k];
    result[y * columns + x] = sum;
}
