"""An instantiated graph: a snapshot that can be launched, and updated in place."""

from __future__ import annotations

from enum import IntEnum
from typing import ClassVar

from attrs import Factory, define

from cudasim._model.context import Context
from cudasim._model.graphs import updates
from cudasim._model.graphs.conditions import Conditional
from cudasim._model.graphs.cycles import node_on_a_cycle
from cudasim._model.graphs.graph import Child, Graph, Node, UserObject
from cudasim._model.graphs.kernel_use import keep_local_memory
from cudasim._model.graphs.launch import GraphLaunch, has_array
from cudasim._model.graphs.memory import (
    Allocate,
    Held,
    OnGraphMemory,
    account_for_launch,
    graph_addresses,
    reserve_apart,
    reserve_for,
)
from cudasim._model.graphs.plan import Plan, Step
from cudasim._model.handles import Resource
from cudasim._model.lifetimes import Kind
from cudasim._model.operations import Copy, Fill, NodeType, OnEvent, Operation, RunKernel
from cudasim._model.process import Process
from cudasim._model.regions import Place
from cudasim._model.status import CudaError, Status, in_place_of_crash, require
from cudasim._model.streams import Stream, submit_apart
from cudasim._model.work import Action, Blocking, CleanUp, Work

AUTO_FREE, UPLOAD, _DEVICE_LAUNCH, _NODE_PRIORITY = 1, 2, 4, 8
_LAUNCHED_BY_THE_DEVICE = NodeType.KERNEL, NodeType.COPY, NodeType.SET, NodeType.CHILD
_IN_A_BODY = *_LAUNCHED_BY_THE_DEVICE, NodeType.EMPTY, NodeType.CONDITIONAL


class Verdict(IntEnum):
    """On an instantiation, in the driver's numbers."""

    SUCCESS = 0
    ERROR = 1
    INVALID_STRUCTURE = 2
    NODE_NOT_SUPPORTED = 3
    SEVERAL_CONTEXTS = 4
    CONDITION_UNUSED = 5


class Unfit(CudaError):
    def __init__(self, verdict: Verdict, node: Node | None = None) -> None:
        super().__init__(Status.INVALID_VALUE)
        self.verdict, self.node = verdict, node.handle if node else 0


@define(eq=False)
class Executable(Resource):
    kind: ClassVar[Kind] = Kind.GRAPH_EXEC

    graph: Graph
    """The one that it was made from."""
    plan: Plan
    flags: int
    _uses_node_priority: bool
    _context: Context
    """The one that it was instantiated in, whose synchronise waits for every launch."""
    _user_objects: list[UserObject] = Factory(list)
    _memory: list[Held] = Factory(list)
    _last_launch: Work | None = None
    _claimed: Graph | None = None

    @classmethod
    def instantiate(cls, context: Context, graph: Graph, flags: int) -> Executable:
        process = context.process
        require(not flags & ~(AUTO_FREE | UPLOAD | _DEVICE_LAUNCH | _NODE_PRIORITY))
        require(not (flags & _DEVICE_LAUNCH and flags & AUTO_FREE))
        require(graph.parent is None, Status.NOT_SUPPORTED)
        with graph_addresses(process):
            _check(process, graph)
            if flags & _DEVICE_LAUNCH:
                require(graph.nodes)
                _check_for_device([graph], _LAUNCHED_BY_THE_DEVICE)
            require(not graph.is_claimed, Status.NOT_SUPPORTED)
            require(not (graph.executables and graph.has_conditionals), Status.NOT_SUPPORTED)
            plan = Plan.of(graph)
            keep_local_memory(plan)
        kept = flags & (AUTO_FREE | _DEVICE_LAUNCH)
        executable = cls(graph, plan, kept, bool(flags & _NODE_PRIORITY), context.home)
        graph.executables += 1
        if graph.has_memory_nodes:
            executable._claim(graph)
        executable._hold(plan)
        return graph.handles.add(executable)

    def step_for(self, node: Node) -> Step:
        for step in self.plan.all_steps():
            if step.node == node.handle:
                return step
        raise CudaError(Status.INVALID_VALUE)

    def set_operation(self, node: Node, operation: Operation) -> None:
        step = self.step_for(node)
        require(not updates.difference(step.operation, operation, self._uses_node_priority))
        if isinstance(operation, Child):
            require(not operation.graph.has_memory_nodes, Status.GRAPH_EXEC_UPDATE_FAILURE)
            updates.adopt(step.plans[0], Plan.of(operation.graph), self._uses_node_priority)
            self._hold(self.plan)
        was = step.operation
        if isinstance(was, Fill) and isinstance(operation, Fill) and _are_relatives(was, operation):
            # The context is compared only if anything else differs.
            require(
                (was.target, was.pattern, was.box)
                == (operation.target, operation.pattern, operation.box)
            )
            return
        step.operation = operation

    def update(self, graph: Graph) -> None:
        require(graph.parent is None)
        brings_memory = graph is not self._claimed and graph.has_memory_nodes
        require(not (brings_memory and graph.is_claimed), Status.NOT_SUPPORTED)
        plan = Plan.of(graph)
        updates.adopt(self.plan, plan, self._uses_node_priority)
        self.plan.conditions = plan.conditions
        if brings_memory:
            self._claim(graph)
        self._hold(plan)

    def upload(self, stream: Stream) -> None:
        self._prepare(stream.context.process)
        reserve_for(_on_memory(self.plan))

    def launch(self, stream: Stream) -> Blocking[None]:
        """Launches of one executable run one after another, whatever their streams."""
        if self.plan.is_empty:
            return
        process = stream.context.process
        launch = self._prepare(process)
        if watcher := process.host.watcher:
            for address in launch.freed_addresses:
                watcher.skipped(address)
        on_memory = _on_memory(self.plan) if self._memory else []
        account_for_launch(on_memory, frees_first=bool(self.flags & AUTO_FREE))
        last = self._last_launch
        if last and last.stream is not stream:
            stream.submit(Work(), [last])
        for condition in self.plan.conditions:
            stream.submit(Action(condition.reset, nanoseconds=0))
        try:
            with graph_addresses(process):
                launch.submit(self.plan, stream)
        finally:  # the nodes before one that is refused still run
            self._last_launch = stream.submit(Work())
        if self._context is not stream.context.home and self._context.alive:
            submit_apart(self._context, [self._last_launch])
        reserve_apart(on_memory, self.handle, self._last_launch)
        if launch.awaited:
            yield launch.awaited
            stream.context.check()

    def dispose(self) -> None:
        self.graph.executables -= 1
        self._claim(None)
        self._hold(Plan())

    def _prepare(self, process: Process) -> GraphLaunch:
        launch = GraphLaunch(self._uses_node_priority)
        with graph_addresses(process):
            launch.prepare(self.plan.all_steps())
        return launch

    def _claim(self, graph: Graph | None) -> None:
        if self._claimed:
            self._claimed.is_claimed = False
        self._claimed = graph
        if graph:
            graph.is_claimed = True

    def _hold(self, plan: Plan) -> None:
        """Keep what the plan needs, and let go of the rest once no launch is using it."""
        old_objects, old_memory = self._user_objects, self._memory
        self._user_objects = plan.all_user_objects()
        self._memory = [*(it.buffer for it in _on_memory(plan)), *plan.conditions]
        for operation in _on_memory(plan):
            if isinstance(operation, Allocate):
                operation.is_instantiated = True
        for user_object in self._user_objects:
            user_object.references += 1
        for memory in self._memory:
            memory.hold()

        def let_go() -> None:
            for user_object in old_objects:
                user_object.release(1)
            for memory in old_memory:
                memory.let_go()

        last = self._last_launch
        if last is None or last.done or not (old_objects or old_memory):
            let_go()
        else:
            submit_apart(last.stream.context, [last], CleanUp(let_go))


def _are_relatives(one: Fill, other: Fill) -> bool:
    return one.context is not other.context and one.context.home is other.context.home


def _on_memory(plan: Plan) -> list[OnGraphMemory]:
    return [it.operation for it in plan.all_steps() if isinstance(it.operation, OnGraphMemory)]


def _check(process: Process, graph: Graph) -> None:
    """What a node names may have been destroyed since the node was added."""
    live = process.handles.live
    for member in graph.family():
        if culprit := node_on_a_cycle(member):
            raise Unfit(Verdict.INVALID_STRUCTURE, culprit)
        if not all(condition.has_node for condition in member.conditions.values()):
            raise Unfit(Verdict.CONDITION_UNUSED)
    for node in graph.all_nodes():
        operation = node.operation
        if (context := operation.context_to_run_in()) and not context.alive:
            raise in_place_of_crash("a node whose context is gone", Status.CONTEXT_IS_DESTROYED)
        if isinstance(operation, RunKernel) and operation.function.handle not in live:
            raise in_place_of_crash("a node whose module has been unloaded", Status.UNKNOWN)
        if isinstance(operation, OnEvent) and operation.event.handle not in live:
            raise in_place_of_crash("a node whose event has been destroyed", Status.INVALID_HANDLE)
        operation.check()
    for node in graph.all_nodes():
        if isinstance(node.operation, Conditional):
            _check_for_device(node.operation.bodies, _IN_A_BODY)


def _check_for_device(graphs: list[Graph], allowed: tuple[NodeType, ...]) -> None:
    """For the bodies of a conditional node, or a graph that kernels may launch."""
    contexts = set()
    for node in (node for graph in graphs for node in graph.all_nodes()):
        operation = node.operation
        if operation.node_type not in allowed:
            raise Unfit(Verdict.NODE_NOT_SUPPORTED, node)
        if isinstance(operation, Copy):
            if has_array(operation):
                raise Unfit(Verdict.NODE_NOT_SUPPORTED, node)
            if any(side.region.place is Place.PAGEABLE for side in operation.sides()):
                raise Unfit(Verdict.SEVERAL_CONTEXTS, node)
        if context := operation.context_to_run_in():
            contexts.add(context.home)
        if len(contexts) > 1:
            raise Unfit(Verdict.SEVERAL_CONTEXTS, node)
