"""What a walk can do. A move is a few steps on one thread, and stops at the first that fails.

`{stream}` stands for a live stream, `{lane}` for one or a default stream, `{capturing}` for one
that began a capture, and `{new_stream}` for a fresh name. No move shows what depends on timing:
a query follows a synchronise, and queued work writes to other bytes than those that are read back.
"""

from string import Formatter

from attrs import frozen

NEW = "new_"
SCRATCH = "scratch"


@frozen
class Move:
    steps: tuple[str, ...]
    ends_something: bool = False
    """It may free what queued or captured work uses."""

    @property
    def slots(self) -> list[str]:
        fields = (field for step in self.steps for _, field, _, _ in Formatter().parse(step))
        return list(dict.fromkeys(filter(None, fields)))


def _moves(text: str) -> tuple[Move, ...]:
    """One to a line, with ; between its steps, and ! before one that ends something."""
    lines = [line.strip() for line in text.strip().replace(";\n", ";").splitlines()]
    return tuple(
        Move(tuple(step.strip() for step in line.lstrip("!").split(";")), line.startswith("!"))
        for line in lines
    )


# A GPU takes 0.2 s over each of these.
COSTLY = _moves("""
    {new_context} = cuCtxCreate(None, 0, 0)
    {new_context} = cuCtxCreate(None, CU_CTX_SCHED_YIELD, 0)
    !cuCtxDestroy({context})
    !cuCtxDetach({context})
    !cuDevicePrimaryCtxRelease(0)
    !cuDevicePrimaryCtxReset(0)
    !cudaDeviceReset()
    !cuGreenCtxDestroy({green})
    {scratch} = cuDeviceGetDevResource(0, CU_DEV_RESOURCE_TYPE_SM);
        {scratch}, _ = split({scratch}, 1, 16); {scratch} = describe({scratch}[0]);
        {new_green} = cuGreenCtxCreate({scratch}, 0, CU_GREEN_CTX_DEFAULT_STREAM);
        {new_context} = cuCtxFromGreenCtx({new_green})
""")

STACKS = _moves("""
    cuCtxPushCurrent({context})
    cuCtxPopCurrent()
    cuCtxSetCurrent({context})
    cuCtxSetCurrent(0)
    cuCtxGetCurrent()
    cuCtxGetDevice()
    cuCtxGetApiVersion({context})
    cuCtxSynchronize()
    _ = cuCtxAttach(0)
    _ = cuCtxGetId({context})
    cuCtxGetDevice_v2({context})
    cuCtxSynchronize_v2({context})
""")

POLICY = _moves("""
    cuCtxGetFlags()
    cuCtxSetFlags(CU_CTX_SCHED_SPIN)
    cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_SHARED)
    cuCtxGetCacheConfig()
    cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, 2 * MiB)
    cuCtxGetLimit(CU_LIMIT_PRINTF_FIFO_SIZE)
    cuCtxGetStreamPriorityRange()
    cuCtxSetSharedMemConfig(CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE)
    cuCtxGetSharedMemConfig()
    cuCtxResetPersistingL2Cache()
    cuProfilerStop()
""")

PRIMARIES = _moves("""
    primary = cuDevicePrimaryCtxRetain(0)
    cuDevicePrimaryCtxGetState(0)
    cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_BLOCKING_SYNC)
""")

RUNTIME = _moves("""
    cudaSetDevice(0)
    cudaGetDevice()
    cudaInitDevice(0, 0, 0)
    cudaSetDeviceFlags(cudaDeviceScheduleYield)
    cudaGetDeviceFlags()
    cudaFree(0)
    cudaDeviceSynchronize()
    cudaDeviceGetCacheConfig()
    cudaGetLastError()
    cudaPeekAtLastError()
    cudaDeviceSetCacheConfig(cudaFuncCachePreferL1)
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 * MiB)
    cudaDeviceGetLimit(cudaLimitMallocHeapSize)
    _, _ = cudaMemGetInfo()
""")

MEMORY = _moves("""
    {new_memory} = cuMemAlloc(64)
    {new_memory} = cudaMalloc(64)
    {new_memory} = cuMemAllocManaged(64, CU_MEM_ATTACH_GLOBAL)
    {new_pinned} = cuMemAllocHost(64)
    !cuMemFree({memory})
    !cudaFree({memory})
    !cuMemFreeHost({pinned})
    cuMemcpyHtoD({memory}, u32({number}), 4); read32({memory})
    cuMemsetD8Async({memory} + 32, 1, 4, {lane})
    cudaMemsetAsync({memory} + 32, 1, 4, {lane})
    cuMemcpyDtoHAsync({pinned}, {memory}, 4, {lane})
    cuPointerGetAttribute(CU_POINTER_ATTRIBUTE_CONTEXT, {memory})
    cuMemHostGetFlags({pinned})
    {new_memory}, _ = cuMemAllocPitch(64, 2, 4)
    {new_pinned} = cudaMallocHost(64)
    !cudaFreeHost({pinned})
    cuMemHostRegister(pageable, 4096, 0); cuMemHostUnregister(pageable)
    {scratch} = cuMemCreate(2 * MiB, vmm_properties(), 0); cuMemRelease({scratch})
    cuMemGetAddressRange({memory})[::2]
    _ = cuMemHostGetDevicePointer({pinned}, 0)
    _ = cudaPointerGetAttributes({memory})
    _ = ipc_export({memory})
""")

TRANSFERS = _moves("""
    cudaMemcpy({memory} + 40, {memory} + 44, 4, cudaMemcpyDefault)
    cuMemcpyAsync({memory} + 40, {memory} + 44, 4, {lane})
    cuMemcpyHtoDAsync({memory} + 40, pageable, 4, {lane})
    cuStreamWriteValue32({lane}, {memory} + 48, 1, 0)
    cuMemsetD32({memory} + 52, 1, 1)
    cuMemPrefetchAsync({memory}, 64, CUmemLocation(type=1, id=0), 0, {lane})
    cuMemAdvise({memory}, 64, CU_MEM_ADVISE_SET_READ_MOSTLY, CUmemLocation(type=1, id=0))
    cuStreamAttachMemAsync({lane}, {memory}, 0, CU_MEM_ATTACH_GLOBAL)
    {new_array} = cuArrayCreate(array_shape())
    !cuArrayDestroy({array})
    cuMemcpyHtoAAsync({array}, 0, {pinned}, 4, {lane})
    cuMemcpyAtoD({memory} + 40, {array}, 0, 4)
""")

STREAMS = _moves("""
    {new_stream} = cuStreamCreate(0)
    {new_stream} = cuStreamCreateWithPriority(CU_STREAM_NON_BLOCKING, -1)
    {new_stream} = cudaStreamCreate()
    cuStreamDestroy({stream})
    cudaStreamDestroy({stream})
    cuStreamSynchronize({lane}); cuStreamQuery({lane})
    cudaStreamSynchronize({lane})
    cuStreamGetCtx({lane})
    cuStreamGetPriority({lane})
    cuStreamGetFlags({lane})
    cudaStreamGetDevice({lane})
    _ = cuStreamGetId({lane})
    _ = cuStreamGetAttribute({lane}, CU_LAUNCH_ATTRIBUTE_PRIORITY)
    cuStreamCopyAttributes({stream}, {lane})
""")

EVENTS = _moves("""
    {new_event} = cuEventCreate(0)
    {new_event} = cudaEventCreateWithFlags(cudaEventDisableTiming)
    !cuEventDestroy({event})
    cuEventRecord({event}, {lane})
    cudaEventRecord({event}, {lane})
    cuStreamWaitEvent({lane}, {event}, 0)
    cuEventSynchronize({event}); cuEventQuery({event}); _ = cuEventElapsedTime({event}, {event})
    cudaEventSynchronize({event})
    cuCtxRecordEvent({context}, {event})
    cuCtxWaitEvent({context}, {event})
    cuEventRecordWithFlags({event}, {lane}, CU_EVENT_RECORD_EXTERNAL)
    cuStreamWaitEvent({lane}, {event}, CU_EVENT_WAIT_EXTERNAL)
""")

MODULES = _moves("""
    {new_module} = cuModuleLoadData(PTX);
        {new_function} = cuModuleGetFunction({new_module}, b"nothing")
    !cuModuleUnload({module})
    cuModuleGetGlobal({module}, b"counter")[::2]
    cuFuncGetModule({function})
    launch({function}, {lane})
    cuLaunchCooperativeKernel({function}, 1, 1, 1, 1, 1, 1, 0, {lane}, 0)
    cuFuncSetCacheConfig({function}, CU_FUNC_CACHE_PREFER_L1)
    {new_library} = cuLibraryLoadData(PTX, None, None, 0, None, None, 0);
        {new_kernel} = cuLibraryGetKernel({new_library}, b"nothing")
    !cuLibraryUnload({library})
    _ = cuKernelGetFunction({kernel})
    cuLibraryGetGlobal({library}, b"counter")[::2]
    launch({kernel}, {lane})
""")

CAPTURE = _moves("""
    cuStreamBeginCapture({stream}, CU_STREAM_CAPTURE_MODE_GLOBAL)
    cuStreamBeginCapture({stream}, CU_STREAM_CAPTURE_MODE_RELAXED)
    cudaStreamBeginCapture({stream}, cudaStreamCaptureModeThreadLocal)
    cuThreadExchangeStreamCaptureMode(CU_STREAM_CAPTURE_MODE_RELAXED)
    cuThreadExchangeStreamCaptureMode(CU_STREAM_CAPTURE_MODE_GLOBAL)
    cuStreamIsCapturing({lane})
    launch({function}, {capturing})
    {scratch} = cuStreamEndCapture({capturing}); cuGraphGetNodes({scratch}, 0);
        cuGraphDestroy({scratch})
    {new_graph} = cuStreamEndCapture({capturing});
        {scratch} = cuGraphInstantiate({new_graph}, 0);
        cuGraphLaunch({scratch}, {capturing}); cuStreamSynchronize({capturing});
        cuGraphExecDestroy({scratch}); cuGraphDestroy({new_graph})
""")

POOLS = _moves("""
    {new_pooled} = cuMemAllocAsync(64, {lane})
    {new_pooled} = cudaMallocAsync(64, {lane})
    cuMemFreeAsync({pooled}, {lane})
    cudaFreeAsync({pooled}, {lane})
    {scratch} = cuDeviceGetDefaultMemPool(0); cuMemPoolTrimTo({scratch}, 0)
""")

GREEN = _moves("""
    {new_stream} = cuGreenCtxStreamCreate({green}, CU_STREAM_NON_BLOCKING, 0)
    cuStreamGetGreenCtx({lane})
    cuGreenCtxRecordEvent({green}, {event})
    cuGreenCtxWaitEvent({green}, {event})
    cuCtxGetDevResource({context}, CU_DEV_RESOURCE_TYPE_SM)
""")

GROUPS = (
    *(STACKS * 2, POLICY, PRIMARIES, RUNTIME, MEMORY, TRANSFERS),
    *(STREAMS, EVENTS, MODULES, CAPTURE, POOLS, GREEN * 2),
)
CHEAP = tuple(move for group in GROUPS for move in group)
