// SPDX-License-Identifier: GPL-3.0-or-later
#include "track/mover_likelihood.h"

namespace gr::sparsechan::tracking {

/*
 * Each mover has two complex columns: its response, and that times the carrier's place. So has the
 * expected response, for the port's offsets, which are then eliminated.
 */
mover_likelihood likelihood_of(const std::vector<mover>& movers,
                               const measurement& left,
                               const responses& expected,
                               const track_grid& grid)
{
    using namespace mover_state;
    using complex = std::complex<double>;
    using Eigen::MatrixXd;
    using Eigen::VectorXd;
    // It keeps the elimination clear of the rounding of floats.
    constexpr double offset_prior = 1e-5;
    const int count = size_of(movers), size = n_seen * count;
    responses columns;
    list<complex> factors;
    for (const mover& own : movers) {
        columns.push_back(grid.steering(own.delay));
        columns.push_back(row_math().times(columns.back(), grid.places));
    }
    columns.resize(columns.size() + 2);
    const auto column_of = [](int index) { return index / n_seen * 2 + (index % n_seen == delay); };

    mover_likelihood all{ MatrixXd::Zero(size, size), VectorXd::Zero(size) };
    const int n_columns = size_of(columns);
    list<complex> products(square(columns.size())), matches(columns.size());
    for (int port = 0; port < grid.n_ports; ++port) {
        MatrixXd information = MatrixXd::Zero(size + n_seen, size + n_seen);
        VectorXd gradient = VectorXd::Zero(size + n_seen);
        for (int link = port; link < grid.n_links(); link += grid.n_ports) {
            columns[n_columns - 2] = expected[link];
            columns[n_columns - 1] = row_math().times(expected[link], grid.places);
            for (int i = 0; i < n_columns; ++i) {
                const complex_row weighted = row_math().weighted(columns[i], left[link].weight);
                for (int j = i; j < n_columns; ++j)
                    products[i * n_columns + j] = row_math().inner(weighted, columns[j]);
                matches[i] = row_math().inner(columns[i], left[link].match);
            }
            factors.clear();
            for (const mover& own : movers) {
                const complex unit = own.signature[link];
                factors.insert(factors.end(), { unit, complex(0, 1) * unit,
                                                complex(0, -two_pi / grid.carriers.resolution()) *
                                                    own.amplitude * unit });
            }
            factors.insert(factors.end(), { 1, complex(0, 1), complex(0, 1) });
            for (int i = 0; i < size + n_seen; ++i) {
                const complex twice = 2.0 * std::conj(factors[i]);
                for (int j = i; j < size + n_seen; ++j)
                    information(j, i) = information(i, j) +=
                        (twice * products[column_of(i) * n_columns + column_of(j)] * factors[j])
                            .real();
                gradient[i] += (twice * matches[column_of(i)]).real();
            }
        }
        for (int last = size + n_seen - 1; last >= size; --last) {
            if (!(information(last, last) > 0))
                continue;
            const VectorXd shares =
                information.col(last) / (information(last, last) * (1 + offset_prior));
            gradient -= shares * gradient[last];
            information -= shares * information.row(last).eval();
        }
        all.information += information.topLeftCorner(size, size);
        all.gradient += gradient.head(size);
    }
    return all;
}

} // namespace gr::sparsechan::tracking
