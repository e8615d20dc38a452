"""Checks a launch, and runs it as work in a stream."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from attrs import Factory, define

from cudasim._kernels import AddressSpace, KernelFault, Launch, Window
from cudasim._kernels.textures import Descriptor
from cudasim._model.function_attributes import Attribute
from cudasim._model.lifetimes import Kind
from cudasim._model.modules import Function
from cudasim._model.policy import Limit
from cudasim._model.sharing.access import KernelView
from cudasim._model.status import CudaError, Status, require
from cudasim._model.streams import Stream
from cudasim._model.textures import TextureTable
from cudasim._model.timing.durations import NOT_RUN, STAND_IN_NANOSECONDS, timed
from cudasim._model.timing.multiprocessors import Grid
from cudasim._model.work import Action, Computation

if TYPE_CHECKING:
    from cudasim._model.context import Context

Triple = tuple[int, int, int]

_SAMPLE_BLOCKS = 4
_NO_RESULTS = "timing only: most blocks of large kernels do not run, so results are not computed"


class Shape(NamedTuple):
    grid: Triple
    block: Triple
    shared_bytes: int
    cooperative: bool = False
    cluster: Triple | None = None


class BeyondDevice(CudaError):
    """No kernel could have a grid or a block of this size."""


@define(eq=False)
class KernelEnvironment:
    """A context, as the engine sees it."""

    _context: Context
    memory: AddressSpace
    check: bool
    engine_state: dict[str, object] = Factory(dict)
    textures: TextureTable = Factory(TextureTable)
    _heap: Window | None = None

    @property
    def stack_bytes(self) -> int:
        return self._context.policy.stack_bytes

    @property
    def printf_bytes(self) -> int:
        return self._context.policy.limit(Limit.PRINTF_FIFO_SIZE)

    @property
    def heap_bytes(self) -> int:
        return self._context.policy.limit(Limit.MALLOC_HEAP_SIZE)

    @property
    def multiprocessors(self) -> int:
        return self._context.device.profile.attributes["MULTIPROCESSOR_COUNT"]

    @property
    def threads(self) -> int:
        return self._context.process.settings.threads

    def now_ns(self) -> int:
        return self._context.process.scheduler.horizon

    def provide(self, services: frozenset[str]) -> None:
        """At the launch of a kernel that can reach them, whether or not it will."""
        if "malloc" in services:
            self.heap()
        if "vprintf" in services:
            self._context.policy.fixed_limits.add(Limit.PRINTF_FIFO_SIZE)

    def heap(self) -> Window:
        if self._heap is None:
            try:
                heap = self._context.allocate(Kind.INTERNAL_MEMORY, self.heap_bytes)
            except CudaError:
                cause = "the malloc heap does not fit the card"
                raise KernelFault(Status.LAUNCH_OUT_OF_RESOURCES, cause) from None
            self._context.policy.fixed_limits.add(Limit.MALLOC_HEAP_SIZE)
            self._heap = Window(heap.address, heap.end, heap.block.host_address(heap.address), True)
        return self._heap

    def texture(self, handle: int) -> Descriptor | None:
        return self.textures.find(self._context, handle)

    def write_stdout(self, text: bytes) -> None:
        self._context.process.host.write_output(text, error=False)

    def write_stderr(self, text: bytes) -> None:
        self._context.process.host.write_output(text, error=True)


@define(eq=False)
class KernelRun(Computation):
    _function: Function
    _shape: Shape
    _launch: Launch | None
    _remake: Callable[[bool], Launch] | None
    """Until it starts, it can be made anew as checked code."""
    _threads: int
    _grid: Grid = NOT_RUN
    _duration: int = 0
    _seconds: float = 0.0

    def run(self) -> bool:
        context, launch = self.stream.context, self._launch
        process = context.process
        if launch is None:  # an interrupt came between its end and its leaving the queue
            return True
        if remake := self._remake:
            self._remake, watcher = None, process.host.watcher
            if watcher and watcher.wants_spans(self, self._function.info.name, self._threads):
                launch = self._launch = remake(True)
        limit = process.settings.kernel_time_limit
        try:
            if limit is None:
                finished = launch.run_slice()
            else:
                started = process.host.stopwatch()
                finished = launch.run_slice()
                self._seconds += process.host.stopwatch() - started
                if not finished and self._seconds > limit:
                    cause = f"it ran past the time limit of {limit:g} s"
                    raise KernelFault(Status.LAUNCH_TIMEOUT, cause)
        except KernelFault as fault:
            self._report(launch)
            cause = f"kernel {self._function.info.name} failed: {fault.message}"
            process.fail(fault.status, cause, self)
            return True
        if finished:
            if launch.has_news():
                self._report(launch)
            attributes, width = self._function.attributes, len(context.multiprocessors)
            self._grid, self._duration = timed(attributes, self._shape, launch.counts(), width)
            self._launch = None
        return finished

    def _report(self, launch: Launch) -> None:
        if watcher := self.stream.context.process.host.watcher:
            for defect in launch.defects():
                watcher.found(self, self._function.info.name, defect)
            watcher.touched(self, self._function.info.name, launch.spans())

    @property
    def name(self) -> str:
        return self._function.info.name

    def blocks_run(self) -> int:
        return self._launch.blocks_run if self._launch else self._grid.blocks

    def grid(self) -> Grid:
        return self._grid

    def duration(self) -> int:
        return self._duration

    def abandon(self) -> None:
        if self._launch is not None:
            self._launch.close()
            self._launch = self._remake = None


def check_sizes(context: Context, shape: Shape) -> None:
    device = context.device.profile.attributes
    (columns, rows, layers), (x, y, z) = shape.grid, shape.block
    if not (
        0 < columns <= device["MAX_GRID_DIM_X"]
        and 0 < rows <= device["MAX_GRID_DIM_Y"]
        and 0 < layers <= device["MAX_GRID_DIM_Z"]
        and 0 < x <= device["MAX_BLOCK_DIM_X"]
        and 0 < y <= device["MAX_BLOCK_DIM_Y"]
        and 0 < z <= device["MAX_BLOCK_DIM_Z"]
        and x * y * z <= device["MAX_THREADS_PER_BLOCK"]
    ):
        raise BeyondDevice(Status.INVALID_VALUE)


def check_launch(function: Function, context: Context, shape: Shape) -> None:
    require(function.module.context is context.home, Status.INVALID_HANDLE)
    check_sizes(context, shape)
    grid, block, shared_bytes, cooperative, _ = shape
    info, attributes, threads = function.info, function.attributes, math.prod(block)
    require(threads <= (info.max_threads or threads) and info.required_block in (None, block))
    require(shared_bytes <= attributes.get(Attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES))
    if cooperative:
        room = attributes.resident_blocks(threads, shared_bytes) * len(context.multiprocessors)
        require(math.prod(grid) <= room, Status.COOPERATIVE_LAUNCH_TOO_LARGE)
    elif not shared_bytes:
        function.fitting_shape = shape


def submit_launch(function: Function, stream: Stream, shape: Shape, parameters: bytes) -> None:
    scope, module, info = stream.context, function.module, function.info
    context, process = scope.home, scope.process
    function.loaded = True
    if process.is_hollow:
        return
    if stand_in := process.host.stand_ins.get(info.name):
        effect = stand_in.bind(process, info, shape, parameters)
        stream.submit(Action(effect, STAND_IN_NANOSECONDS))
        return
    if module.code.closed:
        raise CudaError(Status.NO_BINARY_FOR_GPU, f"{info.name} no longer has a stand-in")
    if info.local_bytes > context.policy.stack_room:
        context.policy.make_stack_room(info.local_bytes)
    if (environment := context.environment) is None:
        environment = context.environment = KernelEnvironment(
            context, KernelView(context), process.memory.is_checked
        )
    grid, block, shared_bytes, cooperative, cluster = shape
    watcher, threads = process.host.watcher, math.prod(grid + block)
    sample_blocks = None
    if process.settings.timing_only:
        sample_blocks = _SAMPLE_BLOCKS
        process.host.notify(_NO_RESULTS)
    make = partial(  # keywords would add a microsecond to each launch
        Launch,
        module.code.program,
        info,
        grid,
        block,
        shared_bytes,
        parameters,
        module.addresses,
        environment,
        cooperative,
        cluster,
        scope.multiprocessors,
        sample_blocks,
    )
    try:
        launch = make()
        if info.services:
            environment.provide(info.services)
    except KernelFault as fault:
        raise CudaError(fault.status, f"kernel {info.name} cannot run: {fault.message}") from None
    work = stream.submit(KernelRun(stream.priority, function, shape, launch, make, threads))
    if watcher:
        watcher.launched(work, info, parameters, threads)
