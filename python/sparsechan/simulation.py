# SPDX-License-Identifier: GPL-3.0-or-later
"""Seeded OFDM frames with known truth, in NumPy alone: it shares no code with the estimator.

    frames = simulate(fmt, n_symbols=12, n_frames=100, snr_db=15, max_cfo=0.3, seed=1)
    frames.symbols, frames.responses, frames.channels[0].delays

`fmt` is a `frame_format`, or anything with its attributes. Cells have DC in the middle. Time and
delay count from the first sample of a frame's first FFT window, as in an estimate.
"""

from dataclasses import dataclass, replace
from typing import Any, Callable, Optional, Union

import numpy as np
from numpy.typing import ArrayLike

Rng = np.random.Generator


@dataclass(frozen=True)
class Channel:
    """All that happens to one frame between the transmitter's IFFT and the receiver's FFT."""

    delays: ArrayLike = (0.0,)  # in samples
    gains: ArrayLike = (1.0,)
    cfo: float = 0.0  # in carrier spacings
    sfo_ppm: float = 0.0  # positive when the transmitter's clock is the faster
    phase_walk: float = 0.0  # radians rms per symbol
    dopplers: ArrayLike = 0.0  # each path's own shift, in carrier spacings
    noise_var: float = 0.0  # per frequency-domain cell

    def response(self, fft_len: int) -> np.ndarray:
        """The frequency response at time zero."""
        return _steering(fft_len, np.asarray(self.delays)) @ np.asarray(self.gains)

    def paths(self) -> np.broadcast:
        """Each path's delay, gain and Doppler shift."""
        return np.broadcast(self.delays, self.gains, self.dopplers)


@dataclass(frozen=True)
class Frames:
    """Frames and their truth. The first axis of each array is the frame."""

    symbols: np.ndarray  # as received: frames x symbols x fft_len, complex64
    sent: np.ndarray
    responses: np.ndarray
    channels: list[Channel]


def noise(rng: Rng, *shape: int) -> np.ndarray:
    """Complex white Gaussian noise of unit power."""
    return rng.normal(scale=np.sqrt(0.5), size=(*shape, 2)).view(complex)[..., 0]


def qam(order: int) -> np.ndarray:
    """The points of BPSK or of a square QAM, at unit power."""
    if order == 2:
        return np.array([-1, 1], complex)
    side = round(np.sqrt(order))
    if side < 2 or side * side != order:
        raise ValueError(f"order: must be 2 or a square, not {order}")
    axis = np.arange(1 - side, side, 2) * np.sqrt(1.5 / (order - 1))
    return np.add.outer(axis, 1j * axis).ravel()


def cell_map(fmt: Any, n_symbols: int) -> tuple[np.ndarray, np.ndarray]:
    """A frame's known cells (zero elsewhere), and the mask of its data cells."""
    known = np.zeros((n_symbols, fmt.fft_len), complex)
    is_data = np.zeros(known.shape, bool)

    def bins(carriers: ArrayLike) -> np.ndarray:
        return (np.asarray(carriers, int) + fmt.fft_len // 2) % fmt.fft_len

    words = fmt.sync_words[:n_symbols]
    known[: len(words)] = np.reshape(words, (-1, fmt.fft_len))
    lists = (fmt.occupied_carriers, fmt.pilot_carriers, fmt.pilot_symbols)
    for index, symbol in enumerate(range(len(words), n_symbols)):
        occupied, pilots, values = (sets[index % len(sets)] for sets in lists)
        is_data[symbol, bins(occupied)] = True
        is_data[symbol, bins(pilots)] = False
        known[symbol, bins(pilots)] = values
    return known, is_data


def draw_cells(
    fmt: Any, n_symbols: int, rng: Rng, n_frames: int = 1, points: Optional[ArrayLike] = None
) -> np.ndarray:
    """Frames to send. The data is drawn from `points`, else the format's, else it is Gaussian."""
    known, is_data = cell_map(fmt, n_symbols)
    points = fmt.constellation if points is None else points
    shape = (n_frames, int(is_data.sum()))
    is_gaussian = points is None or np.size(points) == 0
    sent = np.tile(known, (n_frames, 1, 1))
    sent[:, is_data] = noise(rng, *shape) if is_gaussian else rng.choice(np.asarray(points), shape)
    return sent


def draw_paths(rng: Rng, count: int, span: float) -> Channel:
    """Rayleigh paths at any delays up to `span`, weaker when later, of unit power together."""
    spread = np.sort(rng.uniform(size=count))
    gains = noise(rng, count) * np.exp(-spread)
    return Channel(span * spread, gains / np.linalg.norm(gains))


def window_starts(fmt: Any, n_symbols: int) -> np.ndarray:
    """Where each FFT window starts, in samples from the start of the first prefix."""
    return np.cumsum(np.resize(fmt.cp_len, n_symbols) + fmt.fft_len) - fmt.fft_len


def receive_symbols(fmt: Any, sent: np.ndarray, channel: Channel, rng: Rng) -> np.ndarray:
    """One frame after the receiver's FFT. Carriers leak into each other; symbols never do."""
    size, sfo = fmt.fft_len, channel.sfo_ppm * 1e-6
    starts = window_starts(fmt, len(sent))
    starts -= starts[0]
    times = starts[:, None] + np.arange(size)
    drifted = sent * _steering(size, -sfo * starts).T
    if np.any(channel.dopplers):
        parts = [(Channel([d], [g]).response(size), shift) for d, g, shift in channel.paths()]
    else:
        parts = [(channel.response(size), 0.0)]
    samples = sum(
        _waveform(drifted * response, sfo, size) * _tone(shift * times / size)
        for response, shift in parts
    )
    samples = _through_receiver(fmt, np.asarray(samples), times, channel, rng)
    return np.fft.fftshift(np.fft.fft(samples), axes=-1).astype(np.complex64)


def receive_samples(
    fmt: Any, sent: np.ndarray, channel: Channel, rng: Rng, before: int = 0, after: int = 0
) -> np.ndarray:
    """One frame as a stream, with its prefixes, between `before` and `after` further samples.

    Paths outside the prefix spill into the next symbol. An unscaled FFT of a window gives cells.
    """
    size, sfo = fmt.fft_len, channel.sfo_ppm * 1e-6
    starts = window_starts(fmt, len(sent))
    prefixes = np.resize(fmt.cp_len, len(sent))
    times = np.arange(-before, starts[-1] + size + after) - starts[0]
    starts -= starts[0]
    samples = np.zeros(len(times), complex)
    longest = int((size + prefixes.max()) / (1 + sfo)) + 2
    for delay, gain, shift in channel.paths():
        first = np.ceil((starts - prefixes + delay) / (1 + sfo)).astype(int)
        end = np.ceil((starts + size + delay) / (1 + sfo)).astype(int)
        at = first[:, None] + np.arange(longest)
        cells = sent * _steering(size, starts + delay - first * (1 + sfo)).T
        arriving = gain * _waveform(cells, sfo, longest) * _tone(shift * at / size)
        inside = (at < end[:, None]) & (at >= times[0]) & (at <= times[-1])
        samples[at[inside] - times[0]] += arriving[inside]
    return _through_receiver(fmt, samples, times, channel, rng).astype(np.complex64)


def simulate(
    fmt: Any,
    n_symbols: int,
    n_frames: int = 1,
    *,
    snr_db: float = 20.0,
    paths: Union[int, Channel, Callable[[Rng], Channel]] = 4,
    max_cfo: float = 0.0,
    max_doppler: float = 0.0,
    points: Optional[ArrayLike] = None,
    seed: Union[int, Rng] = 0,
    **fixed: Any,
) -> Frames:
    """Frames that each pass through a channel of their own.

    `paths` is a number of paths to draw within 3/4 of the prefix, a channel, or a function that
    draws one. Up to `max_cfo` is added to its offset. `snr_db` is that of a cell of unit power
    through unit gain. Further keywords set fields of each `Channel`, as in `sfo_ppm=40`.
    """
    rng = np.random.default_rng(seed)

    def draw_channel() -> Channel:
        if isinstance(paths, Channel):
            channel = paths
        else:
            span = 0.75 * min(fmt.cp_len)
            channel = paths(rng) if callable(paths) else draw_paths(rng, paths, span)
        channel = replace(channel, **{"noise_var": 10 ** (-snr_db / 10), **fixed})
        bearings = rng.uniform(0, np.pi, np.size(channel.delays))
        return replace(
            channel,
            cfo=channel.cfo + rng.uniform(-max_cfo, max_cfo),
            dopplers=np.asarray(channel.dopplers) + max_doppler * np.cos(bearings),
        )

    sent = draw_cells(fmt, n_symbols, rng, n_frames, points)
    channels = [draw_channel() for _ in sent]
    symbols = [receive_symbols(fmt, cells, channel, rng) for cells, channel in zip(sent, channels)]
    responses = [channel.response(fmt.fft_len) for channel in channels]
    return Frames(np.array(symbols), sent, np.array(responses), channels)


def _tone(turns: np.ndarray) -> np.ndarray:
    return np.exp(2j * np.pi * turns)


def _steering(fft_len: int, delays: np.ndarray) -> np.ndarray:
    return _tone(-np.outer(np.arange(fft_len) - fft_len // 2, delays) / fft_len)


def _waveform(cells: np.ndarray, sfo: float, count: int) -> np.ndarray:
    """The inverse FFT of each row, read at `count` instants 1 + sfo samples apart."""
    size = cells.shape[-1]
    if sfo == 0:
        return np.fft.ifft(np.fft.ifftshift(cells, axes=-1))[:, np.arange(count) % size]
    from scipy.signal import czt  # slow to import

    step = (1 + sfo) / size
    from_lowest_carrier = czt(cells, count, np.exp(2j * np.pi * step))
    return from_lowest_carrier * _tone(-(size // 2) * step * np.arange(count)) / size


def _through_receiver(
    fmt: Any, samples: np.ndarray, times: np.ndarray, channel: Channel, rng: Rng
) -> np.ndarray:
    """Adds the receiver's oscillator and noise to samples taken at rising `times`."""
    turns = channel.cfo * times / fmt.fft_len
    if channel.phase_walk:
        step = channel.phase_walk / np.sqrt(fmt.fft_len + np.mean(fmt.cp_len))
        first = times.flat[0]
        walk = np.cumsum(rng.normal(scale=step, size=times.flat[-1] - first + 1))
        turns = turns + (walk[times - first] - walk[-first]) / (2 * np.pi)
    hiss = np.sqrt(channel.noise_var / fmt.fft_len) * noise(rng, *samples.shape)
    return samples * _tone(turns) + hiss
