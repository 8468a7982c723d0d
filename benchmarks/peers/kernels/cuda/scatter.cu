extern "C" __global__ void scatter(const int* __restrict__ keys, const int* __restrict__ amounts,
                                   int* __restrict__ bins, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&bins[keys[i]], amounts[i]);
}
