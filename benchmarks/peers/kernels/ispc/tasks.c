// ISPC leaves the running of its tasks to the host program. This host uses OpenMP.
#include <omp.h>
#include <stdint.h>
#include <stdlib.h>

typedef void Task(void* data, int thread, int threads, int task, int tasks, int x, int y, int z,
                  int count_x, int count_y, int count_z);

// Each kernel has one `launch`, so the handle is its one block of arguments.
void* ISPCAlloc(void** handle, int64_t size, int32_t alignment) {
    return *handle = aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
}

void ISPCLaunch(void** handle, Task* task, void* data, int count_x, int count_y, int count_z) {
    int count = count_x * count_y * count_z;
#pragma omp parallel for schedule(dynamic) num_threads(THREADS)
    for (int i = 0; i < count; i++)
        task(data, omp_get_thread_num(), omp_get_num_threads(), i, count, i % count_x,
             i / count_x % count_y, i / count_x / count_y, count_x, count_y, count_z);
}

void ISPCSync(void* handle) { free(handle); }
