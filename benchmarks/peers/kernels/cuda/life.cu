extern "C" __global__ void life(const unsigned char* __restrict__ board,
                                unsigned char* __restrict__ next, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    const unsigned char* here = board + y * width + x;
    unsigned char cell = *here;
    if (x > 0 && x < width - 1 && y > 0 && y < height - 1) {
        int count = here[-width - 1] + here[-width] + here[-width + 1] + here[-1] + here[1] +
                    here[width - 1] + here[width] + here[width + 1];
        cell = count == 3 || (count == 2 && cell == 1);
    }
    next[y * width + x] = cell;
}
