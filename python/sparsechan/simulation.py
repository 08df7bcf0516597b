# SPDX-License-Identifier: GPL-3.0-or-later
"""Seeded OFDM frames with known truth, in NumPy alone: it shares no code with the estimator.

    frames = simulate(fmt, n_symbols=12, n_frames=100, snr_db=15, max_cfo=0.3, seed=1)
    frames.symbols, frames.responses, frames.channels[0].delays

`fmt` is a `frame_format`, or anything with its attributes. Cells have DC in the middle. Time and
delay count from the first sample of a frame's first FFT window, as in an estimate.
Axes of antennas and ports are those of `estimate`, too: there are none for one of each.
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
    gains: ArrayLike = (1.0,)  # or antennas x ports x paths
    cfo: float = 0.0  # in carrier spacings
    sfo_ppm: float = 0.0  # positive when the transmitter's clock is the faster
    phase_walk: float = 0.0  # radians rms per symbol
    dopplers: ArrayLike = 0.0  # each path's own shift, in carrier spacings
    noise_var: ArrayLike = 0.0  # per frequency-domain cell; one for all antennas, or for each
    port_cfos: ArrayLike = 0.0  # what each port adds to `cfo`
    angles: ArrayLike = ()  # in degrees, if `at_array` made the gains
    elevations: ArrayLike = ()

    def response(self, fft_len: int) -> np.ndarray:
        """The frequency response at time zero."""
        return np.asarray(self.gains) @ _steering(fft_len, np.asarray(self.delays)).T

    def paths(self) -> np.broadcast:
        """Each path's delay, gain and Doppler shift."""
        return np.broadcast(self.delays, self.gains, self.dopplers)

    def at_array(self, array: Any, angles: ArrayLike, elevations: ArrayLike = 0.0) -> "Channel":
        """As an `antenna_array` hears these paths, whose gains may have an axis of ports."""
        angles, elevations = np.broadcast_arrays(angles, elevations)
        turn, rise = np.radians(angles), np.radians(elevations)
        directions = [np.sin(turn) * np.cos(rise), np.cos(turn) * np.cos(rise), np.sin(rise)]
        steering = _tone(np.dot(array.positions, directions)) * np.c_[array.gains or [1]]
        gains = steering[:, None] * np.atleast_2d(self.gains)
        return replace(self, gains=gains, angles=angles, elevations=elevations)


@dataclass(frozen=True)
class Frames:
    """Frames and their truth. The first axis of each array is the frame."""

    symbols: np.ndarray  # as received: frames x [antennas x] symbols x fft_len, complex64
    sent: np.ndarray  # frames x [ports x] symbols x fft_len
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
    """A frame's known cells (zero elsewhere) for each port, and the mask of its data cells."""
    if getattr(fmt, "ports", 1) == 1:
        return _port_map(fmt, n_symbols, fmt.sync_words, fmt.pilot_symbols)
    maps = [_port_map(fmt, n_symbols, *port) for port in zip(fmt.sync_words, fmt.pilot_symbols)]
    return np.array([known for known, _ in maps]), maps[0][1]


def _port_map(
    fmt: Any, n_symbols: int, sync_words: Any, pilot_symbols: Any
) -> tuple[np.ndarray, np.ndarray]:
    known = np.zeros((n_symbols, fmt.fft_len), complex)
    is_data = np.zeros(known.shape, bool)

    def bins(carriers: ArrayLike) -> np.ndarray:
        return (np.asarray(carriers, int) + fmt.fft_len // 2) % fmt.fft_len

    words = sync_words[:n_symbols]
    known[: len(words)] = np.reshape(words, (-1, fmt.fft_len))
    lists = (fmt.occupied_carriers, fmt.pilot_carriers, pilot_symbols)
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
    shape = (n_frames, *known.shape[:-2], int(is_data.sum()))
    is_gaussian = points is None or np.size(points) == 0
    sent = np.repeat(known[None], n_frames, 0)
    data = noise(rng, *shape) if is_gaussian else rng.choice(np.asarray(points), shape)
    sent[..., is_data] = data
    return sent


def draw_paths(rng: Rng, count: int, span: float) -> Channel:
    """Rayleigh paths at any delays up to `span`, weaker when later, of unit power together."""
    spread = np.sort(rng.uniform(size=count))
    gains = noise(rng, count) * np.exp(-spread)
    return Channel(span * spread, gains / np.linalg.norm(gains))


def draw_antennas(rng: Rng, channel: Channel, antennas: Any, n_ports: int) -> Channel:
    """Each path gets a phase of its own from each port, and at each of a count of `antennas`.

    At an `antenna_array` with positions, it gets an angle within 60 degrees of broadside instead.
    """
    positions, n_paths = getattr(antennas, "positions", antennas), np.size(channel.delays)
    if np.ndim(channel.gains) == 3 or (np.size(positions) == 1 and positions * n_ports == 1):
        return channel
    n_drawn = 1 if np.ndim(positions) else positions
    gains = _tone(rng.uniform(size=(n_drawn, n_ports, n_paths))) * channel.gains
    if not np.ndim(positions):
        return replace(channel, gains=gains)
    return replace(channel, gains=gains[0]).at_array(antennas, rng.uniform(-60, 60, n_paths))


def window_starts(fmt: Any, n_symbols: int) -> np.ndarray:
    """Where each FFT window starts, in samples from the start of the first prefix."""
    return np.cumsum(np.resize(fmt.cp_len, n_symbols) + fmt.fft_len) - fmt.fft_len


def receive_symbols(fmt: Any, sent: np.ndarray, channel: Channel, rng: Rng) -> np.ndarray:
    """One frame after the receiver's FFT. Carriers leak into each other; symbols never do."""
    size, sfo = fmt.fft_len, channel.sfo_ppm * 1e-6
    starts = window_starts(fmt, np.shape(sent)[-2])
    starts -= starts[0]
    times = starts[:, None] + np.arange(size)

    def arriving(cells: np.ndarray, pair: Channel) -> Any:
        drifted = cells * _steering(size, -sfo * starts).T
        if np.any(pair.dopplers):
            parts = [(Channel([d], [g]).response(size), shift) for d, g, shift in pair.paths()]
        else:
            parts = [(pair.response(size), 0.0)]
        return sum(
            _waveform(drifted * response, sfo, size) * _tone(shift * times / size)
            for response, shift in parts
        )

    samples = _through_receiver(fmt, _at_antennas(arriving, sent, channel), times, channel, rng)
    return np.fft.fftshift(np.fft.fft(samples), axes=-1).astype(np.complex64)


def receive_samples(
    fmt: Any, sent: np.ndarray, channel: Channel, rng: Rng, before: int = 0, after: int = 0
) -> np.ndarray:
    """One frame as a stream, with its prefixes, between `before` and `after` further samples.

    Paths outside the prefix spill into the next symbol. An unscaled FFT of a window gives cells.
    """
    size, sfo = fmt.fft_len, channel.sfo_ppm * 1e-6
    starts = window_starts(fmt, np.shape(sent)[-2])
    prefixes = np.resize(fmt.cp_len, len(starts))
    times = np.arange(-before, starts[-1] + size + after) - starts[0]
    starts -= starts[0]
    longest = int((size + prefixes.max()) / (1 + sfo)) + 2

    def arriving(cells: np.ndarray, pair: Channel) -> np.ndarray:
        samples = np.zeros(len(times), complex)
        for delay, gain, shift in pair.paths():
            first = np.ceil((starts - prefixes + delay) / (1 + sfo)).astype(int)
            end = np.ceil((starts + size + delay) / (1 + sfo)).astype(int)
            at = first[:, None] + np.arange(longest)
            delayed = cells * _steering(size, starts + delay - first * (1 + sfo)).T
            path = gain * _waveform(delayed, sfo, longest) * _tone(shift * at / size)
            inside = (at < end[:, None]) & (at >= times[0]) & (at <= times[-1])
            samples[at[inside] - times[0]] += path[inside]
        return samples

    samples = _at_antennas(arriving, sent, channel)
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
    antennas: Any = 1,
    **fixed: Any,
) -> Frames:
    """Frames that each pass through a channel of their own.

    `paths` is a number of paths to draw within 3/4 of the prefix, a channel, or a function that
    draws one. Up to `max_cfo` is added to its offset. `snr_db` is that of a cell of unit power
    through unit gain. Further keywords set fields of each `Channel`, as in `sfo_ppm=40`.
    `antennas` is a count or an `antenna_array`, for `draw_antennas`.
    """
    rng = np.random.default_rng(seed)

    def draw_channel() -> Channel:
        if isinstance(paths, Channel):
            channel = paths
        else:
            span = 0.75 * min(fmt.cp_len)
            channel = paths(rng) if callable(paths) else draw_paths(rng, paths, span)
        channel = draw_antennas(rng, channel, antennas, getattr(fmt, "ports", 1))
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


def _at_antennas(
    arriving: Callable[[np.ndarray, Channel], np.ndarray], sent: np.ndarray, channel: Channel
) -> np.ndarray:
    """Adds up what is `arriving` from each port, through the channel of one pair."""
    gains = np.asarray(channel.gains)
    if gains.ndim < 3:
        gains = gains.reshape(1, 1, -1)
    ports = np.reshape(sent, (-1, *np.shape(sent)[-2:]))
    if len(ports) != gains.shape[1]:
        raise ValueError(f"gains: are for {gains.shape[1]} port(s), but {len(ports)} send")
    shifts = np.add.outer(np.broadcast_to(channel.port_cfos, len(ports)), channel.dopplers)
    heard = [
        sum(
            arriving(cells, replace(channel, gains=own, dopplers=shift))
            for cells, own, shift in zip(ports, of_antenna, shifts)
        )
        for of_antenna in gains
    ]
    return np.asarray(heard if len(heard) > 1 else heard[0])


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
    levels = np.sqrt(np.divide(channel.noise_var, fmt.fft_len))
    hiss = (levels * noise(rng, *samples.shape).T).T
    return samples * _tone(turns) + hiss
