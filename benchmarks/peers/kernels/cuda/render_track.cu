extern "C" __global__ void render_track(const float3* __restrict__ track,
                                        uchar3* __restrict__ image, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    uchar3 colour;
    switch ((int)track[y * width + x].z) {
        case 1: colour = make_uchar3(128, 128, 128); break;
        case -1: colour = make_uchar3(0, 0, 0); break;
        case -2: colour = make_uchar3(255, 0, 0); break;
        case -3: colour = make_uchar3(0, 255, 0); break;
        case -4: colour = make_uchar3(0, 0, 255); break;
        case -5: colour = make_uchar3(255, 255, 0); break;
        default: colour = make_uchar3(255, 128, 128);
    }
    image[y * width + x] = colour;
}
