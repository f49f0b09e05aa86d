/* What frameworks ask of the driver beyond cuda.c: contexts, streams, events, modules and virtual memory. */
#include "../script.h"

#include <cuda.h>
#include <stdint.h>
#include <sys/mman.h>

#define CREATE(type, name, ...) CUresult name(type *made, ##__VA_ARGS__) { return !(*made = calloc(1, 64)); }
#define GRANULE (2 << 20)

CUresult own_attribute(int *value, CUdevice_attribute attribute, CUdevice device);
CUresult own_set_current(CUcontext context);
CUresult own_module(CUmodule *module, const void *image);
CUresult own_function(CUfunction *function, CUmodule module, const char *name);
__typeof__(cuLaunchKernel) own_launch;

static __thread CUcontext current;
static CUmodule interpreted; /* Only the GPU test's own PTX is run. */

CUresult cuGetExportTable(const void **table, const CUuuid *id) { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    CUresult result = own_attribute(value, attribute, device);
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: *value = INT32_MAX; break;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: *value = 65535; break;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: *value = 65536; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: *value = 48 << 10; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: *value = 99 << 10; break;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: *value = 6 << 20; break;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: *value = 1700000; break;
    default: break;
    }
    return result;
}

CUresult cuCtxSetCurrent(CUcontext context) { return own_set_current(current = context); }
CUresult cuCtxGetCurrent(CUcontext *context) { return *context = current, CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice *device) { return *device = current ? (intptr_t)current - 1 : 0, CUDA_SUCCESS; }
CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) { return *least = *greatest = 0; }
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) { return *flags = *active = 0; }

CREATE(CUstream, cuStreamCreate, unsigned flags)
CREATE(CUstream, cuStreamCreateWithPriority, unsigned flags, int priority)
CREATE(CUevent, cuEventCreate, unsigned flags)
CREATE(CUmodule, cuModuleLoadFatBinary, const void *image)
CREATE(CUmodule, cuModuleLoadDataEx, const void *image, unsigned count, CUjit_option *options, void **values)

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    if (own_module(module, image) != CUDA_SUCCESS) return cuModuleLoadFatBinary(module, image);
    return interpreted = *module, CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    return module == interpreted ? own_function(function, module, name) : !(*function = calloc(1, 64));
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void **parameters,
                        void **extra) {
    if (function != (CUfunction)interpreted) return CUDA_SUCCESS;
    return own_launch(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, parameters, extra);
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name) {
    if (size) *size = 1 << 16;
    return cuMemAlloc(address, 1 << 16);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    return *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0, CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) { return *milliseconds = 1, CUDA_SUCCESS; }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) { return *status = 0, CUDA_SUCCESS; }
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) { return function(data), CUDA_SUCCESS; }

CUresult cuMemHostAlloc(void **address, size_t size, unsigned flags) { return posix_memalign(address, 512, size); }

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    void *start = mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    *address = (CUdeviceptr)start;
    return start == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr wish,
                             unsigned long long flags) {
    cuMemAlloc(address, size + GRANULE);
    *address += -*address % GRANULE;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t *size, const CUmemAllocationProp *kind,
                                       CUmemAllocationGranularity_flags flags) {
    return *size = GRANULE, CUDA_SUCCESS;
}

#define COPY(name, Target, Source, ...)                                       \
    CUresult name(Target target, Source source, size_t size, ##__VA_ARGS__) { \
        return memmove((void *)target, (const void *)source, size), CUDA_SUCCESS; \
    }
COPY(cuMemcpyHtoDAsync, CUdeviceptr, const void *, CUstream stream)
COPY(cuMemcpyDtoHAsync, void *, CUdeviceptr, CUstream stream)
COPY(cuMemcpyDtoDAsync, CUdeviceptr, CUdeviceptr, CUstream stream)
COPY(cuMemcpyAsync, CUdeviceptr, CUdeviceptr, CUstream stream)

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return cuCtxGetCurrent(value);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return cuCtxGetDevice(value);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: return *(unsigned *)value = CU_MEMORYTYPE_DEVICE, CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return *(CUdeviceptr *)value = address, CUDA_SUCCESS;
    default: return CUDA_ERROR_INVALID_VALUE;
    }
}
