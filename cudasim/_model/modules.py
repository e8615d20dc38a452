"""Loaded code. A module belongs to one context; a library loads a module into each that uses it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from attrs import Factory, define, evolve

from cudasim._kernels import KernelInfo, Program
from cudasim._model.allocations import Allocation, Heap
from cudasim._model.function_attributes import FunctionAttributes
from cudasim._model.handles import Resource
from cudasim._model.lifetimes import Kind
from cudasim._model.machine import Device
from cudasim._model.regions import Region
from cudasim._model.status import CudaError, Status, require
from cudasim._model.work import Blocking, IncidentalWait

if TYPE_CHECKING:
    from cudasim._model.context import Context
    from cudasim._model.process import Process


class StillLoading(Exception):
    """A call needs code, or stacks for it, not there yet. It starts over after the steps."""

    def __init__(self, steps: Blocking[None]) -> None:
        self.steps = steps


@define(eq=False)
class Code:
    """What an image holds."""

    program: Program
    kernels: dict[str, KernelInfo]
    closed: str = ""
    """Why the image's own kernels cannot run, if only stand-ins can."""
    failure: tuple[int, str] | None = None
    """The status and the cause, if the image is bad."""
    misfit: str = ""
    """Why no context can take it, though the image is good."""

    @property
    def can_load(self) -> bool:
        return not (self.failure or self.misfit)

    def check(self) -> None:
        if self.failure:
            raise CudaError(*self.failure)

    def kernel(self, name: str) -> KernelInfo:
        self.check()
        if name in self.kernels:
            return self.kernels[name]
        if self.closed:
            raise CudaError(Status.NO_BINARY_FOR_GPU, f"{name} has no stand-in: {self.closed}")
        raise CudaError(Status.NOT_FOUND)


@define(eq=False)
class Function(Resource):
    kind: ClassVar[Kind] = Kind.FUNCTION

    module: Module
    info: KernelInfo
    attributes: FunctionAttributes
    loaded: bool
    gather: Callable[[int], bytes] | None = None
    """Packs a launch's arguments. It is made at the first launch."""
    fitting_shape: object = None
    """The last launch shape that passed checks which no later setting can change."""


@define(eq=False)
class Module(Resource):
    kind: ClassVar[Kind] = Kind.MODULE

    context: Context
    code: Code
    library: Library | None = None
    variables: dict[str, Allocation] = Factory(dict)
    addresses: dict[str, int] = Factory(dict)
    _functions: dict[str, Function] = Factory(dict)

    @classmethod
    def load(cls, context: Context, code: Code, library: Library | None = None) -> Module:
        if code.misfit:
            raise CudaError(Status.INVALID_SOURCE, code.misfit)
        module = cls(context, code, library)
        try:
            module._create_variables()
        except CudaError:
            module.dispose()
            raise
        context.process.scheduler.module_loaded(module)
        return context.process.handles.add(module, context)

    def function(self, name: str) -> Function:
        if name not in self._functions:
            info, device = self.code.kernel(name), self.context.device
            shared = self.library.kernel(name).attributes(device) if self.library else None
            attributes = FunctionAttributes(info, device.profile, shared, self.context.policy)
            function = Function(self, info, attributes, self.context.process.loads_eagerly)
            self._functions[name] = self.context.process.handles.add(function, self.context)
        return self._functions[name]

    def variable(self, name: str) -> Allocation:
        require(name and name not in self.code.kernels)
        if name not in self.variables:
            raise CudaError(Status.NOT_FOUND)
        return self.variables[name]

    def dispose(self) -> None:
        for function in self._functions.values():
            self.context.process.handles.destroy(function)
        for allocation in self.variables.values():
            if allocation.context is not None:
                allocation.free()
        if self.library is not None:
            self.library.modules.pop(self.context, None)

    def _create_variables(self) -> None:
        program, library = self.code.program, self.library
        own = [it for it in program.variables if not (it.managed and library)]
        for variable in own:
            kind = Kind.MANAGED_MEMORY if variable.managed else Kind.INTERNAL_MEMORY
            size, alignment = max(variable.size, 1), variable.alignment
            self.variables[variable.name] = self.context.allocate(kind, size, alignment=alignment)
        if library:
            self.variables |= library.managed(self.context.device)
        self.addresses = {name: it.address for name, it in self.variables.items()}
        for variable in own:
            content = program.initial_bytes(variable, self.addresses)
            _initialise(self.variables[variable.name], content)


def _initialise(allocation: Allocation, content: bytes) -> None:
    allocation.freeable = False
    if content:
        Region.inside(allocation, allocation.address, len(content), write=True).write(content)


@define(eq=False)
class Kernel(Resource):
    kind: ClassVar[Kind] = Kind.KERNEL

    library: Library
    info: KernelInfo
    _attributes: dict[Device, FunctionAttributes] = Factory(dict)

    def attributes(self, device: Device) -> FunctionAttributes:
        if device not in self._attributes:
            self._attributes[device] = FunctionAttributes(self.info, device.profile)
        return self._attributes[device]

    def move_to(self, process: Process) -> None:
        """Its settings go to the devices that have the same ordinals there."""
        self._attributes = {
            new: evolve(attributes, profile=new.profile)
            for old, attributes in self._attributes.items()
            for new in process.devices[old.ordinal : old.ordinal + 1]
        }

    def function(self, context: Context) -> Function:
        return self.library.module(context.home).function(self.info.name)


@define(eq=False)
class Library(Resource):
    kind: ClassVar[Kind] = Kind.LIBRARY

    process: Process
    code: Code
    modules: dict[Context, Module] = Factory(dict)
    _managed: dict[str, Allocation] = Factory(dict)
    _kernels: dict[str, Kernel] = Factory(dict)
    _heap: Heap | None = None

    def kernel(self, name: str) -> Kernel:
        if name not in self._kernels:
            self._kernels[name] = self.process.handles.add(Kernel(self, self.code.kernel(name)))
        return self._kernels[name]

    def module(self, context: Context) -> Module:
        """Loading code waits for all the work of its context."""
        if context not in self.modules:
            self.code.check()
            raise StillLoading(self._load(context))
        return self.modules[context]

    def _load(self, context: Context) -> Blocking[None]:
        if not self.process.loads_eagerly:  # else a GPU loaded it before any work began
            yield IncidentalWait(context.unfinished_work())
        context.check()
        self.process.handles.find(Library, self.handle)  # another thread may have unloaded it
        self.load_into(context)

    def load_into(self, context: Context) -> None:
        if context not in self.modules:  # another thread may have been first
            self.modules[context] = Module.load(context, self.code, self)

    def load_everywhere(self) -> Blocking[None]:
        """If any context lacks the room, or has faulted, the library is no more."""
        for context in list(self.process.contexts):
            yield from context.drain()
            try:
                if context.alive:
                    context.check()
                    self.load_into(context.home)
            except CudaError:
                self.process.handles.destroy(self)
                raise

    def managed(self, device: Device) -> dict[str, Allocation]:
        """These variables have one copy, which all the modules share."""
        program = self.code.program
        variables = [it for it in program.variables if it.managed]
        if variables and not self._managed:
            heap = self._heap = Heap(self.process.memory, Kind.MANAGED_MEMORY, device, on_host=True)
            self._managed = {it.name: heap.allocate(max(it.size, 1)) for it in variables}
            for variable in variables:  # hardware puts no variable's address in these
                content = program.initial_bytes(variable, defaultdict(int))
                _initialise(self._managed[variable.name], content)
        return self._managed

    def managed_variable(self, name: str) -> Allocation:
        """It needs no context, and loads no module."""
        require(name)
        self.code.check()
        managed = self.managed(self.process.device(0))
        require(name in managed, Status.NOT_FOUND)
        return managed[name]

    def drain(self) -> Blocking[None]:
        for context in list(self.modules):
            yield from context.drain()

    def move_to(self, process: Process) -> None:
        """From a process that has ended. Its variables start afresh."""
        self.process, self._managed, self._heap = process, {}, None

    def dispose(self) -> None:
        for resource in (*self._kernels.values(), *self.modules.values()):
            self.process.handles.destroy(resource)
        for allocation in self._managed.values():
            allocation.free()
        if self._heap is not None:
            self._heap.close()
