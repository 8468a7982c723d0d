#define STEPS 10000

task void row(uniform int16 image[], uniform int width, uniform int height) {
    uniform int y = taskIndex;
    foreach (x = 0 ... width) {
        float cr = 2.0f * x / width - 1.5f, ci = 2.0f * y / height - 1.0f;
        float re = 0.0f, im = 0.0f;
        int n;
        for (n = 0; n < STEPS; n++) {
            if (re * re + im * im > 4.0f) break;
            // A lane that has left the loop never reads these again, so they need no blend.
            unmasked {
                float next = re * re - im * im + cr;
                im = 2.0f * re * im + ci;
                re = next;
            }
        }
        image[y * width + x] = (int16)(255 * n / STEPS);
    }
}

export void mandelbrot(uniform int16 image[], uniform int width, uniform int height) {
    launch[height] row(image, width, height);
}
