#define SPAN 4096

task void span(const uniform int table[], const uniform int keys[], uniform int places[],
               uniform int length, uniform int n) {
    uniform int start = taskIndex * SPAN;
    foreach (i = start ... min(start + SPAN, n)) {
        int key = keys[i], low = 0, high = length;
        while (low < high) {
            int middle = (low + high) >> 1;
            bool below = table[middle] < key;
            low = select(below, middle + 1, low);
            high = select(below, high, middle);
        }
        places[i] = low;
    }
}

export void search(const uniform int table[], const uniform int keys[], uniform int places[],
                   uniform int length, uniform int n) {
    launch[(n + SPAN - 1) / SPAN] span(table, keys, places, length, n);
}
