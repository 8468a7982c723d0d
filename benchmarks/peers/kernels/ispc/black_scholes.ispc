#define SPAN 4096

static inline float normal(float x) {
    float t = 1.0f / (1.0f + 0.2316419f * abs(x));
    float series =
        t * (0.31938153f + t * (-0.35656378f + t * (1.7814779f + t * (-1.821256f + t * 1.3302744f))));
    // The fast library's exp is wrong where it should underflow.
    float tail = 0.3989423f * exp(max(-0.5f * x * x, -80.0f)) * series;
    return select(x < 0.0f, tail, 1.0f - tail);
}

task void span(const uniform float spots[], const uniform float strikes[],
               const uniform float years[], const uniform float rates[],
               const uniform float volatilities[], uniform float calls[], uniform float puts[],
               uniform int n) {
    uniform int start = taskIndex * SPAN;
    foreach (i = start ... min(start + SPAN, n)) {
        float s = spots[i], k = strikes[i], t = years[i], r = rates[i], sigma = volatilities[i];
        float spread = sigma * sqrt(t);
        float d1 = (log(s / k) + (r + 0.5f * sigma * sigma) * t) / spread;
        float d2 = d1 - spread;
        float discounted = k * exp(-r * t);
        calls[i] = s * normal(d1) - discounted * normal(d2);
        puts[i] = discounted * normal(-d2) - s * normal(-d1);
    }
}

export void black_scholes(const uniform float spots[], const uniform float strikes[],
                          const uniform float years[], const uniform float rates[],
                          const uniform float volatilities[], uniform float calls[],
                          uniform float puts[], uniform int n) {
    launch[(n + SPAN - 1) / SPAN] span(spots, strikes, years, rates, volatilities, calls, puts, n);
}
