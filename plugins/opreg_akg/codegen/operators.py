"""The C for each scalar operator, with NumPy's behaviour at the edges. Operands are names, so they may repeat."""

import math

from opreg_akg.ir.scalar import NARROW, POLYNOMIAL

C_TYPES = {
    "bool": "uint8_t",
    **{f"{kind}{bits}": f"{kind}{bits}_t" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **dict.fromkeys(NARROW, "uint16_t"),
    "float32": "float",
    "float64": "double",
    "float128": "long double",
}

_ANY = {
    **{symbol: f"({{0}} {symbol} {{1}})" for symbol in "+-*/%"},  # on indices
    "min": "least({0}, {1})",
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "negative": "-{0}",
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "logical_and": "{0} & {1}",
    "logical_or": "{0} | {1}",
    "logical_xor": "{0} ^ {1}",
    "logical_not": "!{0}",
    "where": "{0} ? {1} : {2}",
}
_INTEGER = {
    "maximum": "{0} > {1} ? {0} : {1}",
    "minimum": "{0} < {1} ? {0} : {1}",
    "absolute": "{0} < 0 ? -{0} : {0}",
    "sign": "({0} > 0) - ({0} < 0)",
    "power": "power_int({0}, {1})",
    "bitwise_and": "{0} & {1}",
    "bitwise_or": "{0} | {1}",
    "bitwise_xor": "{0} ^ {1}",
    "invert": "~{0}",
    "left_shift": "({U}){1} < 8 * sizeof({T}) ? ({U}){0} << {1} : 0",
    "right_shift": "({U}){1} < 8 * sizeof({T}) ? {0} >> {1} : {0} < 0 ? -1 : 0",
    **{name: f"{name}_int({{0}}, {{1}})" for name in ("floor_divide", "remainder", "fmod")},
}
_UNSIGNED = {
    **_INTEGER,
    "floor_divide": "{1} ? {0} / {1} : 0",
    **dict.fromkeys(("remainder", "fmod"), "{1} ? {0} % {1} : 0"),
}
_FLOAT = {
    "divide": "{0} / {1}",
    "reciprocal": "1 / {0}",
    "round_to_odd": "round_to_odd({0})",
    "round_float16": "round_float16({0})",
    "maximum": "maximum_{T}({0}, {1})",
    "minimum": "minimum_{T}({0}, {1})",
    "absolute": "__builtin_fabs{f}({0})",
    "sign": "{0} > 0 ? 1 : {0} < 0 ? -1 : {0} == 0 ? 0 : {0}",
    "isnan": "{0} != {0}",
    "isinf": "__builtin_fabs{f}({0}) == __builtin_inf{f}()",
    "isfinite": "__builtin_fabs{f}({0}) < __builtin_inf{f}()",
    **{name: f"__builtin_{name}{{f}}({{0}})" for name in ("sqrt", "floor", "ceil", "rint", "trunc")},
    "copysign": "__builtin_copysign{f}({0}, {1})",
    **{name: f"{name}_{{T}}({{0}}, {{1}})" for name in ("floor_divide", "remainder", "fmod")},
}


def operator_code(operator: str, operand_dtype: str, operands: list[str], declarations: dict[str, None]) -> str:
    """`operand_dtype` is that of the last operand. What the code needs declared is added to `declarations`."""
    c_type, suffix = C_TYPES[operand_dtype], "f" * (operand_dtype == "float32")
    table = _FLOAT if operand_dtype.startswith("float") else _UNSIGNED if operand_dtype.startswith("u") else _INTEGER
    if operator == "where" and table is _FLOAT and any(line.startswith("FROM_LIBM") for line in declarations):
        return f"blend_{c_type}({', '.join(operands)})"  # gcc would move the call into a branch, and not vectorise it
    if template := _ANY.get(operator) or table.get(operator):
        return template.format(*operands, T=c_type, U=f"u{c_type.removeprefix('u')}", f=suffix)
    if operator in POLYNOMIAL and operand_dtype == "float32":
        return f"{operator}_float({operands[0]})"
    name = {"power": "pow"}.get(operator, operator).replace("arc", "a") + suffix
    # Under a name of our own: gcc would join a sine and a cosine into a call that has no vector form.
    declarations[f'FROM_LIBM {c_type} libm_{name}({", ".join([c_type] * len(operands))}) __asm__("{name}");'] = None
    return f"libm_{name}({', '.join(operands)})"


def cast_code(source: str, target: str, operand: str) -> str:
    if source in NARROW or target in NARROW:
        return f"from_{source}({operand})" if source in NARROW else f"to_{target}({operand})"
    if target == "bool":
        return f"({operand} != 0)"
    if source == "bool" and target.startswith("float"):
        return f"one_if_{C_TYPES[target]}({operand})"
    if source.startswith("float") and target in ("int8", "int16", "uint8", "uint16", "uint32"):
        operand = f"({'int64_t' if target == 'uint32' else 'int32_t'}){operand}"  # so that it wraps, as in NumPy
    return f"({C_TYPES[target]}){operand}"


def literal_code(value: float, dtype: str) -> str:
    if math.isinf(value):
        return f"{'-' * (value < 0)}__builtin_inff()"
    return f"({C_TYPES[dtype]}){value % 2**64}u" if abs(value) >= 2**63 else str(value)
