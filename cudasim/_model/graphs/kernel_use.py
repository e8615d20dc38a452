"""Which of a graph's nodes take a kernel, be it the program's or the driver's own."""

from cudasim._model.graphs.launch import has_array
from cudasim._model.graphs.plan import Plan
from cudasim._model.operations import Copy, Fill, Operation, RunKernel
from cudasim._model.policy import Limit
from cudasim._model.regions import Place

_KEEP_LOCAL_MEMORY = 0x10  # CU_CTX_LMEM_RESIZE_TO_MAX
_LARGEST_ENGINE_FILL = 4096


def keep_local_memory(plan: Plan) -> None:
    """Instantiation sets the flag on each context that is to run one, and makes its stack fit."""
    for step in plan.all_steps():
        operation = step.operation
        if _takes_a_kernel(operation) and (context := operation.context_to_run_in()):
            context.home.flags |= _KEEP_LOCAL_MEMORY
        if isinstance(operation, RunKernel):
            policy, needed = operation.context.home.policy, operation.function.info.local_bytes
            if needed > policy.stack_bytes:
                policy.set_limit(Limit.STACK_SIZE, needed)


def _takes_a_kernel(operation: Operation) -> bool:
    if isinstance(operation, Copy):
        places = {side.region.place for side in operation.sides()}
        return (
            not has_array(operation)
            and Place.PAGEABLE not in places
            and (Place.MANAGED in places or places == {Place.DEVICE})
        )
    if isinstance(operation, Fill):
        box, side = operation.box, operation.side()
        is_small = side.is_packed(box) and box.volume <= _LARGEST_ENGINE_FILL
        return not is_small or side.region.place is Place.MANAGED
    return isinstance(operation, RunKernel)
