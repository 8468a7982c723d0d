extern "C" __global__ void layer_norm(const float* __restrict__ matrix,
                                      const float* __restrict__ gain,
                                      const float* __restrict__ bias, float* __restrict__ result,
                                      int width, int rows) {
    int y = blockIdx.x * blockDim.x + threadIdx.x;
    if (y >= rows) return;
    const float* row = matrix + y * width;
    float sum = 0.0f, squares = 0.0f;
    for (int k = 0; k < width; k++) sum += row[k];
    float mean = sum / width;
    for (int k = 0; k < width; k++) squares += (row[k] - mean) * (row[k] - mean);
    float scale = 1.0f / sqrtf(squares / width + 1e-5f);
    for (int k = 0; k < width; k++)
        result[y * width + k] = (row[k] - mean) * scale * gain[k] + bias[k];
}
