# SPDX-License-Identifier: GPL-3.0-or-later
"""The block that shows estimates in a Qt window."""

from typing import Any, Optional

from gnuradio import gr

from ..sparsechan_python import _pdu_queue


class qt_sink(gr.hier_block2):
    """Shows the paths, the response, and both over time, of the estimates on port `estimate`.

    Delays are in seconds and frequencies in Hz when the estimates have a sample rate. With `fmt`,
    the response is drawn only on the carriers in use. `history` and `update_time` are in seconds.
    Estimates that come faster than they can be drawn are passed over. Behind a `tracker` it also
    shows Doppler, and with an `antenna_array` angles. It shows one sender at a time: `sender`, or
    else the clearest while that is heard, until one is chosen from its list.
    """

    def __init__(
        self,
        fmt: Any = None,
        history: float = 10.0,
        update_time: float = 0.1,
        name: str = "",
        sender: Optional[str] = None,
    ) -> None:
        if not 0.001 <= update_time <= history / 2:
            raise ValueError("update_time: must be from 0.001 s to half of history")
        super().__init__("qt_sink", gr.io_signature(0, 0, 0), gr.io_signature(0, 0, 0))
        from .qt_view import ChannelView  # Qt is loaded only by those who use it

        self._queue = _pdu_queue(capacity=32, lossless=False)
        self._view = ChannelView(self._queue.take, fmt, history, update_time, name, sender)
        self.message_port_register_hier_in("estimate")
        self.msg_connect(self, "estimate", self._queue, "in")

    def qwidget(self) -> Any:
        """The QWidget, to show or to put into a layout."""
        return self._view
