// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/shift_score.h"

namespace gr::sparsechan {

cell_pairs::cell_pairs(list<std::pair<std::int64_t, kernels::cell_pair>> by_step)
{
    std::sort(by_step.begin(), by_step.end(),
              [](const auto& a, const auto& b) { return a.first < b.first; });
    for (std::size_t i = 0; i < by_step.size(); ++i) {
        d_pairs.push_back(by_step[i].second);
        if (i + 1 == by_step.size() || by_step[i + 1].first != by_step[i].first)
            d_class_ends.push_back(size_of(d_pairs));
    }
}

real_row cell_pairs::score(const complex_matrix& cells, int n_shifts) const
{
    real_row scores(n_shifts, 0);
    int start = 0;
    for (const int end : d_class_ends) {
        kernels::search_math().correlate(cells, &d_pairs[start], end - start, scores);
        start = end;
    }
    return scores;
}

} // namespace gr::sparsechan
