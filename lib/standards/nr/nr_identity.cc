// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/nr/nr_identity.h"

#include "em/significance.h"
#include "kernels/fft_plans.h"
#include "kernels/sample_sums.h"

#include <volk/volk.h>

namespace gr::sparsechan::nr {
namespace {

//! In bins' samples: windows begin so long before the strongest path's, within the prefix of 18.
constexpr int lead = 6;
//! Likewise: how far from the strongest path others help to tell the cell.
constexpr int echo_reach = 24;

//! For each row, the sum of the received cells over those expected through \p response.
std::array<gr_complex, body_symbols> matches(const std::vector<gr_complex>& received,
                                             const body_cells& sent,
                                             const std::vector<gr_complex>& response)
{
    std::array<gr_complex, body_symbols> sums{};
    for (int at = 0; at < body_symbols * n_bins; ++at)
        sums[at / n_bins] += received[at] * std::conj(sent[at] * response[at % n_bins]);
    return sums;
}

//! One antenna's block, and the steps from its primary signal to its MIB.
class block_finder
{
public:
    block_finder(const stream_span& stream,
                 const block_format& format,
                 const signal_place& place,
                 int sector,
                 frame_tools& tools);

    //! The cells whose secondary signal is there.
    std::vector<int> cell_ids();
    std::optional<found_block> read(int cell_id);

private:
    //! With \p shift carriers more taken out than the place says, and at about unit level.
    const std::vector<gr_complex>& cut(const std::vector<double>& windows, double shift = 0);
    const std::vector<gr_complex>& cut_body(double shift = 0)
    {
        return cut(d_block.format.body_windows(), shift);
    }
    //! What a symbol's known cells give at each delay. Valid until the next call.
    const gr_complex* by_delay(const gr_complex* received, const gr_complex* sent);
    //! Moves the offset to where the cells match best. Each symbol's phase is free.
    void minimise_leakage(const body_cells& sent, const std::vector<gr_complex>& response);
    void choose_dmrs_and_turn();
    void shift_by(double carriers);

    const stream_span& d_stream;
    frame_tools& d_tools;
    int d_sector;
    found_block d_block;
    float d_scale = 0;
    //! The delays at which the primary signal stands out, and what it measured there.
    std::vector<int> d_delays;
    std::vector<gr_complex> d_response;
};

block_finder::block_finder(const stream_span& stream,
                           const block_format& format,
                           const signal_place& place,
                           int sector,
                           frame_tools& tools)
    : d_stream(stream), d_tools(tools), d_sector(sector), d_block{ format, place, 0, 0, {} }
{
    std::array<gr_complex, n_bins> sent{};
    std::copy_n(primary_sync(sector).begin(), n_sync_carriers, &sent[first_sync_bin]);
    const gr_complex* received = cut({ format.window(0) }).data();
    const float by_chance =
        static_cast<float>(em::one_in::five_hundred) *
        kernels::sum_powers(received + first_sync_bin, n_sync_carriers, 1).energy;
    const gr_complex* taps = by_delay(received, sent.data());
    auto& fft = tools.cutter.plans().forward(n_bins);
    std::fill_n(fft.get_inbuf(), n_bins, 0);
    for (int delay = lead - echo_reach; delay <= lead + echo_reach; ++delay) {
        const int at = (delay + n_bins) % n_bins;
        if (std::abs(delay - lead) <= 1 || std::norm(taps[at]) > by_chance) {
            d_delays.push_back(at);
            fft.get_inbuf()[at] = taps[at] / static_cast<float>(n_bins);
        }
    }
    fft.execute();
    d_response.assign(fft.get_outbuf(), fft.get_outbuf() + n_bins);
}

const std::vector<gr_complex>& block_finder::cut(const std::vector<double>& windows, double shift)
{
    signal_place place = d_block.place;
    place.cfo += shift / d_block.format.symbols.samples_per_symbol();
    std::vector<gr_complex>& cells = d_tools.cells;
    d_tools.cutter.cut(d_stream, place, d_block.format.shape(), windows, cells);
    const auto& rows = kernels::row_math();
    if (d_scale == 0) {
        const float peak =
            rows.peak(reinterpret_cast<const float*>(cells.data()), 2 * cells.size());
        d_scale = std::isnormal(peak) ? 1 / peak : 0;
    }
    rows.scale(cells.data(), d_scale, size_of(cells), cells.data());
    return cells;
}

const gr_complex* block_finder::by_delay(const gr_complex* received, const gr_complex* sent)
{
    auto& fft = d_tools.cutter.plans().inverse(n_bins);
    volk_32fc_x2_multiply_conjugate_32fc(fft.get_inbuf(), received, sent, n_bins);
    fft.execute();
    return fft.get_outbuf();
}

std::vector<int> block_finder::cell_ids()
{
    static const auto table = [] {
        std::vector<sync_signs> made(std::size_t{ n_sectors } * n_groups);
        for (int id = 0; id < size_of(made); ++id)
            made[id] = secondary_sync(id);
        return made;
    }();
    std::array<gr_complex, n_sync_carriers> cells;
    volk_32fc_x2_multiply_conjugate_32fc(
        cells.data(), &cut({ d_block.format.window(1 + sync_row) })[first_sync_bin],
        &d_response[first_sync_bin], n_sync_carriers);
    const double least = (std::log(n_groups) + em::one_in::fifty) *
                         kernels::sum_powers(cells.data(), n_sync_carriers, 1).energy;
    std::vector<int> ids;
    for (int id = d_sector; id < size_of(table); id += n_sectors) {
        gr_complex match;
        volk_32fc_32f_dot_prod_32fc(&match, cells.data(), table[id].data(), n_sync_carriers);
        if (std::norm(match) > least)
            ids.push_back(id);
    }
    return ids;
}

void block_finder::shift_by(double carriers)
{
    d_block.place.cfo += carriers / d_block.format.symbols.samples_per_symbol();
    d_block.format.symbol_turn -= carriers * symbol_time;
}

void block_finder::minimise_leakage(const body_cells& sent, const std::vector<gr_complex>& response)
{
    // In carriers. The first round takes the search's error, and the second the parabola's.
    for (const double step : { 0.3, 0.1 }) {
        std::array<double, 3> powers{};
        for (int side = -1; side <= 1; ++side) {
            const auto sums = matches(cut_body(side * step), sent, response);
            for (const gr_complex sum : sums)
                powers[side + 1] += std::norm(sum);
        }
        const double bend = 2 * powers[1] - powers[0] - powers[2];
        const double slope = (powers[2] - powers[0]) / 2;
        shift_by(step * (bend > std::abs(slope) ? slope / bend : std::copysign(1.0, slope)));
    }
}

void block_finder::choose_dmrs_and_turn()
{
    constexpr int n_turns = 64;
    const std::vector<gr_complex>& received = cut_body();
    std::vector<std::array<gr_complex, body_symbols>> paths(d_delays.size());
    float best = -1;
    for (int index = 0; index < n_dmrs_sequences; ++index) {
        const body_cells sent = known_cells(d_block.format.cell_id, index);
        for (std::size_t row = 0; row < body_symbols; ++row) {
            const gr_complex* taps = by_delay(&received[row * n_bins], &sent[row * n_bins]);
            for (std::size_t path = 0; path < paths.size(); ++path)
                paths[path][row] = taps[d_delays[path]];
        }
        for (int step = 0; step < n_turns; ++step) {
            const double turn = static_cast<double>(step) / n_turns;
            const gr_complex back(std::polar(1.0, -two_pi * turn));
            float power = 0;
            for (const auto& rows : paths)
                power += std::norm(rows[0] + back * (rows[1] + back * rows[2]));
            if (power > best) {
                best = power;
                d_block.dmrs_index = index;
                d_block.format.symbol_turn = turn;
            }
        }
    }
}

std::optional<found_block> block_finder::read(int cell_id)
{
    d_block.format.cell_id = cell_id;
    minimise_leakage(known_cells(cell_id, std::nullopt), d_response);
    choose_dmrs_and_turn();
    channel_estimate estimate;
    const auto mib = read_block(d_stream, d_block.format, d_block.place, { d_block.dmrs_index },
                                d_tools, estimate);
    if (!mib || estimate.noise_var == 0)
        return std::nullopt;
    d_block.mib = *mib;
    // What the estimate takes for an offset is the rest of the turn.
    d_block.format.symbol_turn += estimate.cfo * symbol_time;

    const body_cells sent = all_cells(cell_id, d_block.dmrs_index, *mib);
    for (gr_complex& gain : estimate.response)
        gain *= d_scale;
    minimise_leakage(sent, estimate.response);
    // The Cramer-Rao bound on the frequency of a tone, over one window.
    const auto n_cells =
        std::count_if(sent.begin(), sent.end(), [](gr_complex cell) { return cell != 0.0f; });
    const double snr = static_cast<double>(n_cells) * std::pow(10, estimate.snr_db / 10);
    d_block.cfo_std_hz = d_block.format.symbols.spacing() * std::sqrt(6 / snr) / two_pi;
    return d_block;
}

} // namespace

std::vector<found_block> identify_blocks(const stream_span& stream,
                                         const cellular::numerology& symbols,
                                         const sync_candidate& candidate,
                                         frame_tools& tools)
{
    const block_format format{ symbols };
    signal_place place = symbols.place(0, candidate.frequency_hz, 0);
    place.start =
        candidate.position -
        place.position(format.window(0) + static_cast<double>(lead) * symbols.fft_len() / n_bins);
    std::vector<found_block> blocks;
    if (!format.is_held(stream, place))
        return blocks;
    block_finder start(stream, format, place, candidate.sector, tools);
    for (const int id : start.cell_ids())
        if (const auto block = block_finder(start).read(id))
            blocks.push_back(*block);
    return blocks;
}

} // namespace gr::sparsechan::nr
