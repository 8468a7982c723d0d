extern "C" __global__ void histogram(const unsigned char* __restrict__ bytes,
                                     int* __restrict__ counts, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&counts[bytes[i]], 1);
}
