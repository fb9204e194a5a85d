"""A `jit` for a user's function that renders, which compiles only the code around the renders.

The function is traced once, with each call of a `program` left as one equation. Those equations
then run their own cached code, and the equations between them are compiled as small pieces.
"""

import collections
import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
from jax.extend.core import JaxprEqn, Var, jaxprs_in_params

from arraygfx._base.jax_state import default_device, is_debugging, trace_context
from arraygfx._compiling.lru import BoundedCache
from arraygfx._compiling.notice import announced
from arraygfx._compiling.options import compiler_options
from arraygfx._compiling.programs import PRECOMPILED, opaque_calls, program_call
from arraygfx._compiling.routines import Call, StaticTree, bounded_jit, split_arrays
from arraygfx._jax import jaxprs
from arraygfx._jax.jaxprs import FlatJaxpr, contains, value_of, variables
from arraygfx._jax.staging import is_staged
from arraygfx._jax.threads import in_parallel

Runner = Callable[..., Sequence[Any]]


class _Task(NamedTuple):
    run: Runner
    inputs: Sequence[Any]
    outputs: Sequence[Var]


def piecewise(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `eqx.filter_jit(function)`, for calls outside any transformation."""
    whole = bounded_jit(function)

    @BoundedCache
    def plans(arguments: StaticTree, types: tuple[Any, ...], settings: Any) -> list[Any]:
        return []

    def call(*args: Any) -> Any:
        if is_debugging():
            return whole(*args)
        arrays, arguments = split_arrays((args, {}))
        plan = plans(arguments, tuple(map(jax.typeof, arrays)), trace_context())
        with contextlib.nullcontext() if plan else announced():
            if not plan:
                with opaque_calls():
                    trace = jax.make_jaxpr(Call(function, arguments), return_shape=True)
                    traced, like = trace(*arrays)
                plan[:] = _planned(traced), like.static
            run, static = plan
            return static.combine(run(*arrays))

    return call


def _compiled(function: Runner, equations: Sequence[JaxprEqn]) -> Runner:
    options = compiler_options(default_device().platform)
    if not any(map(_renders, equations)):  # only a renderer is better off single-threaded
        options.pop("xla_disable_hlo_passes", None)
    return jax.jit(function, compiler_options=options)


def _renders(equation: JaxprEqn) -> bool:
    inside = (inner for jaxpr in jaxprs_in_params(equation.params) for inner in jaxpr.eqns)
    return _is_precompiled(equation) or is_staged(equation.primitive) or any(map(_renders, inside))


def _is_precompiled(equation: JaxprEqn) -> bool:
    return equation.primitive in PRECOMPILED


def _planned(traced: Any) -> Runner:
    # Effects must keep their order, so a function that has any is not cut up.
    if traced.effects or not any(contains(equation, _is_precompiled) for equation in traced.eqns):
        whole = _compiled(functools.partial(jax.core.eval_jaxpr, traced.jaxpr), traced.eqns)
        return functools.partial(whole, list(map(_on_device, traced.consts)))
    flat = jaxprs.inlined(traced, lambda equation: contains(equation, _is_precompiled))
    steps = _steps(flat)
    constants = {variable: _on_device(value) for variable, value in flat.constants.items()}

    def run(*arrays: Any) -> list[Any]:
        values = constants | dict(zip(flat.inputs, arrays, strict=True))

        def perform(task: _Task) -> Sequence[Any]:
            return task.run(*[value_of(atom, values) for atom in task.inputs])

        for tasks in steps:
            for task, results in zip(tasks, in_parallel(perform, tasks), strict=True):
                values.update(zip(task.outputs, results, strict=True))
        return [_on_device(value_of(atom, values)) for atom in flat.outputs]

    return run


def _on_device(value: Any) -> Any:
    return value if isinstance(value, jax.Array) else jax.device_put(value)


def _steps(flat: FlatJaxpr) -> list[list[_Task]]:
    """The steps to run in order. The tasks within a step can run in parallel."""
    steps: list[list[_Task]] = []
    needed = set(variables(flat.outputs))
    for equations in reversed(_stages(flat)):
        if _is_precompiled(equations[0]):
            # Programs run in parallel. Other primitives run alone, as they may use threads.
            tasks = [_task(x) for x in equations if x.primitive is program_call]
            steps += [tasks, *([_task(x)] for x in equations if x.primitive is not program_call)]
        else:
            inputs = jaxprs.free_variables(equations, ())
            outputs = [x for equation in equations for x in equation.outvars if x in needed]
            piece = _compiled(jaxprs.as_function(inputs, equations, outputs), equations)
            steps.append([_Task(piece, inputs, outputs)])
        needed.update(x for equation in equations for x in variables(equation.invars))
    return [tasks for tasks in reversed(steps) if tasks]


def _task(equation: JaxprEqn) -> _Task:
    return _Task(functools.partial(jaxprs.bind, equation), equation.invars, equation.outvars)


def _stages(flat: FlatJaxpr) -> list[list[JaxprEqn]]:
    """The live equations, in the fewest groups that each hold only precompiled calls or none.

    Calls come as early as they can, at odd stages. Other equations come as late as they can, at
    even stages, so that few values pass from one piece to another.
    """
    earliest: dict[Var, int] = {}
    for equation in flat.equations:
        stage = max((earliest.get(x, 0) for x in variables(equation.invars)), default=0)
        earliest.update(dict.fromkeys(equation.outvars, stage + 2 * _is_precompiled(equation)))
    due = dict.fromkeys(variables(flat.outputs), max(earliest.values()))
    stages = collections.defaultdict(list)
    for equation in reversed(flat.equations):
        if uses := [due[x] for x in equation.outvars if x in due]:
            stage = earliest[equation.outvars[0]] - 1 if _is_precompiled(equation) else min(uses)
            stages[stage].append(equation)
            for variable in variables(equation.invars):
                due[variable] = min(due.get(variable, stage), stage - stage % 2)
    return [stages[stage][::-1] for stage in sorted(stages)]
