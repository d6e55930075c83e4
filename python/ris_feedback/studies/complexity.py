"""The paper's Tables I and II, counted from the networks."""

from collections.abc import Sequence
from typing import Any

import msgspec

from ..training.design import RECIPES, TITLES, Design
from ..training.networks import build_network
from ..training.operations import count_operations
from .plan import CELLS, PANEL
from .results import VERSION, versions

PRINTED = {
    ("psfnet", 64): (9_703_000, 173_251),
    ("crnet", 64): (3_107_000, 134_906),
    ("clnet", 64): (3_249_000, 135_032),
    ("csinet", 64): (3_164_000, 133_627),
    ("psfnet", 32): (2_593_000, 43_619),
    ("crnet", 32): (3_041_000, 69_338),
    ("clnet", 32): (3_184_000, 69_455),
    ("csinet", 32): (3_099_000, 68_059),
    ("psfnet", 16): (733_184, 11_059),
    ("crnet", 16): (3_009_000, 36_554),
    ("clnet", 16): (3_151_000, 36_671),
    ("csinet", 16): (3_066_000, 35_275),
    ("psfnet-h", 8): (983_232, 6_645),
    ("crnet", 8): (2_992_000, 20_162),
    ("clnet", 8): (3_134_000, 20_279),
    ("csinet", 8): (3_049_000, 18_883),
    ("psfnet-h", 4): (777_360, 4_915),
    ("crnet", 4): (2_984_000, 11_966),
    ("clnet", 4): (3_126_000, 12_083),
    ("csinet", 4): (3_041_000, 10_687),
}
"""The tables' "FLOPs" and parameters, by network and C."""
NOTE = (
    'The paper\'s "FLOPs" are multiply-accumulates, with a transposed convolution counted per\n'
    "output element and batch norm as 4 an element. Neither column counts the knowledge base."
)


class Count(msgspec.Struct):
    network: str
    indexes: int
    operations: int
    printed_operations: int
    parameters: int
    printed_parameters: int


def count_all() -> list[Count]:
    counts = []
    for (name, indexes), (operations, parameters) in PRINTED.items():
        for garbs in (3, 4) if name == "psfnet-h" else (4,):
            network = build_network(Design(name, indexes, 8, garbs), PANEL, RECIPES["paper"])
            title = TITLES[name] + (f", {garbs} GARBs" if name == "psfnet-h" else "")
            counted = count_operations(network)
            counts.append(Count(title, indexes, counted, operations, network.weights, parameters))
    return counts


def table(counts: Sequence[Count]) -> str:
    lines = [
        f"{'ratio':>5} {'C':>3}  {'network':<18}{'FLOPs':>11}{'printed':>11}{'':8}"
        f"{'parameters':>12}{'printed':>9}"
    ]
    lines += [
        f"{CELLS // row.indexes:>5} {row.indexes:>3}  {row.network:<18}"
        f"{row.operations:>11,}{row.printed_operations:>11,}"
        f"{row.operations / row.printed_operations - 1:>+8.1%}"
        f"{row.parameters:>12,}{row.printed_parameters:>9,}"
        f"{row.parameters / row.printed_parameters - 1:>+8.1%}"
        for row in counts
    ]
    return "\n".join([*lines, "", NOTE])


def record(counts: Sequence[Count]) -> dict[str, Any]:
    return {"version": VERSION, "versions": versions("torch"), "counts": counts}
