# SPDX-License-Identifier: GPL-3.0-or-later
"""Flowgraphs as Companion checks and generates them."""

import inspect
import runpy
from pathlib import Path

from gnuradio import gr
from gnuradio.grc.core.platform import Platform


def make_platform(folder):
    """It knows GNU Radio's blocks, and those in this folder."""
    # conda-forge's Companion must be told its prefix.
    needs_prefix = "install_prefix" in inspect.signature(Platform.Config).parameters
    made = Platform(name="test", prefs=gr.prefs(), version=gr.version(),
                    version_parts=(gr.major_version(), gr.api_version(), gr.minor_version()),
                    **({"install_prefix": gr.prefix()} if needs_prefix else {}))
    stock = Path(gr.prefix()) / "share/gnuradio/grc/blocks"
    made.build_library([str(stock), str(folder)])
    return made


def make_graph(platform, blocks, connections=()):
    """`blocks` maps each name to its kind and its parameters."""
    graph = platform.make_flow_graph()
    graph.import_data({
        "options": {"parameters": {"id": "top", "generate_options": "no_gui", "run_options": "run"},
                    "states": {}},
        "blocks": [{"name": name, "id": kind, "parameters": parameters, "states": {}}
                   for name, (kind, parameters) in blocks.items()],
        "connections": list(connections),
        "metadata": {"file_format": 1},
    })
    graph.rewrite()
    graph.validate()
    return graph


def generated(platform, graph, folder):
    assert graph.get_error_messages() == []
    generator = platform.Generator(graph, str(folder))
    generator.write()
    return runpy.run_path(generator.file_path)["top"]()
