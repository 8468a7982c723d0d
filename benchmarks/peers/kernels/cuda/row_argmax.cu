extern "C" __global__ void row_argmax(const float* __restrict__ matrix, int* __restrict__ result,
                                      int width, int rows) {
    int y = blockIdx.x * blockDim.x + threadIdx.x;
    if (y >= rows) return;
    const float* row = matrix + y * width;
    float top = -INFINITY;
    int place = 0;
    for (int k = 0; k < width; k++) {
        if (row[k] > top) {
            top = row[k];
            place = k;
        }
    }
    result[y] = place;
}
