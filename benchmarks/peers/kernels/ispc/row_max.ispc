task void row(const uniform float matrix[], uniform float result[], uniform int width) {
    const uniform float* uniform numbers = matrix + taskIndex * width;
    float top = floatbits(0xff800000);
    foreach (k = 0 ... width)
        top = max(top, numbers[k]);
    result[taskIndex] = reduce_max(top);
}

export void row_max(const uniform float matrix[], uniform float result[], uniform int width,
                    uniform int rows) {
    launch[rows] row(matrix, result, width);
}
