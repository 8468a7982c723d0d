constexpr int STEPS = 10000;

extern "C" __global__ void mandelbrot(short* __restrict__ image, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    float cr = 2.0f * x / width - 1.5f, ci = 2.0f * y / height - 1.0f;
    float re = 0.0f, im = 0.0f;
    int n = 0;
    while (n < STEPS && re * re + im * im <= 4.0f) {
        float next = re * re - im * im + cr;
        im = 2.0f * re * im + ci;
        re = next;
        n++;
    }
    image[y * width + x] = (short)(255 * n / STEPS);
}
