extern "C" __global__ void blur_filter(const int* __restrict__ plane,
                                       const float* __restrict__ filter, int* __restrict__ blurred,
                                       int width, int height, int filter_width, int filter_height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float sum = 0.0f;
    for (int v = 0; v < filter_height; v++) {
        int row = min(max(y + v - filter_height / 2, 0), height - 1);
        for (int u = 0; u < filter_width; u++) {
            int column = min(max(x + u - filter_width / 2, 0), width - 1);
            sum += filter[v * filter_width + u] * plane[row * width + column];
        }
    }
    blurred[y * width + x] = (int)sum;
}
