#define SPAN 4096

task void span(const uniform float means[], const uniform float eccentricities[],
               uniform float angles[], uniform int n) {
    uniform int start = taskIndex * SPAN;
    foreach (i = start ... min(start + SPAN, n)) {
        float mean = means[i], e = eccentricities[i];
        float angle = e < 0.8f ? mean : 3.14159265f;
        for (uniform int iteration = 0; iteration < 20; iteration++) {
            float sine, cosine;
            sincos(angle, &sine, &cosine);
            float step = (angle - e * sine - mean) / (1.0f - e * cosine);
            angle -= step;
            if (abs(step) < 1e-4f) break;
        }
        angles[i] = angle;
    }
}

export void kepler(const uniform float means[], const uniform float eccentricities[],
                   uniform float angles[], uniform int n) {
    launch[(n + SPAN - 1) / SPAN] span(means, eccentricities, angles, n);
}
