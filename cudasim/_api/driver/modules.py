"""Modules: code loaded into one context."""

from cudasim._api.arguments import Current, OptionalOutStruct, OutAddress
from cudasim._api.declarations import driver_call
from cudasim._api.loading import JitOptions, load_code
from cudasim._api.outputs import write_extent, write_handles
from cudasim._model.context import Context
from cudasim._model.modules import Module
from cudasim._model.status import Status, require
from cudasim._model.work import Blocking


def _load(context: Context, source: int | str, options: JitOptions) -> Blocking[int]:
    code = load_code(context.process, source, options)
    yield from context.drain()
    context.check()
    return Module.load(context, code).handle


@driver_call()
def cuModuleLoad(context: Current, path: str) -> Blocking[int]:
    return (yield from _load(context, path, JitOptions()))


@driver_call("cuModuleLoadFatBinary")
def cuModuleLoadData(context: Current, image: int) -> Blocking[int]:
    return (yield from _load(context, image, JitOptions()))


@driver_call()
def cuModuleLoadDataEx(
    context: Current, image: int, count: int, options: int, values: int
) -> Blocking[int]:
    return (yield from _load(context, image, JitOptions(count, options, values)))


@driver_call(unsafe_in_capture=True)
def cuModuleUnload(module: Module) -> Blocking[None]:
    context = module.context
    context.check()
    require(module.library is None, Status.NOT_PERMITTED)
    yield from context.drain()
    context.process.handles.destroy(module)


@driver_call()
def cuModuleGetFunction(module: Module, name: str) -> int:
    module.context.check()
    require(name)
    function = module.function(name)
    function.loaded = True
    return function.handle


@driver_call()
def cuModuleGetGlobal(
    start: OptionalOutStruct, size: OptionalOutStruct, module: Module, name: str
) -> None:
    module.context.check()
    write_extent(start, size, lambda: module.variable(name))


@driver_call()
def cuModuleGetFunctionCount(module: Module) -> int:
    module.context.check()
    return len(module.code.kernels)


@driver_call()
def cuModuleEnumerateFunctions(functions: OutAddress, capacity: int, module: Module) -> None:
    module.context.check()
    names = list(module.code.kernels)[:capacity]
    write_handles(functions, [module.function(name).handle for name in names])
