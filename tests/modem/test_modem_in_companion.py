import yaml
from support import compile_flowgraph, run_python

BLOCKS = {
    "panel": ("variable_ris_panel", {}),
    "codec": ("variable_ris_codec", {"model": "cells"}),
    "frame_format": ("variable_ris_frame_format", {}),
    "samp_rate": ("variable", {"value": "1e6"}),
    "source": ("ris_simris_source", {"count": "5", "rate": "0"}),
    "phases": ("ris_channel_to_phase", {}),
    "encoder": ("ris_kbae_encoder", {}),
    "packer": ("ris_index_packer", {}),
    "link": ("ris_modem_link", {"frequency_offset_hz": "1e4"}),
    "transmitter": ("ris_burst_transmitter", {"padding": "10"}),
    "receiver": ("ris_burst_receiver", {}),
    "printer": ("blocks_message_debug", {}),
}
CONNECTIONS = [
    ["source", "out", "phases", "in"],
    ["phases", "out", "encoder", "in"],
    ["encoder", "out", "packer", "in"],
    ["packer", "out", "link", "in"],
    ["link", "out", "transmitter", "in"],
    ["transmitter", "0", "receiver", "0"],
    ["receiver", "out", "printer", "print"],
]


def test_the_three_blocks_run_from_their_definitions(tmp_path):
    options = {"id": "modems", "generate_options": "no_gui", "run_options": "run"}
    graph = {
        "options": {"parameters": options, "states": {}},
        "blocks": [
            {"name": name, "id": kind, "parameters": parameters, "states": {}}
            for name, (kind, parameters) in BLOCKS.items()
        ],
        "connections": CONNECTIONS,
        "metadata": {"file_format": 1},
    }
    path = tmp_path / "modems.grc"
    path.write_text(yaml.safe_dump(graph))
    assert run_python(compile_flowgraph(path, tmp_path)).stdout.count("snr_db") == 5
