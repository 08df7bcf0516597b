// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/block_screen.h"

#include "sync/tone_removal.h"

namespace gr::sparsechan {

block_screen::block_screen(const preamble& sync, int block_len, int n_starts, int n_antennas)
    : d_block_len(block_len), d_leveller(sync), d_antennas(n_antennas),
      d_gates(n_antennas + 1, { sync, block_len, n_starts }), d_rows(d_gates.size() * block_len)
{
}

void block_screen::reset()
{
    for (preamble_gate& each : d_gates)
        each.reset();
}

gr_complex* block_screen::samples(int antenna)
{
    return &d_rows[(antenna == the_beam ? d_antennas.size() : antenna) * d_block_len];
}

void block_screen::take(const antenna_streams& streams, std::int64_t position)
{
    d_position = position;
    for (int antenna = 0; antenna < static_cast<int>(streams.size()); ++antenna)
        d_antennas[antenna] = {
            d_leveller.level(streams[antenna].at(position), d_block_len, samples(antenna))
                .value_or(leveller::levels{})
        };
}

void block_screen::gate(int antenna, float least_share)
{
    antenna_block& own = d_antennas[antenna];
    preamble_gate& own_gate = d_gates[antenna];
    if (own.levels.size == 0)
        return own_gate.reset();
    gr_complex* block = samples(antenna);
    own.sign = own_gate.examine(block, own.levels.size, least_share);
    own.has_tone = own.sign != preamble_sign::none && remove_tone(block, d_block_len);
    if (own.has_tone)
        own.sign = own_gate.examine_again(block, least_share);
}

preamble_sign block_screen::sign() const
{
    preamble_sign clearest = preamble_sign::none;
    for (const antenna_block& each : d_antennas)
        clearest = std::max(clearest, each.sign);
    return clearest;
}

bool block_screen::beam_passes(const antenna_streams& streams, float least_share)
{
    d_sizes.clear();
    for (const antenna_block& each : d_antennas)
        d_sizes.push_back(each.levels.size);
    gr_complex* block = samples(the_beam);
    if (!d_beam.steer(d_rows.data(), d_block_len, d_sizes) ||
        !d_leveller.level(d_beam.form(streams, d_position, d_block_len), d_block_len, block))
        return false;
    remove_tone(block, d_block_len);
    // Its level changes with its weights, so only a repeat counts, and no rise in power.
    return d_gates.back().examine_again(block, least_share) != preamble_sign::none;
}

} // namespace gr::sparsechan
