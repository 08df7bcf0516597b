// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/frame_format.h>

namespace gr::sparsechan {

//! Those in which the format ever has data, a pilot or a cell of a sync word, rising.
std::vector<int> bins_in_use(const frame_format& format);

} // namespace gr::sparsechan
