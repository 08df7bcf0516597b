// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/calibration.h"

#include "em/require.h"

namespace gr::sparsechan {
namespace {

//! A carrier that the calibration lacks takes the value of the one below, or else of the first.
complex_row without_gaps(complex_row row, int count)
{
    gr_complex last = 1;
    for (int k = count - 1; k >= 0; --k)
        last = row[k] != 0.0f ? row[k] : last;
    for (int k = 0; k < count; ++k)
        row.set(k, last = row[k] != 0.0f ? row[k] : last);
    return row;
}

} // namespace

calibration::calibration(const std::vector<gr_complex>& responses,
                         const list<antenna_input>& antennas,
                         int n_ports,
                         const band& carriers)
{
    if (responses.empty())
        return;
    d_response = stacked(size_of(antennas) * n_ports, [&](int link) {
        const std::size_t row = antennas[link / n_ports].index * n_ports + link % n_ports;
        const complex_row own =
            without_gaps(row_math().read(&responses[row * carriers.fft_len],
                                         { carriers.fft_len, carriers.first, carriers.count }, 1),
                         carriers.count);
        double energy = 0;
        for (int k = 0; k < carriers.count; ++k)
            energy += std::norm(std::complex<double>(own[k]));
        d_sizes.push_back(static_cast<float>(std::sqrt(energy / carriers.count)));
        return row_math().turned(own, 1 / d_sizes.back(), {});
    });
}

void check_coverage(const std::vector<gr_complex>& responses, const frame_format& format)
{
    // Wi-Fi's newer frames have 56 carriers where the older have 52.
    constexpr double most_missing = 0.1;
    const int fft_len = format.fft_len();
    std::vector<bool> is_known(fft_len);
    for (int at = 0; at < size_of(responses); ++at)
        if (responses[at] != 0.0f)
            is_known[at % fft_len] = true;
    int n_cells = 0, n_missing = 0;
    for (const carrier_sets* sets : { &format.occupied_carriers(), &format.pilot_carriers() }) {
        for (const auto& set : *sets) {
            n_cells += size_of(set);
            for (const int carrier : set)
                n_missing += !is_known[(carrier + fft_len + fft_len / 2) % fft_len];
        }
    }
    require(n_missing <= most_missing * n_cells, "calibration", "lacks ",
            100 * n_missing / std::max(n_cells, 1),
            "% of the carriers in use, so it was made for another format");
}

complex_row calibration::applied_to(complex_row air) const
{
    return is_known() ? row_math().times(d_response, air) : std::move(air);
}

complex_row calibration::air_matches(complex_row matches) const
{
    return is_known() ? row_math().conj_times(d_response, matches) : std::move(matches);
}

real_row calibration::air_weights(real_row weights) const
{
    return is_known() ? product(std::move(weights), row_math().powers(d_response))
                      : std::move(weights);
}

real_row calibration::whole_weights(real_row air_weights) const
{
    for (int k = 0; k < d_response.width(); ++k)
        air_weights[k] /= std::norm(d_response[k]) + 1e-30f;
    return air_weights;
}

} // namespace gr::sparsechan
