static inline float lerp(float a, float b, float t) { return a + (b - a) * t; }

task void row(const uniform float image[], uniform float turned[], uniform float cosine,
              uniform float sine, uniform int width, uniform int height) {
    uniform int y = taskIndex, right = width - 1, bottom = height - 1;
    uniform float cx = 0.5f * right, cy = 0.5f * bottom;
    uniform float dy = y - cy;
    foreach (x = 0 ... width) {
        float dx = x - cx;
        float u = clamp(cx + cosine * dx - sine * dy, 0.0f, (uniform float)right);
        float v = clamp(cy + sine * dx + cosine * dy, 0.0f, (uniform float)bottom);
        int x0 = (int)u, y0 = (int)v;
        int x1 = min(x0 + 1, right), y1 = min(y0 + 1, bottom);
        float upper = lerp(image[y0 * width + x0], image[y0 * width + x1], u - x0);
        float lower = lerp(image[y1 * width + x0], image[y1 * width + x1], u - x0);
        turned[y * width + x] = lerp(upper, lower, v - y0);
    }
}

export void bilinear(const uniform float image[], uniform float turned[], uniform float cosine,
                     uniform float sine, uniform int width, uniform int height) {
    launch[height] row(image, turned, cosine, sine, width, height);
}
