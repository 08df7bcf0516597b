// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/frame_statistics.h"

namespace gr::sparsechan::ofdm {

using kernels::cell_math;
using kernels::complex_at;
using kernels::row_math;

void frame_statistics::gather(const band& carriers,
                              expectation& sums,
                              const float* response,
                              const interference& trust)
{
    const int width = carriers.width();
    const kernels::carrier_sums given = sums.per_carrier();
    const float* carrier_trust = trust.carrier_trust();
    d_rows.resize(3, 2 * width);
    row_math().add_weighted(given.gradient, response, given.weight, width, match());
    std::copy_n(given.weight, width, weight());
    double error = 0;
    if (trust.trusts_all_carriers()) {
        error = row_math().total(given.residual, width);
    } else {
        row_math().weigh(carrier_trust, width, match());
        for (int i = 0; i < width; ++i) {
            weight()[i] *= carrier_trust[i];
            error += given.residual[i] * carrier_trust[i];
        }
    }

    const int n_carriers = row_math().count_positive(weight(), width);
    const double explained =
        cell_math().explained(given.gradient, given.weight, carrier_trust, width);
    // The difference is only good to rounding, and for uncertain cells only on average.
    const double scatter =
        std::max(error - explained, (1e-6 + 0.3 * sums.missing_share()) * explained);
    const double count = row_math().total(given.count, width) - n_carriers;
    d_statistics = { carriers, match(), weight(), n_carriers, scatter, count, {}, 0 };
    update_totals();
    d_statistics.noise_floor = 1e-11 * total_energy() / std::max(1.0, this->count()) + 1e-20;
}

void frame_statistics::add_hint(const gr_complex* hint, float scale, const float* is_used)
{
    float* row = d_rows[2];
    row_math().split(hint + d_statistics.band.first, scale, d_statistics.band.count, width(), row);
    gr_complex agreement = 0;
    for (int i = 0; i < width(); ++i)
        agreement += std::conj(complex_at(row, width(), i)) * complex_at(match(), width(), i);
    row_math().turn({ std::arg(agreement) / two_pi, 0 }, width(), row);
    for (int i = 0; i < width(); ++i) {
        const gr_complex value = complex_at(row, width(), i);
        if (is_used[i] == 0 || value == 0.0f)
            continue;
        kernels::set_complex(match(), width(), i, complex_at(match(), width(), i) + value);
        weight()[i] += 1;
    }
    d_statistics.n_carriers = row_math().count_positive(weight(), width());
    update_totals();
}

void frame_statistics::add_gaussian_data(const cell_map& map,
                                         spectra& frame,
                                         const float* response,
                                         const fit_summary& last_fit)
{
    // Such data tell nothing of the noise, which is therefore settled before they are added.
    fit_summary known = last_fit;
    known.misfit = row_math().misfit(match(), weight(), response, width(), d_rows[2]);
    known.noise_var = d_statistics.noise_var_given(known.misfit, known.freedom);
    d_gaussian.measure(map, frame);
    if (d_gaussian.add_evidence(response, known, match(), weight()))
        d_statistics.noise_var = known.noise_var;
    update_totals();
}

void frame_statistics::assume(const float* response, const float* given_weight, double noise_var)
{
    std::copy_n(given_weight, width(), weight());
    std::fill_n(match(), 2 * width(), 0);
    row_math().add_weighted(match(), response, weight(), width(), match());
    d_statistics.n_carriers = row_math().count_positive(weight(), width());
    update_totals();
    d_statistics.noise_var = noise_var;
}

void frame_statistics::update_totals()
{
    d_total_energy =
        d_statistics.scatter + cell_math().explained(match(), weight(), nullptr, width());
    d_total_weight = row_math().total(weight(), width());
}

const float*
frame_statistics::carrier_errors(expectation& sums, const float* before, const float* after)
{
    const kernels::carrier_sums given = sums.per_carrier();
    cell_math().errors_after(given, before, after, width(), d_rows[2]);
    return d_rows[2];
}

} // namespace gr::sparsechan::ofdm
