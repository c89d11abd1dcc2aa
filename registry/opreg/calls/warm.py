"""The function that a warm call runs, and the keys that it looks plans up by.

A loop over the inputs would cost more than a small kernel does, so the function is written out for each form of call.
"""

import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np

# Per input: ndarray, NoneType, the type of a Python number, or that of a list which the rule reads.
Form: TypeAlias = tuple[type, ...]

NUMBERS = frozenset({bool, int, float, complex})
NO_KEY = object()  # no plan has this key

_PLAIN = frozenset({int, float, bool, str, type(None), type})
_NOT_GIVEN = object()

_SOURCE = """
def make(plans, cold):
    def call({parameters} *more, out=None, **keywords):
        if {guards} not more:
            plan = plans.get(({key} keywords_key(keywords) if keywords else None))
            if plan is not None:
                if out is not None:
                    return plan.call(({inputs}), out)
                try:
                    y = plan.run({inputs})
                    if plan.checked or (
                        type(y) is ndarray and y.dtype is plan.dtype and y.shape == plan.shape
                        and y.flags.carray and y.base is None and getrefcount(y) == UNSHARED
                    ):
                        return y
                    y = [y]
                    return plan.finish(y, ({inputs}))
                except (Exception, SystemExit) as error:
                    blamed = plan.blame(error)
                    raise blamed from blamed.__cause__
        return cold(*filter(is_given, ({given})), *more, out=out, **keywords)
    return call
"""


@lru_cache(maxsize=256)
def warm_call_factory(form: Form, passed: int, read: tuple[int, ...]) -> Callable[..., Callable[..., Any]]:
    """`factory(plans, cold)`, for calls that pass the first `passed` inputs. Any other call goes to `cold`.

    `read` has the positions of the inputs whose value the rule reads.
    """
    names = [f"x{at}" if at < passed else "None" for at in range(len(form))]
    kinds = list(zip(names, (kind.__name__ for kind in form), strict=True))
    source = _SOURCE.format(
        parameters="".join(f"{x}=NOT_GIVEN, " for x in names[:passed]) + "/," * bool(passed),
        guards="".join(f"type({x}) is {kind} and " for x, kind in kinds[:passed]),
        key="".join(f"{x}.dtype, {x}.shape, " if kind == "ndarray" else f"{kind}, None, " for x, kind in kinds)
        + "".join(f"{names[at]}.tobytes(), " if form[at] is np.ndarray else f"repr({names[at]}), " for at in read),
        inputs="".join(f"{x}, " for x in names),
        given="".join(f"{x}, " for x in names[:passed]),
    )
    namespace: dict[str, Any] = {kind.__name__: kind for kind in (np.ndarray, *form)}
    namespace |= {
        "keywords_key": keywords_key,
        "NOT_GIVEN": _NOT_GIVEN,
        "is_given": partial(operator.is_not, _NOT_GIVEN),
    }
    namespace |= {"getrefcount": sys.getrefcount, "UNSHARED": _unshared_count()}
    exec(compile(source, "<warm call>", "exec"), namespace)
    return namespace["make"]  # type: ignore[no-any-return]


def _unshared_count() -> int:
    """What getrefcount says of a value that only one local variable refers to."""
    y = object()
    return sys.getrefcount(y)


def inputs_key(inputs: Sequence[Any], read: Sequence[int]) -> list[Any]:
    """What the source above writes out."""
    key: list[Any] = []
    for value in inputs:
        key += (value.dtype, value.shape) if type(value) is np.ndarray else (type(value), None)
    return key + [inputs[at].tobytes() if type(inputs[at]) is np.ndarray else repr(inputs[at]) for at in read]


def keywords_key(keywords: Mapping[str, Any]) -> object:
    """Equal only for values that act alike, so 1, 1.0 and True differ, as do 0.0 and -0.0.

    It is NO_KEY if there is a value that it cannot tell that of, such as an array.
    """
    key: list[Any] = []
    for name, value in keywords.items():
        kind = type(value)
        if kind is float:
            value = value if value and value == value else repr(value)
        elif kind is tuple or kind is list:
            if not is_plain(value):
                return NO_KEY
            value = repr(value)
        elif kind not in _PLAIN:
            return NO_KEY
        key += (name, kind, value)
    return tuple(key)


def is_plain(items: Sequence[Any]) -> bool:
    """Whether repr() tells all about the list."""
    return _PLAIN.issuperset(map(type, items)) or all(type(item) in (tuple, list) and is_plain(item) for item in items)
