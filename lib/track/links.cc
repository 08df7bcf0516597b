// SPDX-License-Identifier: GPL-3.0-or-later
#include "track/links.h"

namespace gr::sparsechan::tracking {

track_grid::track_grid(
    const band& on, int antennas, int ports, const delay_search& paths, double period)
    : carriers(on), n_antennas(antennas), n_ports(ports), search(paths),
      lags(delay_search(on, { -period / 2, period / 2 }, *paths.plans).fine),
      ones(complex_row::zeros(on.count)), places(ones), squared_places(ones)
{
    for (int k = 0; k < carriers.count; ++k) {
        const float place = static_cast<float>(carriers.origin() + k) / carriers.count;
        ones.set(k, 1);
        places.set(k, place);
        squared_places.set(k, square(place));
    }
}

complex_row track_grid::steering(double delay) const
{
    return row_math().turned(ones, 1, carriers.steering(delay));
}

complex_row divided(const complex_row& row, real_row divisor)
{
    for (int k = 0; k < divisor.width(); ++k)
        divisor[k] = divisor[k] > 0 ? 1 / divisor[k] : 0;
    return row_math().weighted(row, divisor);
}

real_row scaled(real_row row, float factor)
{
    std::for_each(row.data(), row.data() + row.width(), [=](float& value) { value *= factor; });
    return row;
}

responses plus(const responses& rows, const responses& others, float factor)
{
    responses sums(rows.size());
    for (int link = 0; link < size_of(rows); ++link)
        sums[link] = row_math().plus(rows[link], others[link], factor);
    return sums;
}

void accumulate(measurement& sums, const measurement& more, float keep)
{
    if (sums.empty()) {
        sums = more;
        return;
    }
    for (int link = 0; link < size_of(sums); ++link) {
        link_sums& own = sums[link];
        own.match = row_math().plus(more[link].match, own.match, keep);
        own.weight = scaled(std::move(own.weight), keep);
        row_math().add(more[link].weight, own.weight);
    }
}

measurement without(measurement seen, const responses& known)
{
    for (int link = 0; link < size_of(seen); ++link)
        seen[link].match =
            row_math().misfit_of(seen[link].match, seen[link].weight, known[link]).residual;
    return seen;
}

double total_weight(const measurement& seen)
{
    double total = 0;
    for (const link_sums& link : seen)
        total += row_math().total(link.weight);
    return total;
}

double misfit_of(const measurement& seen, const responses& guess)
{
    double total = 0;
    for (int link = 0; link < size_of(seen); ++link)
        total += row_math().misfit_of(seen[link].match, seen[link].weight, guess[link]).energy;
    return total;
}

double energy_of(const responses& rows, const measurement& seen)
{
    double total = 0;
    for (int link = 0; link < size_of(seen); ++link)
        total += row_math().energy(rows[link], seen[link].weight);
    return total;
}

double mean_power(const list<gr_complex>& gains)
{
    double total = 0;
    for (const gr_complex gain : gains)
        total += std::norm(gain);
    return total / size_of(gains);
}

} // namespace gr::sparsechan::tracking
