task void row(const uniform float matrix[], uniform int result[], uniform int width) {
    const uniform float* uniform numbers = matrix + taskIndex * width;
    float top = floatbits(0xff800000);
    int place = 0;
    foreach (k = 0 ... width) {
        place = select(numbers[k] > top, k, place);
        top = max(top, numbers[k]);
    }
    result[taskIndex] = reduce_min(select(top == reduce_max(top), place, width));
}

export void row_argmax(const uniform float matrix[], uniform int result[], uniform int width,
                       uniform int rows) {
    launch[rows] row(matrix, result, width);
}
