# SPDX-License-Identifier: GPL-3.0-or-later
"""A row for each frame of a standard: what it says of itself, and its echoes."""

import numpy as np

from ...logs.log import Estimate
from ...logs.output_file import Output
from ...views.report import Table

_ECHOES_SHOWN = 6


class EchoTable(Table):
    def __init__(self, output: Output, columns: dict[str, tuple[str, int, str]]) -> None:
        super().__init__(output)
        usual = {key: Table._COLUMNS[key] for key in ("snr_db", "cfo_hz", "sfo_ppm")}
        self._COLUMNS = {"offset": Table._COLUMNS["offset"], **columns, **usual}

    def lines(self, estimates: list[Estimate]) -> list[str]:
        rows = []
        if estimates and not self._keys:
            self._keys = list(self._COLUMNS)
            headings = ["{0:>{1}}".format(*column) for column in self._COLUMNS.values()]
            rows.append([*headings, "echoes: µs from the strongest path (dB)"])
        for each in estimates:
            last = _echoes(each) if each["valid"] else f"not valid: {each['status']}"
            rows.append([*(self._cell(key, each) for key in self._keys), last])
        return ["  ".join(row) + "\n" for row in rows]


def _echoes(estimate: Estimate) -> str:
    """The levels are summed over the antennas and the ports."""
    delays = estimate["delays"] / estimate["samp_rate"] * 1e6
    if len(delays) < 2:
        return "none"
    powers = np.sum(abs(estimate["gains"].reshape(-1, len(delays))).astype(float) ** 2, axis=0)
    strongest, *others = np.argsort(-powers)
    delays, levels = delays - delays[strongest], 10 * np.log10(powers / powers[strongest] + 1e-30)

    def echo(path: int) -> str:
        text = f"{delays[path]:+.2f}({round(levels[path])}"
        if len(estimate.get("angles", ())):
            text += f", {estimate['angles'][path]:+.0f}°"
        if "doppler_hz" in estimate and estimate["doppler_hz"][path]:
            text += f", {estimate['doppler_hz'][path]:+.1f} Hz"
        return text + ")"

    n_more = len(others) - _ECHOES_SHOWN
    return " ".join(map(echo, sorted(others[:_ECHOES_SHOWN]))) + f" +{n_more} more" * (n_more > 0)
