// The least that a tool can do: it has CUPTI record kernels and copies, and throws the records away.
#include <cupti.h>
#include <stdlib.h>

static void give(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = calloc(1, *size = 1 << 19);
    *most_records = 0;
}

static void take(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    free(buffer);
}

__attribute__((constructor)) static void load(void) {
    cuptiActivityRegisterCallbacks(give, take);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET);
}
