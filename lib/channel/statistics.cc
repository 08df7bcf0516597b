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

const complex_matrix& carrier_statistics::folded_weights(int link) const
{
    d_folded.reserve(n_links);
    for (int own = size_of(d_folded); own <= link; ++own)
        d_folded.push_back(
            kernels::path_math().fold(*part(weight, own, carriers.width()), carriers.origin()));
    return d_folded[link];
}

const weight_transform& carrier_statistics::transform_of(int link) const
{
    d_transforms.resize(n_links);
    if (!d_transforms[link])
        d_transforms[link].emplace(carriers, *part(weight, link, carriers.width()));
    return *d_transforms[link];
}

real_row carrier_statistics::profile(const delay_grid& grid, const complex_row& matches) const
{
    if (n_links == 1)
        return grid.profile(matches);
    real_row total(grid.count(), 0);
    for (int link = 0; link < n_links; ++link) {
        if (!(weight_of(link) > 0))
            continue;
        const real_row own = grid.profile(*part(matches, link, carriers.width()));
        const float factor = total_weight / weight_of(link);
        for (int tap = 0; tap < total.width(); ++tap)
            total[tap] += factor * own[tap];
    }
    return total;
}

} // namespace gr::sparsechan
