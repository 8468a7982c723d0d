#define SPAN 65536

static inline uint32 brightness(uint32 r, uint32 g, uint32 b) {
    return (77 * (r & 255) + 150 * (g & 255) + 29 * (b & 255)) >> 8;
}

task void span(uniform uint8 pixels[], uniform uint8 greys[], uniform int n) {
    uniform int start = taskIndex * SPAN;
    uniform int end = min(start + SPAN, n);
    // ISPC loads strided bytes one by one, so each lane takes four pixels as three words.
    for (; start + 4 * programCount <= end; start += 4 * programCount) {
        int32 first, second, third;
        aos_to_soa3((uniform int32* uniform)(pixels + 3 * start), &first, &second, &third);
        uint32 a = first, b = second, c = third;
        ((uniform uint32* uniform)(greys + start))[programIndex] =
            brightness(a, a >> 8, a >> 16) | brightness(a >> 24, b, b >> 8) << 8 |
            brightness(b >> 16, b >> 24, c) << 16 | brightness(c >> 8, c >> 16, c >> 24) << 24;
    }
    foreach (i = start ... end)
        greys[i] = (uint8)brightness(pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2]);
}

export void grey(uniform uint8 pixels[], uniform uint8 greys[], uniform int n) {
    launch[(n + SPAN - 1) / SPAN] span(pixels, greys, n);
}
