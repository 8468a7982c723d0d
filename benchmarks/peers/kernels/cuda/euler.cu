extern "C" __global__ void euler(const long long* __restrict__ five, int4* __restrict__ found,
                                 int n) {
    int a = blockIdx.x * blockDim.x + threadIdx.x;
    int e = blockIdx.y * blockDim.y + threadIdx.y;
    if (a >= n || e >= n) return;
    int4 terms = make_int4(0, 0, 0, 0);
    if (a > 0)
        for (int b = a; b < n; b++)
            for (int c = b; c < n; c++)
                for (int d = c; d < n; d++)
                    if (five[a] + five[b] + five[c] + five[d] == five[e])
                        terms = make_int4(a, b, c, d);
    found[e * n + a] = terms;
}
