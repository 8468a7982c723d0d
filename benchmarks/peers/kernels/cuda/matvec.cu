#include <cuda_fp16.h>

template <typename T>
__device__ static float row_times(const T* __restrict__ row, const float* __restrict__ vector,
                                  int width) {
    float sum = 0.0f;
    for (int k = 0; k < width; k++) sum += (float)row[k] * vector[k];
    return sum;
}

extern "C" __global__ void matvec(const float* __restrict__ weights,
                                  const float* __restrict__ vector, float* __restrict__ result,
                                  int width, int rows) {
    int y = blockIdx.x * blockDim.x + threadIdx.x;
    if (y < rows) result[y] = row_times(weights + y * width, vector, width);
}

extern "C" __global__ void matvec_f16(const __half* __restrict__ weights,
                                      const float* __restrict__ vector, float* __restrict__ result,
                                      int width, int rows) {
    int y = blockIdx.x * blockDim.x + threadIdx.x;
    if (y < rows) result[y] = row_times(weights + y * width, vector, width);
}

extern "C" __global__ void matvec_i8(const signed char* __restrict__ weights,
                                     const float* __restrict__ scales,
                                     const float* __restrict__ vector, float* __restrict__ result,
                                     int width, int rows) {
    int y = blockIdx.x * blockDim.x + threadIdx.x;
    if (y < rows) result[y] = row_times(weights + y * width, vector, width) * scales[y];
}
