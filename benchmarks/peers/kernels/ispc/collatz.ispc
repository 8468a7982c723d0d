#define SPAN 1024

task void span(uniform int steps[], uniform int length) {
    uniform int start = taskIndex * SPAN;
    foreach (i = start ... min(start + SPAN, length)) {
        uint32 n = i + 1;
        int count = 0;
        while (n != 1) {
            // A lane that has left the loop never reads this again, so it needs no blend.
            unmasked { n = (n & 1) == 0 ? n >> 1 : 3 * n + 1; }
            count++;
        }
        steps[i] = count;
    }
}

export void collatz(uniform int steps[], uniform int length) {
    launch[(length + SPAN - 1) / SPAN] span(steps, length);
}
