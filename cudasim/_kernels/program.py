"""A loaded program: its kernels, and the variables that each context gives memory to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from cudasim._images import ImageError
from cudasim._kernels import faults
from cudasim._kernels.graphs import on_cycles, postorder
from cudasim._kernels.library import GRID_GROUPS, SERVICES, SET_CONDITIONAL
from cudasim._kernels.linker import Linked, exported_symbols, is_dynamic_shared
from cudasim._ptx import PtxError, PtxVersionError, parse, syntax
from cudasim._ptx.syntax import Function, Register

if TYPE_CHECKING:
    from cudasim._kernels.executable import Executable

MAX_PARAMETER_BYTES = 32764
MAX_STATIC_SHARED_BYTES = 48 << 10
MAX_CONST_BYTES = 64 << 10
# The hardware keeps the start of shared memory for itself.
RESERVED_SHARED_BYTES = 1024
CODE_ALIGNMENT = 16

_FIRST_FUNCTION_ADDRESS = 0x100
_CACHED_PROGRAMS = 64
# Registers are allocated by ptxas. This many never limits a block's size, or occupancy.
_MOST_REGISTERS = 32


class KernelInfo(NamedTuple):
    """The defaults are for a kernel whose code cannot be read: it fits any launch."""

    name: str
    parameters: tuple[tuple[int, int], ...] = ()
    parameter_bytes: int = 0
    static_shared_bytes: int = 0
    local_bytes: int = 0
    const_bytes: int = 0
    registers: int = 32
    max_threads: int | None = None
    required_block: tuple[int, int, int] | None = None
    required_cluster: tuple[int, int, int] | None = None
    ptx_target: int = 0
    needs_cluster: bool = False
    services: frozenset[str] = frozenset()
    """Those that it can reach, such as malloc."""
    max_cluster_blocks: int | None = None


class Variable(NamedTuple):
    name: str
    size: int
    alignment: int
    space: Literal["global", "const"]
    managed: bool


def align(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


def lay_out(
    items: Iterable[syntax.Variable | Register], start: int = 0
) -> tuple[dict[syntax.Variable | Register, int], int]:
    """The offset of each item, and where the last one ends."""
    offsets = {}
    for item in items:
        size = size_of(item)
        offsets[item] = align(start, size if isinstance(item, Register) else item.alignment)
        start = offsets[item] + size
    return offsets, start


def size_of(item: syntax.Variable | Register) -> int:
    return max(item.bits // 8, 1) if isinstance(item, Register) else item.size


class Reach:
    """The functions that a kernel can run, callees first, and the shared memory that they use."""

    def __init__(self, program: "Program", kernel: Function) -> None:
        self.kernel = kernel
        self.functions = list(postorder([kernel], program.callees))
        self.recursive = on_cycles(self.functions, program.callees)
        shared = dict.fromkeys(
            program.linked.resolve(symbol)
            for function in reversed(self.functions)
            for symbol in function.references
            if isinstance(symbol, syntax.Variable) and symbol.space == "shared"
        )
        static = sorted((v for v in shared if not is_dynamic_shared(v)), key=lambda v: v.position)
        self.shared_offsets, end = lay_out(static, RESERVED_SHARED_BYTES)
        dynamic = [variable for variable in shared if is_dynamic_shared(variable)]
        if dynamic:
            end = align(end, max(16, *(variable.alignment for variable in dynamic)))
        self.shared_offsets.update(dict.fromkeys(dynamic, end))
        self.shared_end = end


class Program:
    def __init__(self, units: Sequence[syntax.Unit]) -> None:
        self.linked = Linked(units)
        self.executables: dict[tuple[str, bool], Executable] = {}
        self.variable_names: dict[syntax.Variable, str] = {}
        self._named: dict[str, syntax.Variable] = {}
        self.variables: Sequence[Variable] = [
            self._add_variable(variable)
            # Where names clash, a variable that other units can see keeps its own.
            for variable in sorted(self.linked.variables, key=lambda v: not v.linkage)
            if variable.space in ("global", "const")
        ]
        self.function_addresses = self._number_functions()
        self._const_bytes = lay_out(v for v in self.linked.variables if v.space == "const")[1]
        if self._const_bytes > MAX_CONST_BYTES:
            cause = f"{self._const_bytes} bytes of constants is over the limit of {MAX_CONST_BYTES}"
            raise ImageError(faults.INVALID_PTX, cause)
        self.entries = {f.name: f for f in self.linked.functions if f.is_kernel}
        self.kernels: Mapping[str, KernelInfo] = {
            name: self._describe(function) for name, function in self.entries.items()
        }

    def initial_bytes(self, variable: Variable, addresses: Mapping[str, int]) -> bytes:
        """What the variable starts with. Any bytes beyond these are zero."""
        declared = self._named[variable.name]
        data = bytearray(declared.initial)
        for offset, size, symbol, addend, shift in declared.relocations:
            target = self.linked.resolve(symbol)
            if isinstance(target, Function):
                address = self.function_addresses[target]
            else:
                address = addresses[self.variable_names[target]]
            value = (address + addend) >> shift & (1 << 8 * size) - 1
            data[offset : offset + size] = value.to_bytes(size, "little")
        return bytes(data)

    def callees(self, function: Function) -> list[Function]:
        named = [self.linked.resolve(s) for s in function.references if isinstance(s, Function)]
        if function.calls_indirectly:
            named += self.function_addresses
        return [callee for callee in named if callee.defined and not callee.is_kernel]

    def _add_variable(self, variable: syntax.Variable) -> Variable:
        name = variable.name
        if name in self._named:
            name = f"{name}#{len(self._named)}"
        self._named[name] = variable
        self.variable_names[variable] = name
        space: Literal["global", "const"] = "const" if variable.space == "const" else "global"
        return Variable(name, variable.size, variable.alignment, space, variable.managed)

    def _number_functions(self) -> dict[Function, int]:
        linked = self.linked
        taken = [callee for function in linked.functions for callee in function.addresses_taken]
        taken += [
            relocation.symbol
            for variable in linked.variables
            for relocation in variable.relocations
            if isinstance(relocation.symbol, Function)
        ]
        distinct = dict.fromkeys(map(linked.resolve, taken))
        return {f: _FIRST_FUNCTION_ADDRESS + CODE_ALIGNMENT * n for n, f in enumerate(distinct)}

    def _describe(self, kernel: Function) -> KernelInfo:
        reach = Reach(self, kernel)
        offsets, parameter_bytes = lay_out(kernel.parameters)
        shared_bytes = reach.shared_end - RESERVED_SHARED_BYTES
        for what, size, limit in (
            ("parameters", parameter_bytes, MAX_PARAMETER_BYTES),
            ("static shared memory", shared_bytes, MAX_STATIC_SHARED_BYTES),
        ):
            if size > limit:
                cause = f"'{kernel.name}' has {size} bytes of {what}, over the limit of {limit}"
                raise PtxError(cause, kernel.unit.text, kernel.position)
        stack_bytes: dict[Function, int] = {}
        for function in reach.functions:
            own = lay_out(v for v in function.variables if v.space == "local")[1]
            deepest = max((stack_bytes.get(f, 0) for f in self.callees(function)), default=0)
            stack_bytes[function] = align(own, 8) + deepest
        directives = kernel.directives
        most = _shape(directives.get("maxntid"))
        return KernelInfo(
            name=kernel.name,
            parameters=tuple((offset, size_of(item)) for item, offset in offsets.items()),
            parameter_bytes=parameter_bytes,
            static_shared_bytes=shared_bytes,
            local_bytes=stack_bytes[kernel],
            const_bytes=self._const_bytes,
            registers=min(
                _MOST_REGISTERS, 4 + len(kernel.registers), *directives.get("maxnreg", ())
            ),
            max_threads=most[0] * most[1] * most[2] if most else None,
            required_block=_shape(directives.get("reqntid")),
            required_cluster=_shape(directives.get("reqnctapercluster")),
            ptx_target=kernel.unit.target,
            needs_cluster="explicitcluster" in directives,
            max_cluster_blocks=next(iter(directives.get("maxclusterrank", ())), None),
            services=frozenset(
                symbol.name
                for function in reach.functions
                for symbol in function.references
                if isinstance(symbol, Function)
                and symbol.name in SERVICES
                and not self.linked.resolve(symbol).defined
            ),
        )


def _shape(sizes: tuple[int, ...] | None) -> tuple[int, int, int] | None:
    if not sizes:
        return None
    x, y, z, *_ = *sizes, 1, 1
    return x, y, z


@contextmanager
def _as_image_error() -> Iterator[None]:
    try:
        yield
    except PtxVersionError as error:
        raise ImageError(faults.UNSUPPORTED_PTX_VERSION, str(error)) from None
    except PtxError as error:
        raise ImageError(faults.INVALID_PTX, str(error)) from None


_parse = lru_cache(maxsize=_CACHED_PROGRAMS)(parse)


def check_unit(text: str, compute_capability: int) -> None:
    """Raises ImageError unless this is valid PTX. What it declares `.extern` may be missing."""
    with _as_image_error():
        _parse(text, compute_capability)


def check_exports(texts: Sequence[str], compute_capability: int) -> None:
    """Raises ImageError if two units define one symbol."""
    with _as_image_error():
        exported_symbols(_units(texts, compute_capability))


def load_program(units: Sequence[str], compute_capability: int) -> Program:
    """Parses, checks and links. Raises ImageError."""
    return _load(tuple(units), compute_capability)


@lru_cache(maxsize=_CACHED_PROGRAMS)
def _load(texts: tuple[str, ...], compute_capability: int) -> Program:
    if any("cudaCG" in text for text in texts):
        texts += (GRID_GROUPS,)
    if any("cudaGraphSetConditional" in text for text in texts):
        texts += (SET_CONDITIONAL,)
    with _as_image_error():
        return Program(_units(texts, compute_capability))


def _units(texts: Sequence[str], compute_capability: int) -> list[syntax.Unit]:
    units = [_parse(text, compute_capability) for text in texts]
    # The same text twice is two units, each with symbols of its own.
    for index, unit in enumerate(units):
        if unit in units[:index]:
            units[index] = parse(texts[index], compute_capability)
    return units
