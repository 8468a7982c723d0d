task void row(const uniform float left[], const uniform float right[], uniform float product[],
              uniform int columns, uniform int inner) {
    uniform int y = taskIndex;
    foreach (x = 0 ... columns) {
        float sum = 0.0f;
        for (uniform int k = 0; k < inner; k++)
            sum += left[y * inner + k] * right[k * columns + x];
        product[y * columns + x] = sum;
    }
}

export void sgemm(const uniform float left[], const uniform float right[], uniform float product[],
                  uniform int columns, uniform int rows, uniform int inner) {
    launch[rows] row(left, right, product, columns, inner);
}
