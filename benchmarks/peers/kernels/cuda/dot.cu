extern "C" __global__ void dot(const float* __restrict__ xs, const float* __restrict__ ys,
                               float* __restrict__ total, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(total, xs[i] * ys[i]);
}
