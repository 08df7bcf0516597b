// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/yardstick.h"

namespace gr::sparsechan::ofdm {
namespace {

//! Amplifiers and gain control change the level within a good frame by up to this much.
constexpr double harmless_rescaling = 0.04;

} // namespace

yardstick::yardstick(const frame_state& head, double evidence_lacking)
    : d_origin(head.track.get_origin()), d_noise_var(head.fitted.noise_var),
      d_count(std::max(1.0, head.statistics.count() - head.fitted.freedom)),
      d_response_power(head.response_power()), d_cell_power(head.statistics.mean_energy()),
      d_evidence_lacking(evidence_lacking)
{
}

bool yardstick::points_are_wrong(const frame_state& now, bool is_moving) const
{
    if (!now.uses_points)
        return false;
    // A moving response can fit the sync words and then leave them, so pilots must bear it out.
    expectation::known_fit known = now.sums.known_cells(is_moving);
    if (known.error == 0)
        known = now.sums.known_cells(false);
    const double expected = d_noise_var * (1 + 5 / std::sqrt(d_count));
    const bool known_cells_misfit = known.error > 1.5 * expected &&
                                    known.error > expected + 2e-3 * now.statistics.mean_energy();
    const bool known_cells_differ_in_size =
        std::abs(known.amplitude) > harmless_rescaling &&
        known.amplitude * known.amplitude * known.energy > 15 * known.error;
    const bool data_misfit = now.fitted.noise_var > 3 * expected && now.sums.missing_share() > 0.25;
    return known_cells_misfit || known_cells_differ_in_size || data_misfit;
}

double yardstick::rescaling(const frame_state& now) const
{
    const double growth = std::sqrt(now.response_power() / d_response_power) - 1;
    if (!now.uses_points || std::abs(growth) < harmless_rescaling)
        return 0;
    return growth * growth * d_cell_power / d_noise_var - 20 / d_count;
}

bool yardstick::signal_is_certain(const frame_state& now, bool has_seen_data) const
{
    if (d_evidence_lacking <= 0)
        return true;
    if (!now.uses_points || !has_seen_data)
        return false;
    std::size_t most_points = 1;
    for (int symbol = 0; symbol < now.map.n_symbols(); ++symbol)
        if (const alphabet* points = now.map.alphabet_at(symbol))
            most_points = std::max(most_points, points->points.size());
    // Each cell is likelier than noise by its SNR over the number of points; a nat is held back.
    const double snr = now.statistics.mean_energy() / now.fitted.noise_var;
    const double n_data = std::max(0.0, now.statistics.count() - d_count - 2 * now.fitted.freedom);
    return n_data * (std::log(snr / static_cast<double>(most_points)) - 1) > d_evidence_lacking + 5;
}

bool signal_ends_early(frame_state& now)
{
    const auto at = [width = now.width()](const float* row, int index) {
        return kernels::complex_at(row, width, index);
    };
    int n_silent = 0;
    for (int symbol = now.map.n_symbols() - 1; symbol >= 2 * now.map.n_symbols() / 3; --symbol) {
        const symbol_map& own = now.map[symbol];
        if (own.n_known() == 0)
            continue;
        double received = 0, expected = 0;
        for (int index : own.known_indices) {
            received += std::norm(at(now.cells.cells(symbol), index));
            expected += std::norm(at(own.known(), index) * at(now.response(), index));
        }
        if (received > 0.05 * expected)
            return false;
        ++n_silent;
    }
    return n_silent > 0;
}

} // namespace gr::sparsechan::ofdm
