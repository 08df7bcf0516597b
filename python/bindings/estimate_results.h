// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/channel_estimate.h>

#include <pybind11/pybind11.h>

#include <memory>
#include <optional>

//! What the NumPy function `estimate` returns.
namespace gr::sparsechan::python {

using array_shape = std::vector<pybind11::ssize_t>;

struct batch_estimate {
    std::vector<channel_estimate> frames;
    int fft_len = 0, n_antennas = 1, n_ports = 1;
    std::optional<double> spacing_hz;
    pybind11::object equalized = pybind11::none();
    pybind11::dict columns;    //!< Attributes that have been asked for.
    bool is_unpickled = false; //!< Then `columns` has them all, and `frames` is only counted.

    //! With one antenna and one port, results have no axes for them.
    bool has_pairs() const { return n_antennas > 1 || n_ports > 1; }
    //! The shape of \p count values for each antenna and port.
    array_shape for_each_pair(pybind11::ssize_t count) const
    {
        return has_pairs() ? array_shape{ n_antennas, n_ports, count } : array_shape{ count };
    }
};

struct frame_estimate {
    std::shared_ptr<batch_estimate> batch;
    std::size_t index;

    const channel_estimate& operator*() const { return batch->frames[index]; }
};

void bind_results(pybind11::module_& module);

} // namespace gr::sparsechan::python
