"""What becomes of a call in a host callback, where the manual forbids it.

Most are refused as not permitted. So are those that take a node of any type, though a GPU lets
some types pass. Scenarios: callback_calls.txt.
"""

import fnmatch
import re

from cudasim._model.status import Status


def _any_of(patterns: str) -> re.Pattern[str]:
    """Compiled now, since a call may first be made at exit, when that would need an import."""
    return re.compile("|".join(map(fnmatch.translate, patterns.split())))


# The driver does not look for a callback in these, unless it needs the thread's context.
_OVERLOOKED = _any_of("""
    cuStream* cuEvent* cuMemset*Async cuMemPrefetch* cuMemDiscard* cu*ExternalSemaphoresAsync
    cuArray*GetDescriptor cuArrayGetPlane cuMipmappedArrayGetLevel
    cuGraphLaunch cuGraphUpload cuGraphAddEmptyNode cuGraphAddEvent*Node cuGraphAddBatchMemOpNode
    cuGraphEvent* cuGraphBatchMemOp* cuGraphKernelNodeGetParams* cuGraphMem[AF]*NodeGetParams
    cuGraphAddDependencies* cuGraphConditionalHandleCreate cuGraphDebugDotPrint
    cuGraphRetainUserObject
    cudaEventQuery cudaEventSynchronize cudaEventElapsedTime cudaStreamGetDevice cudaArrayGetInfo
    cudaFuncGetName cudaGetKernel cudaUserObjectRe* cudaGraphRe*UserObject
""")
_MISTAKEN_FOR_BAD_ARGUMENTS = _any_of("""
    cuGraphExec*NodeSet* cuGraphNode?etEnabled cudaGraphNode?etEnabled
""")


def status_in_callbacks(call: str) -> Status | None:
    """None if it goes ahead."""
    if _OVERLOOKED.match(call):
        return None
    if _MISTAKEN_FOR_BAD_ARGUMENTS.match(call):
        return Status.INVALID_VALUE
    return Status.NOT_PERMITTED
