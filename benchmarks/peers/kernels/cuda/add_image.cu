extern "C" __global__ void add_image(const float4* __restrict__ first,
                                     const float4* __restrict__ second, float4* __restrict__ sum,
                                     int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    int i = y * width + x;
    float4 a = first[i], b = second[i];
    sum[i] = make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w);
}
