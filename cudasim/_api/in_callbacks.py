"""What becomes of a call in a host callback, where the manual forbids it.

Most are refused as not permitted. So are those that take a node of any type, though a GPU lets
some types pass. Scenarios: callback_calls.txt.
"""

from fnmatch import fnmatchcase

from cudasim._model.status import Status

# The driver does not look for a callback in these, unless it needs the thread's context.
_OVERLOOKED = """
    cuStream* cuEvent* cuMemset*Async cuMemPrefetch* cuMemDiscard* cu*ExternalSemaphoresAsync
    cuArray*GetDescriptor cuArrayGetPlane cuMipmappedArrayGetLevel
    cuGraphLaunch cuGraphUpload cuGraphAddEmptyNode cuGraphAddEvent*Node cuGraphAddBatchMemOpNode
    cuGraphEvent* cuGraphBatchMemOp* cuGraphKernelNodeGetParams* cuGraphMem[AF]*NodeGetParams
    cuGraphAddDependencies* cuGraphConditionalHandleCreate cuGraphDebugDotPrint
    cuGraphRetainUserObject
    cudaEventQuery cudaEventSynchronize cudaEventElapsedTime cudaStreamGetDevice cudaArrayGetInfo
    cudaFuncGetName cudaGetKernel cudaUserObjectRe* cudaGraphRe*UserObject
"""
_MISTAKEN_FOR_BAD_ARGUMENTS = """
    cuGraphExec*NodeSet* cuGraphNode?etEnabled cudaGraphNode?etEnabled
"""


def status_in_callbacks(call: str) -> Status | None:
    """None if it goes ahead."""
    if _is_among(call, _OVERLOOKED):
        return None
    if _is_among(call, _MISTAKEN_FOR_BAD_ARGUMENTS):
        return Status.INVALID_VALUE
    return Status.NOT_PERMITTED


def _is_among(call: str, patterns: str) -> bool:
    return any(fnmatchcase(call, pattern) for pattern in patterns.split())
