"""The shape of vnxd's imports."""

import graphlib

import grimp


def test_no_module_is_on_an_import_cycle():
    """Imports under TYPE_CHECKING and inside functions count too. The CycleError names the modules."""
    graph = grimp.build_graph("vnxd", exclude_type_checking_imports=False, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "vnxd.core.step" in graphlib.TopologicalSorter(imports).static_order()
