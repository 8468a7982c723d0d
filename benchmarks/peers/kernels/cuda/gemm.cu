template <typename T>
__device__ static void gemm(const T* __restrict__ left, const T* __restrict__ right,
                            T* __restrict__ product, int columns, int rows, int inner) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= columns || y >= rows) return;
    T sum = 0;
    for (int k = 0; k < inner; k++) sum += left[y * inner + k] * right[k * columns + x];
    product[y * columns + x] = sum;
}

extern "C" __global__ void sgemm(const float* __restrict__ left, const float* __restrict__ right,
                                 float* __restrict__ product, int columns, int rows, int inner) {
    gemm(left, right, product, columns, rows, inner);
}

extern "C" __global__ void dgemm(const double* __restrict__ left, const double* __restrict__ right,
                                 double* __restrict__ product, int columns, int rows, int inner) {
    gemm(left, right, product, columns, rows, inner);
}
