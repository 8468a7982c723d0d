#define SPAN 16384

static inline uint32 rotate_left(uint32 word, uniform int bits) {
    return word << bits | word >> (32 - bits);
}

static inline uint32 murmur3(uint32 word, uniform uint32 seed) {
    uint32 scrambled = rotate_left(word * 0xCC9E2D51u, 15) * 0x1B873593u;
    uint32 hash = (rotate_left(seed ^ scrambled, 13) * 5u + 0xE6546B64u) ^ 4u;
    hash = (hash ^ hash >> 16) * 0x85EBCA6Bu;
    hash = (hash ^ hash >> 13) * 0xC2B2AE35u;
    return hash ^ hash >> 16;
}

task void span(const uniform uint32 keys[], uniform uint32 hashes[], uniform int rounds,
               uniform int n) {
    uniform int start = taskIndex * SPAN;
    foreach (i = start ... min(start + SPAN, n)) {
        uint32 hash = keys[i];
        for (uniform int seed = 0; seed < rounds; seed++)
            hash = murmur3(hash, seed);
        hashes[i] = hash;
    }
}

export void murmur(const uniform uint32 keys[], uniform uint32 hashes[], uniform int rounds,
                   uniform int n) {
    launch[(n + SPAN - 1) / SPAN] span(keys, hashes, rounds, n);
}
