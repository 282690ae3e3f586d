"""Mechanical one-step changes to a reference solution: axes, operators, constants, swapped arguments, dropped calls."""

import ast
import copy

OPERATORS = {
    ast.Add: [ast.Sub, ast.Mult],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Div, ast.Mult],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.MatMult: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq, ast.Gt, ast.Lt],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.Lt],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
}
RIVALS = {"mean": "sum", "sum": "mean", "amax": "amin", "tril": "triu", "sin": "cos", "cos": "sin", "var": "std"}
RIVALS |= {"maximum": "minimum", "randn": "rand", "median": "mean", "log": "log2", "exp": "exp2", "reshape": "view"}


def changed(node, **fields):
    node = copy.copy(node)
    vars(node).update(fields)
    return node


def replacements(node):
    match node:
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value) | float(value)):
            yield from (ast.Constant(other) for other in (value + 1, value - 1, value * 10) if other != value)
        case ast.UnaryOp():
            yield node.operand
        case ast.BinOp():
            yield from (changed(node, op=op()) for op in OPERATORS[type(node.op)])
            yield from (node.left, node.right)
            if not isinstance(node.op, ast.Add | ast.Mult | ast.BitAnd | ast.BitOr):
                yield changed(node, left=node.right, right=node.left)
        case ast.Compare():
            yield from (changed(node, ops=[op()]) for op in OPERATORS[type(node.ops[0])])
        case ast.Attribute(attr="T"):
            yield node.value
        case ast.Attribute(attr=name) if name in RIVALS:
            yield changed(node, attr=RIVALS[name])
        case ast.Call():
            yield from node.args[:1]
            if isinstance(node.func, ast.Attribute):
                yield node.func.value
            if len(node.args) > 1 and getattr(node.func, "attr", "") != "transpose":
                yield changed(node, args=[node.args[1], node.args[0], *node.args[2:]])
            for keyword in node.keywords:
                yield changed(node, keywords=[other for other in node.keywords if other is not keyword])
        case ast.Tuple(elts=[first, second, *rest]) | ast.List(elts=[first, second, *rest]):
            yield changed(node, elts=[second, first, *rest])
        case ast.Expr(value=ast.Call()) | ast.Assign() | ast.If() | ast.For():
            yield ast.Pass()


class Replace(ast.NodeTransformer):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def visit(self, node):
        return self.new if node is self.old else self.generic_visit(copy_lists(node))


def copy_lists(node):
    """A transformer edits in place, so it gets a copy of each node that it passes through."""
    return changed(node, **{name: list(value) for name, value in ast.iter_fields(node) if isinstance(value, list)})


def is_python(text):
    try:
        compile(text, "<mutant>", "exec")
    except SyntaxError:
        return False
    return True


def mutants(source):
    """Each mutant's changed line, and its whole source."""
    tree = ast.parse(source)
    lines = ast.unparse(tree).splitlines()
    bodies = [step for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) for step in node.body]
    found = {}
    for node in (node for step in bodies for node in ast.walk(step)):
        for new in replacements(node):
            text = ast.unparse(Replace(node, new).visit(tree))
            if not is_python(text):
                continue
            for before, after in zip(lines, text.splitlines(), strict=False):
                if before != after:
                    found[text] = f"without: {before.strip()}" if after.strip() == "pass" else after.strip()
                    break
    return [(line, text) for text, line in found.items()]
