extern "C" __global__ void conv(const float* __restrict__ image, const float* __restrict__ filters,
                                float* __restrict__ result, int channels, int width, int height,
                                int depth) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x >= width || y >= height || z >= depth) return;
    float sum = 0.0f;
    for (int channel = 0; channel < channels; channel++) {
        const float* pixels = image + (channel * (height + 2) + y) * (width + 2) + x;
        const float* weights = filters + (z * channels + channel) * 9;
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 3; j++) sum += pixels[i * (width + 2) + j] * weights[3 * i + j];
    }
    result[(z * height + y) * width + x] = sum;
}
