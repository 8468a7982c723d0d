#define SPAN 65536

task void span(uniform float alpha, const uniform float x[], uniform float y[], uniform int n) {
    uniform int start = taskIndex * SPAN;
    foreach (i = start ... min(start + SPAN, n))
        y[i] += alpha * x[i];
}

export void saxpy(uniform float alpha, const uniform float x[], uniform float y[], uniform int n) {
    launch[(n + SPAN - 1) / SPAN] span(alpha, x, y, n);
}
