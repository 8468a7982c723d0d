// A task fills a strip one cache line wide, from as many rows of the matrix.
#define STRIP 16

task void strip(const uniform float matrix[], uniform float transposed[], uniform int width,
                uniform int height) {
    uniform int left = taskIndex * STRIP;
    foreach (y = 0 ... height, x = left ... min(left + STRIP, width))
        transposed[y * width + x] = matrix[x * height + y];
}

export void transpose(const uniform float matrix[], uniform float transposed[], uniform int width,
                      uniform int height) {
    launch[(width + STRIP - 1) / STRIP] strip(matrix, transposed, width, height);
}
