"""Imports run one way, in the order that docs/architecture.md gives, and inside packages too."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
TOP_DOWN = [
    *("__main__", "cli", "demo", "study", "precompile", "overview", "compare", "figures", "report"),
    *("analysis", "estimators", "stats", "model", "bayes", "studyfile", "simulate", "data"),
    *("outcomes", "glm", "parallel", "settings", "files", "errors"),
]
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text("utf-8")
    )
    for path in (ROOT / "survsel").rglob("*.py")
}


def imported(tree):
    """The package's modules that a module names, in functions and for typing too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("survsel"):
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in TREES else node.module for name in inner)


IMPORTS = {name: set(imported(tree)) - {"survsel", name} for name, tree in TREES.items()}


def test_no_module_imports_from_a_layer_above_it():
    def layer(name):
        return TOP_DOWN.index(name.split(".")[1])

    assert [(a, b) for a, names in IMPORTS.items() for b in names if layer(b) < layer(a)] == []


def test_no_modules_import_each_other_in_a_circle():
    assert set(TopologicalSorter(IMPORTS).static_order()) == TREES.keys()


def test_no_two_classes_have_one_name():
    names = Counter(n.name for t in TREES.values() for n in t.body if isinstance(n, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_numbas_internals_are_in_one_folder():
    def modules(tree):
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                yield from (
                    [node.module] if hasattr(node, "module") else (a.name for a in node.names)
                )

    inner = ("numba.", "llvmlite")
    users = {
        name for name, tree in TREES.items() if any(m.startswith(inner) for m in modules(tree))
    }
    assert {name.rpartition(".")[0] for name in users} == {"survsel.glm._compiled"}
