#define SPAN 4096
#define EMPTY 0

struct Slot {
    uint32 key, value;
};

task void span(const uniform Slot table[], const uniform uint32 keys[], uniform uint32 values[],
               uniform int length, uniform int n) {
    uniform int start = taskIndex * SPAN, mask = length - 1;
    foreach (i = start ... min(start + SPAN, n)) {
        uint32 key = keys[i];
        int at = (int)((key * 0x9E3779B1u) >> 8) & mask;
        uint32 found = table[at].key;
        while ((found != key) & (found != EMPTY)) {
            at = (at + 1) & mask;
            found = table[at].key;
        }
        // One gather after the loop serves all the lanes that found their keys.
        uint32 value = 0;
        if (found != EMPTY) value = table[at].value;
        values[i] = value;
    }
}

export void probe(const uniform Slot table[], const uniform uint32 keys[], uniform uint32 values[],
                  uniform int length, uniform int n) {
    launch[(n + SPAN - 1) / SPAN] span(table, keys, values, length, n);
}
