// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/nr/nr_block.h"

#include "kernels/rows.h"
#include "standards/cellular/short_code.h"

#include <algorithm>

namespace gr::sparsechan::nr {
namespace {

//! In carriers. The turn from symbol to symbol is known better by the time of an estimate.
constexpr double cfo_reach = 0.15;
constexpr int second_half_dmrs = n_dmrs_sequences / 2;

void estimate_from(const body_cells& known,
                   frame_view body,
                   frame_tools& tools,
                   channel_estimate& estimate)
{
    for (int row = 0; row < body_symbols; ++row)
        body.pilots.push_back({ row, &known[static_cast<std::size_t>(row) * n_bins] });
    body.cfo_reach = cfo_reach;
    tools.estimator(body_format()).compute(body, estimate);
}

//! Takes the sender's turn off the cells that were last cut, so that the pilots are the same in
//! every block.
void turn_back(double symbol_turn, std::vector<gr_complex>& cells)
{
    for (std::size_t row = 0; row < cells.size() / n_bins; ++row) {
        const gr_complex turn(
            std::polar(1.0, -two_pi * symbol_turn * static_cast<double>(row % body_symbols)));
        std::for_each_n(&cells[row * n_bins], n_bins, [turn](gr_complex& cell) { cell *= turn; });
    }
}

std::vector<float>
soft_bits(const frame_view& body, const std::vector<int>& places, const channel_estimate& estimate)
{
    std::vector<gr_complex> points(places.size()), received(places.size());
    for (int antenna = 0; antenna < estimate.n_antennas; ++antenna) {
        if (!(estimate.antenna_noise_var[antenna] > 0))
            continue;
        const auto scale = static_cast<float>(1 / std::sqrt(estimate.antenna_noise_var[antenna]));
        std::array<gr_complex, body_symbols> gains;
        for (int row = 0; row < body_symbols; ++row)
            gains[row] = scale * cellular::turn_at(estimate, row * symbol_time);
        std::transform(places.begin(), places.end(), received.begin(), [&](int place) {
            return scale * body.symbol_at(antenna, place / n_bins, n_bins)[place % n_bins];
        });
        cellular::limit_outliers(received);
        for (std::size_t at = 0; at < places.size(); ++at)
            points[at] +=
                received[at] * std::conj(gains[places[at] / n_bins] *
                                         estimate.response[antenna * n_bins + places[at] % n_bins]);
    }
    const auto* parts = reinterpret_cast<const float*>(points.data());
    return { parts, parts + 2 * points.size() };
}

} // namespace

body_cells all_cells(int cell_id, int dmrs_index, const master_information& mib)
{
    body_cells cells = known_cells(cell_id, dmrs_index);
    const std::vector<int> places = broadcast_places(cell_id);
    const std::vector<gr_complex> points = broadcast_points(cell_id, mib);
    for (std::size_t at = 0; at < places.size(); ++at)
        cells[places[at]] = points[at];
    return cells;
}

double block_format::window(int symbol) const
{
    return (cellular::normal_prefix + symbol * symbol_time) * symbols.fft_len();
}

bool block_format::is_held(const stream_span& stream, const signal_place& place) const
{
    return place.position(window(0) + symbols.fft_len()) >= static_cast<double>(stream.begin) &&
           place.position(window(body_symbols) + symbols.fft_len()) <=
               static_cast<double>(stream.end);
}

body_cells block_format::turned(body_cells cells) const
{
    turn_back(-symbol_turn, cells);
    return cells;
}

const shared_format& body_format()
{
    constexpr auto prefix = static_cast<int>(cellular::normal_prefix * n_bins);
    static const shared_format format = std::make_shared<frame_format>(frame_format::arguments{
        n_bins, { prefix }, carrier_sets{}, carrier_sets{}, symbol_sets{}, symbol_sets{}, {} });
    return format;
}

std::optional<master_information> read_block(const stream_span& stream,
                                             const block_format& format,
                                             const signal_place& place,
                                             beam_number beam,
                                             frame_tools& tools,
                                             channel_estimate& estimate)
{
    const auto [dmrs_index, ssb_index] = beam;
    const frame_view body = tools.cut(stream, place, format.shape(), format.body_windows());
    turn_back(format.symbol_turn, tools.cells);
    estimate_from(known_cells(format.cell_id, dmrs_index), body, tools, estimate);
    if (estimate.noise_var == 0)
        return std::nullopt;

    const std::vector<float> soft = soft_bits(body, broadcast_places(format.cell_id), estimate);
    auto mib = decode_broadcast(format.cell_id, ssb_index.value_or(dmrs_index), soft);
    if (!mib && !ssb_index && dmrs_index >= second_half_dmrs)
        mib = decode_broadcast(format.cell_id, dmrs_index - second_half_dmrs, soft);
    if (mib)
        estimate_from(all_cells(format.cell_id, dmrs_index, *mib), body, tools, estimate);
    return mib;
}

} // namespace gr::sparsechan::nr
