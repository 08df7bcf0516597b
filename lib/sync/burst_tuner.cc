// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/tuner.h"

namespace gr::sparsechan {

burst_tuner::burst_tuner(const frame_format& format, double samp_rate, const tuning& wanted)
    : d_tuner(std::make_unique<tuner>(wanted, samp_rate, occupied_band::of(format)))
{
}

burst_tuner::~burst_tuner() = default;

std::vector<gr_complex> burst_tuner::tune(const gr_complex* samples, std::size_t count)
{
    d_tuner->restart();
    const tuner::samples most = d_tuner->process(samples, count);
    std::vector<gr_complex> tuned(most.first, most.first + most.count);
    const tuner::samples rest = d_tuner->finish();
    tuned.insert(tuned.end(), rest.first, rest.first + rest.count);
    return tuned;
}

} // namespace gr::sparsechan
