__device__ static float normal(float x) {
    float t = 1.0f / (1.0f + 0.2316419f * fabsf(x));
    float series =
        t * (0.31938153f + t * (-0.35656378f + t * (1.7814779f + t * (-1.821256f + t * 1.3302744f))));
    float tail = 0.3989423f * expf(-0.5f * x * x) * series;
    return x < 0.0f ? tail : 1.0f - tail;
}

extern "C" __global__ void black_scholes(
    const float* __restrict__ spots, const float* __restrict__ strikes,
    const float* __restrict__ years, const float* __restrict__ rates,
    const float* __restrict__ volatilities, float* __restrict__ calls, float* __restrict__ puts,
    int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float s = spots[i], k = strikes[i], t = years[i], r = rates[i], sigma = volatilities[i];
    float spread = sigma * sqrtf(t);
    float d1 = (logf(s / k) + (r + 0.5f * sigma * sigma) * t) / spread;
    float d2 = d1 - spread;
    float discounted = k * expf(-r * t);
    calls[i] = s * normal(d1) - discounted * normal(d2);
    puts[i] = discounted * normal(-d2) - s * normal(-d1);
}
