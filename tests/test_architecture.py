"""Imports point the way that docs/architecture.md says."""

import ast
import graphlib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = [
    "compat",
    "structures",
    "data",
    "stock",
    "maps",
    "metrics",
    "late",
    "visualization",
    "models",
    "study",
    "cli",
]


def imports():
    """Each module of ours, and those of ours that it imports anywhere in its file."""
    files = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "fusion_heads").rglob("*.py")
    }
    graph = {module: set() for module in files}
    for module, path in files.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module in files:
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[module] |= {name if name in files else node.module for name in inner}
    return graph


def level(module):
    return next((PACKAGES.index(part) for part in module.split(".")[1:2] if part in PACKAGES), -1)


def test_no_package_imports_one_above_it():
    pairs = [(module, other) for module, others in imports().items() for other in others]
    assert len(pairs) > 100
    assert [(module, other) for module, other in pairs if level(other) > level(module)] == []


def test_no_module_imports_itself_by_way_of_others():
    graph = imports()
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)
