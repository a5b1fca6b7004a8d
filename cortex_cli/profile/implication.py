"""Whether one condition of a strategy is at least as strict as another, as far as their text shows."""

import ast


def implies(ours: str, theirs: str) -> bool:
    """Whether `theirs` holds whenever `ours` does. False also where that cannot be shown."""
    try:
        return _implies(*(ast.parse(f"({text}\n)", mode="eval").body for text in (ours, theirs)))
    except SyntaxError:
        return False


def _implies(ours: ast.expr, theirs: ast.expr) -> bool:
    match ours, theirs:
        case _, ast.BoolOp(ast.And(), parts):
            return all(_implies(ours, part) for part in parts)
        case ast.BoolOp(ast.Or(), parts), _:
            return all(_implies(part, theirs) for part in parts)
        case ast.BoolOp(ast.And(), parts), _ if any(_implies(part, theirs) for part in parts):
            return True
        case _, ast.BoolOp(ast.Or(), parts):
            return any(_implies(ours, part) for part in parts)
    if (our := _floor(ours)) and (their := _floor(theirs)) and our[0] == their[0]:
        return our[1:] >= their[1:]
    return ast.dump(ours) == ast.dump(theirs)


def _floor(node: ast.expr) -> tuple[str, float, bool] | None:
    """A comparison with a number as a term, the floor under it and whether that is strict. `x < 5` is `-x > -5`."""
    match node:
        case ast.Compare(term, [ast.Gt() | ast.GtE() | ast.Lt() | ast.LtE() as op], [limit]):
            sign = 1 if isinstance(op, ast.Gt | ast.GtE) else -1
            if (number := _number(limit)) is not None:
                return f"{sign} {ast.dump(term)}", sign * number, isinstance(op, ast.Gt | ast.Lt)
    return None


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(int() | float() as number):
            return number
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
    return None
