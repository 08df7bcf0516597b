// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "standards/cellular/cellular_standard.h"

namespace gr::sparsechan::lte {

//! Finds every cell of the LTE carrier in the middle of the stream.
class standard final : public cellular::cellular_standard
{
public:
    standard(double input_rate, std::optional<double> center_freq);

    void check(const options& opt) const override;
    void set_input(double freq_offset, std::optional<double> center_freq) override;
    std::int64_t search_len() const override;
    std::int64_t search_step(int n_followed, int n_fruitless) const override;
    signal_list
    search(const stream_span& stream, const signal_list& followed, frame_tools& tools) override;

private:
    //! Of the carrier that was last found. It is looked for there first, which takes far less time.
    std::optional<double> d_last_cfo_hz;
};

} // namespace gr::sparsechan::lte
