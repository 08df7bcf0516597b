// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/statistics.h"

namespace gr::sparsechan {

carrier_statistics::carrier_statistics(const band& on,
                                       complex_row matches,
                                       real_row weights,
                                       error_sum within)
    : carriers(on), match(std::move(matches)), weight(std::move(weights)), scatter(within),
      n_links(weight.width() / on.width()), n_carriers(row_math().count_positive(weight)),
      total_weight(row_math().total(weight)), energy(row_math().energy_over(match, weight))
{
    // Rounding is much like noise in each cell, but a little of it adds up over the frame.
    constexpr double of_cell = 1e-11, of_frame = 1e-13, least = 1e-20;
    noise_floor = (energy + scatter.energy) * (of_cell / std::max(1.0, count()) + of_frame) + least;
    if (n_links == 1)
        return;

    // Fading alone makes a link this much weaker than the mean, and says nothing of its weak paths.
    constexpr float usual_fade = 4, least_share = 1e-6f;
    d_links.reserve(n_links);
    for (int link = 0; link < n_links; ++link) {
        const part own(weight, link, on.width());
        const float total = row_math().total(*own);
        const float power_share = row_math().energy_over(*part(match, link, on.width()), *own) /
                                  (total * power() + 1e-30f);
        d_links.push_back(
            { total, total > 0 ? std::clamp(usual_fade * power_share, least_share, 1.0f) : 1 });
    }
}

list<float> carrier_statistics::prior_shares() const
{
    list<float> shares;
    for (const link_level& own : d_links)
        shares.push_back(own.prior_share);
    return shares;
}

carrier_statistics carrier_statistics::of_link(int link) const
{
    carrier_statistics own(carriers, *part(match, link, carriers.width()),
                           *part(weight, link, carriers.width()),
                           { scatter.energy / n_links, scatter.count / n_links });
    own.noise_var = noise_var;
    own.noise_floor = noise_floor;
    return own;
}

carrier_statistics carrier_statistics::without(const complex_row& response) const
{
    sums_of(0);
    carrier_statistics rest = *this;
    kernels::misfit left = misfit_of(response);
    rest.match = std::move(left.residual);
    rest.energy = left.energy;
    rest.d_taps.clear();
    return rest;
}

carrier_statistics::weight_sums& carrier_statistics::sums_of(int link) const
{
    if (!d_weight_sums)
        d_weight_sums =
            std::allocate_shared<list<weight_sums>>(kernels::pool_allocator<char>(), n_links);
    return (*d_weight_sums)[link];
}

const complex_matrix& carrier_statistics::folded_weights(int link) const
{
    complex_matrix& folded = sums_of(link).folded;
    if (folded.n_rows() == 0)
        folded =
            kernels::path_math().fold(*part(weight, link, carriers.width()), carriers.origin());
    return folded;
}

const weight_transform& carrier_statistics::transform_of(int link) const
{
    std::optional<weight_transform>& transform = sums_of(link).transform;
    if (!transform)
        transform.emplace(carriers, *part(weight, link, carriers.width()));
    return *transform;
}

const complex_row& carrier_statistics::lags_on(const delay_grid& grid, int link) const
{
    row_on_grid& lags = sums_of(link).lags;
    if (!(lags.grid == grid))
        lags = { grid, grid.lags(*part(weight, link, carriers.width())) };
    return lags.row;
}

const complex_row& carrier_statistics::taps_on(const delay_grid& grid, int link) const
{
    d_taps.resize(n_links);
    if (!(d_taps[link].grid == grid))
        d_taps[link] = { grid, grid.correlate(*part(match, link, carriers.width())) };
    return d_taps[link].row;
}

template <class Powers>
real_row carrier_statistics::over_links(const Powers& powers_of) const
{
    if (n_links == 1)
        return powers_of(0);
    real_row total;
    for (int link = 0; link < n_links; ++link) {
        const real_row own = powers_of(link);
        const float factor = weight_of(link) > 0 ? total_weight / weight_of(link) : 0;
        if (link == 0)
            total = real_row(own.width(), 0);
        for (int tap = 0; tap < total.width(); ++tap)
            total[tap] += factor * own[tap];
    }
    return total;
}

real_row carrier_statistics::profile(const delay_grid& grid, const complex_row& matches) const
{
    return over_links(
        [&](int link) { return grid.profile(*part(matches, link, carriers.width())); });
}

real_row carrier_statistics::profile(const delay_grid& grid) const
{
    return over_links([&](int link) { return row_math().powers(taps_on(grid, link)); });
}

} // namespace gr::sparsechan
