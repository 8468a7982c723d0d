#define ROWS 32

task void band(const uniform uint8 board[], uniform uint8 next[], uniform int width,
               uniform int height) {
    uniform int start = taskIndex * ROWS;
    for (uniform int y = start; y < min(start + ROWS, height); y++) {
        const uniform uint8* uniform here = board + y * width;
        uniform uint8* uniform out = next + y * width;
        if (y == 0 || y == height - 1) {
            foreach (x = 0 ... width)
                out[x] = here[x];
            continue;
        }
        const uniform uint8* uniform above = here - width;
        const uniform uint8* uniform below = here + width;
        out[0] = here[0];
        out[width - 1] = here[width - 1];
        foreach (x = 1 ... width - 1) {
            uint8 count = above[x - 1] + above[x] + above[x + 1] + here[x - 1] + here[x + 1] +
                          below[x - 1] + below[x] + below[x + 1];
            out[x] = (uint8)((count == (uint8)3) | ((count == (uint8)2) & (here[x] == (uint8)1)));
        }
    }
}

export void life(const uniform uint8 board[], uniform uint8 next[], uniform int width,
                 uniform int height) {
    launch[(height + ROWS - 1) / ROWS] band(board, next, width, height);
}
