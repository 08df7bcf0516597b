// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/demodulator.h"
#include "estimator/tones.h"
#include "kernel_rows.h"

using namespace gr::sparsechan;
using namespace gr::sparsechan::test;

namespace {

//! Compares a row with \p count cells from \p first on, and its padding with zero.
double row_error(const complex_row& found, const series& cells, int first, int count)
{
    const int size = size_of(cells);
    return distance(values_of(found), tabulate(kernels::padded(count), [&](int i) {
                        return i < count ? cells[(first + i + size) % size] : 0;
                    }));
}

frame_view view_of(const std::vector<gr_complex>& values, int n_symbols, bool time_domain)
{
    frame_view view;
    view.symbols = values.data();
    view.n_symbols = n_symbols;
    view.time_domain = time_domain;
    return view;
}

void check_tunings(int fft_len, std::initializer_list<double> offsets)
{
    std::mt19937 generator(fft_len);
    const series cells = random_series(fft_len, generator), samples = samples_of(cells);
    const double middle = (fft_len - 1) / 2.0;
    const series times = tabulate(fft_len, [&](int n) { return (n - middle) / fft_len; });
    const band carriers{ fft_len, 1, fft_len - 3 };
    const list<antenna_input> one_antenna(1);
    fft_plans plans;
    for (const double cfo : offsets) {
        const series tuned = shifted(samples, -cfo, middle);
        const series expected = cells_of(tuned), leakage = cells_of(product(tuned, times));
        for (const bool time_domain : { false, true }) {
            std::vector<gr_complex> values = rounded(time_domain ? samples : cells);
            values.insert(values.begin(), fft_len, 0);
            BOOST_TEST_CONTEXT("fft_len " << fft_len << ", cfo " << cfo << ", time_domain "
                                          << time_domain)
            for_each_simd_target([&] {
                const frame_view view = view_of(values, 2, time_domain);
                const demodulator received(view, one_antenna, carriers, plans);
                BOOST_CHECK_SMALL(row_error(received.cells(1, {}), cells, 1, carriers.count), 2e-5);
                BOOST_CHECK_SMALL(
                    row_error(received.leakage(1, { cfo }), leakage, 1, carriers.count), 2e-5);
                BOOST_CHECK_SMALL(
                    row_error(received.cells(1, { cfo }), expected, 1, carriers.count), 2e-5);
                BOOST_CHECK_SMALL(
                    row_error(received.bins(1, -5, fft_len + 9), cells, -5, fft_len + 9), 2e-5);
            });
        }
    }
}

} // namespace

BOOST_AUTO_TEST_SUITE(demodulation)

BOOST_AUTO_TEST_CASE(cells_match_a_plain_dft)
{
    for (int fft_len : { 8, 15, 17, 64, 67, 96, 600 })
        check_tunings(fft_len, { 0.0, 0.37, -2.5, 3.0, -4.0 });
    check_tunings(32768, { -1234.56 });
}

BOOST_AUTO_TEST_CASE(a_short_filter_leaves_only_the_leakage_from_afar)
{
    constexpr int size = 600;
    constexpr double fraction = 0.02;
    std::mt19937 generator(3);
    const series cells = random_series(size, generator);
    const std::vector<gr_complex> values = rounded(cells);
    const band carriers{ size, 2, size - 5 };
    const list<antenna_input> one_antenna(1);
    const frame_view view = view_of(values, 1, false);
    fft_plans plans;
    const double leaked = square(two_pi / 2 * fraction) * inner(cells, cells).real();
    for (const double cfo : { fraction, -3 - fraction })
        for (const int reach : { 2, 16 })
            for_each_simd_target([&] {
                const demodulator received(view, one_antenna, carriers, plans);
                const complex_row near = received.cells(0, { cfo, 0, false, reach });
                const series left =
                    values_of(kernels::row_math().plus(near, received.cells(0, { cfo }), -1));
                // A cell d carriers away leaks 1 / (pi d)^2 of that, from either side.
                BOOST_CHECK_CLOSE(inner(left, left).real(),
                                  leaked * 2 / (square(two_pi / 2) * (reach + 0.5)), 25);
            });
}

BOOST_AUTO_TEST_CASE(a_plan_that_is_let_go_serves_one_later_user)
{
    constexpr int size = 44;
    const auto* let_go = &fft_plans().forward(size);
    fft_plans first, second;
    BOOST_CHECK_EQUAL(&first.forward(size), let_go);
    BOOST_CHECK_NE(&second.forward(size), let_go);
    BOOST_CHECK_EQUAL(second.forward(size).inbuf_length(), size);
}

BOOST_AUTO_TEST_CASE(a_clock_error_leaves_no_leakage)
{
    constexpr int size = 1024;
    constexpr double sfo = 2e-4;
    const band carriers{ size, 112, 801 };
    std::mt19937 generator(1);
    const series cells = random_series(carriers.count, generator);
    // The carriers move apart about the band's middle, and about the window's.
    const auto sample_at = [&](int n) {
        return total(tabulate(carriers.count, [&](int k) {
            return cells[k] *
                   turned((carriers.origin() + k) * (n + sfo * (n - (size - 1) / 2.0)) / size) /
                   double{ size };
        }));
    };
    const std::vector<gr_complex> samples = rounded(tabulate(size, sample_at));
    const list<antenna_input> one_antenna(1);
    fft_plans plans;
    const frame_view view = view_of(samples, 1, true);
    const demodulator received(view, one_antenna, carriers, plans);
    BOOST_CHECK_GT(row_error(received.cells(0, {}), cells, 0, carriers.count), 0.1);
    BOOST_CHECK_LT(row_error(received.cells(0, { 0, sfo, true }), cells, 0, carriers.count), 1e-4);
}

BOOST_AUTO_TEST_CASE(a_tone_between_bins_is_found_and_removed)
{
    constexpr int length = 60;
    constexpr double frequency = 7.43;
    std::mt19937 generator(2);
    sample_windows windows{ {}, {}, length };
    table noise;
    for (int row = 0; row < 10; ++row) {
        const double time = windows.times.emplace_back(0.5 + 1.25 * row);
        const series& own = noise.emplace_back(random_series(length, generator));
        windows.rows.push_back(as_row(tabulate(length, [&](int n) {
            return own[n] + 100.0 * turned(frequency * (time + (n - (length - 1) / 2.0) / length));
        })));
    }
    const auto found = tone_near(windows, 7);
    BOOST_CHECK_SMALL(found.frequency - frequency, 1e-4);
    BOOST_CHECK_SMALL(row_error(without(windows, found).rows.back(), noise.back(), 0, length), 0.2);
}

BOOST_AUTO_TEST_SUITE_END()
