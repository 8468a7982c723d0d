extern "C" __global__ void sparse(const int* __restrict__ starts, const int* __restrict__ columns,
                                  const float* __restrict__ values,
                                  const float* __restrict__ vector, float* __restrict__ result,
                                  int rows) {
    int y = blockIdx.x * blockDim.x + threadIdx.x;
    if (y >= rows) return;
    float sum = 0.0f;
    for (int i = starts[y]; i < starts[y + 1]; i++) sum += values[i] * vector[columns[i]];
    result[y] = sum;
}
