extern "C" __global__ void dft(const float* __restrict__ real, const float* __restrict__ imaginary,
                               float* __restrict__ out_real, float* __restrict__ out_imaginary,
                               int n) {
    int k = blockIdx.x * blockDim.x + threadIdx.x;
    if (k >= n) return;
    float sum_re = 0.0f, sum_im = 0.0f;
    for (int t = 0; t < n; t++) {
        unsigned turn = (unsigned)t * k % n;
        float sine, cosine;
        sincosf(6.2831855f * turn / n, &sine, &cosine);
        sum_re += real[t] * cosine + imaginary[t] * sine;
        sum_im += imaginary[t] * cosine - real[t] * sine;
    }
    out_real[k] = sum_re;
    out_imaginary[k] = sum_im;
}
