#define SPAN 65536

task void span(const uniform uint8 table[], const uniform uint8 bytes[], uniform uint8 mapped[],
               uniform int n) {
    uniform int start = taskIndex * SPAN;
    // No instruction gathers bytes, and a scalar loop is quicker than ISPC's stand-in for one.
    for (uniform int i = start; i < min(start + SPAN, n); i++)
        mapped[i] = table[(uniform int)bytes[i]];
}

export void lookup(const uniform uint8 table[], const uniform uint8 bytes[], uniform uint8 mapped[],
                   uniform int n) {
    launch[(n + SPAN - 1) / SPAN] span(table, bytes, mapped, n);
}
