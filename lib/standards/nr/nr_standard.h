// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "standards/cellular/cellular_standard.h"

namespace gr::sparsechan::nr {

//! Finds every beam of the NR cells anywhere in the stream.
class standard final : public cellular::cellular_standard
{
public:
    standard(double input_rate, std::optional<double> center_freq);

    void check(const options& opt) const override;
    std::int64_t search_len() const override;
    std::int64_t search_step(int n_followed, int n_fruitless) const override;
    signal_list
    search(const stream_span& stream, const signal_list& followed, frame_tools& tools) override;
};

} // namespace gr::sparsechan::nr
