// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernel_rows.h"
#include "ofdm/line_filter.h"
#include "ofdm/spectra.h"

using namespace gr::sparsechan;
using namespace gr::sparsechan::test;

namespace {

//! Compares a complex row with \p count cells from \p first on, and its padding with zero.
double row_error(const float* found, const series& cells, int first, int count, double scale)
{
    const int width = kernels::padded(count), size = static_cast<int>(cells.size());
    return distance(
        tabulate(width,
                 [&](int i) { return complex(kernels::complex_at(found, width, i)) / scale; }),
        tabulate(width, [&](int i) { return i < count ? cells[(first + i + size) % size] : 0; }));
}

void check_spectra(int fft_len, std::initializer_list<double> tunings)
{
    std::mt19937 generator(fft_len);
    const series cells = random_series(fft_len, generator), samples = samples_of(cells);
    const double middle = (fft_len - 1) / 2.0;
    const series times = tabulate(fft_len, [&](int n) { return (n - middle) / fft_len; });
    const ofdm::band band{ fft_len, 1, fft_len - 3 };
    ofdm::spectra spectra(fft_len);
    for (const double cfo : tunings) {
        const series tuned = shifted(samples, -cfo, middle);
        const series expected = cells_of(tuned), leakage = cells_of(product(tuned, times));
        for (const bool time_domain : { false, true }) {
            std::vector<gr_complex> values = rounded(time_domain ? samples : cells);
            values.insert(values.begin(), fft_len, 0);
            frame_view frame;
            frame.symbols = values.data();
            frame.n_symbols = 2;
            frame.time_domain = time_domain;
            BOOST_TEST_CONTEXT("fft_len " << fft_len << ", cfo " << cfo << ", time_domain "
                                          << time_domain)
            for_each_simd_target([&] {
                BOOST_REQUIRE(spectra.load(frame, band, true) == frame_status::ok);
                const double scale = spectra.scale();
                BOOST_CHECK_SMALL(row_error(spectra.cells(1), cells, band.first, band.count, scale),
                                  2e-5);
                spectra.tune(cfo);
                BOOST_CHECK_SMALL(
                    row_error(spectra.leakage(1), leakage, band.first, band.count, scale), 2e-5);
                BOOST_CHECK_SMALL(
                    row_error(spectra.cells(1), expected, band.first, band.count, scale), 2e-5);

                row wrapped(kernels::padded(fft_len + 9));
                spectra.read_untuned(1, -5, wrapped.width(), wrapped);
                BOOST_CHECK_SMALL(row_error(wrapped, cells, -5, wrapped.width(), scale), 2e-6);
            });
        }
    }
}

//! The joint Gaussian of a line's levels and rates, at times counted from the first.
struct dense_line {
    ofdm::line_covariance prior;
    ofdm::line_noise noise;

    double level_with_level(double s, double t) const
    {
        const double early = std::min(s, t), late = std::max(s, t);
        return prior.level + prior.cross * (s + t) + prior.rate * s * t + noise.level * early +
               noise.rate * early * early * (late / 2 - early / 6);
    }
    //! The rate at \p s, and the level at \p t.
    double rate_with_level(double s, double t) const
    {
        const double early = std::min(s, t);
        return prior.cross + prior.rate * t + noise.rate * early * (t - early / 2);
    }
};

template <class Change>
void check_refused(const std::string& name, const std::string& reason, const Change& change)
{
    frame_format::arguments given;
    change(given);
    try {
        const frame_format format(given);
        BOOST_ERROR(name << " was taken, though it should say: " << reason);
    } catch (const std::invalid_argument& error) {
        const std::string message = error.what();
        BOOST_CHECK_MESSAGE(message.find(name) == 0 && message.find(reason) != message.npos,
                            message);
    }
}

} // namespace

BOOST_AUTO_TEST_SUITE(ofdm_parts)

BOOST_AUTO_TEST_CASE(spectra_match_a_plain_dft)
{
    for (int fft_len : { 8, 15, 17, 64, 67, 96, 600 })
        check_spectra(fft_len, { 0.0, 0.37, -2.5, 3.0, -4.0 });
    check_spectra(32768, { -1234.56 });
}

BOOST_AUTO_TEST_CASE(line_smoother_matches_a_dense_solve)
{
    const dense_line models[] = { { { 2, 0, 0 }, {} },
                                  { { 2, 0.1, 0.3 }, {} },
                                  { { 0.5, 0, 0.1 }, { 0.2, 0 } },
                                  { { 1, -0.2, 0.3 }, { 0.1, 0.05 } } };
    const ofdm::line<complex> start{ { 1, -2 }, { 0.1, 0.3 } };
    std::mt19937 generator(1);
    ofdm::line_smoother smoother;
    for (const dense_line& model : models) {
        for (const int count : { 40, 1, 2, 7 }) {
            const series values = random_series(count, generator);
            std::vector<double> times, weights;
            for (const complex& weight : random_weights(count, generator)) {
                times.push_back((times.empty() ? 5 : times.back()) +
                                0.25 * static_cast<double>(1 + generator() % 5));
                weights.push_back(300 * weight.real());
            }
            smoother.design(times.data(), weights, model.prior, model.noise);
            std::vector<ofdm::line<complex>> smoothed(count);
            smoother.smooth(values.data(), start, smoothed.data());

            // Measurements are scaled to unit noise, so that a weight of zero needs no exception.
            const auto elapsed = [&](int i) { return times[i] - times[0]; };
            const auto scaled = [&](const auto& value_at) {
                return tabulate(count, [&](int i) { return std::sqrt(weights[i]) * value_at(i); });
            };
            const auto with_level = [&](int at) {
                return scaled(
                    [&](int i) { return model.level_with_level(elapsed(at), elapsed(i)); });
            };
            const auto with_rate = [&](int at) {
                return scaled(
                    [&](int i) { return model.rate_with_level(elapsed(at), elapsed(i)); });
            };
            table covariance;
            for (int i = 0; i < count; ++i) {
                covariance.push_back(product(with_level(i), series(count, std::sqrt(weights[i]))));
                covariance[i][i] += 1;
            }
            const series errors =
                scaled([&](int i) { return values[i] - start.level - start.rate * elapsed(i); });
            const solution solved = solve(covariance, errors);
            for (int i = 0; i < count; ++i) {
                const complex level =
                    start.level + start.rate * elapsed(i) + inner(with_level(i), solved.values);
                BOOST_CHECK_SMALL(std::abs(smoothed[i].level - level), 1e-8);
                BOOST_CHECK_SMALL(
                    std::abs(smoothed[i].rate - start.rate - inner(with_rate(i), solved.values)),
                    1e-8);
            }
            const double cost =
                inner(errors, solved.values).real() + std::log(solved.determinant.real());
            BOOST_CHECK_CLOSE_FRACTION(smoother.cost(values.data(), start), cost, 1e-9);
            const series last = with_rate(count - 1);
            const double rate_variance = model.prior.rate + model.noise.rate * elapsed(count - 1) -
                                         inner(last, solve(covariance, last).values).real();
            BOOST_CHECK_SMALL(smoother.rate_variance() - rate_variance, 1e-9);
        }
    }
}

BOOST_AUTO_TEST_CASE(default_format_has_the_carriers_and_pilots_of_802_11a)
{
    const frame_format format;
    BOOST_CHECK_EQUAL(format.fft_len(), 64);
    BOOST_CHECK(format.cp_len() == std::vector{ 16 });
    BOOST_CHECK(format.constellation().empty());
    BOOST_CHECK_EQUAL(format.occupied_carriers_at(0).size(), 48);
    BOOST_CHECK((format.pilot_carriers_at(0) == std::vector{ -21, -7, 7, 21 }));
    int index = 0;
    for (const float sign : { 1, 1, 1, 1, -1, -1, -1, 1, -1, -1, -1, -1, 1, 1, -1, 1 })
        BOOST_CHECK((format.pilot_symbols_at(127 + index++) ==
                     std::vector<gr_complex>{ sign, sign, sign, -sign }));

    BOOST_REQUIRE_EQUAL(format.n_sync_words(), 2);
    for (int carrier = -32; carrier < 32; ++carrier) {
        const bool is_used = carrier != 0 && std::abs(carrier) <= 26;
        const auto power = [&](int word) {
            return std::norm(format.sync_words()[word][format.bin(carrier)]);
        };
        BOOST_CHECK_SMALL(power(0) - (is_used && carrier % 2 != 0 ? 2.0 : 0.0), 1e-6);
        BOOST_CHECK_EQUAL(power(1), is_used ? 1 : 0);
    }
}

BOOST_AUTO_TEST_CASE(format_signs_carriers_and_cycles_each_list_on_its_own)
{
    const frame_format format({ 9,
                                { 3, 0, 9 },
                                carrier_sets{ { 8, 4, 5 }, { -4 } },
                                carrier_sets{},
                                {},
                                symbol_sets{},
                                {} });
    BOOST_CHECK((format.occupied_carriers_at(4) == std::vector{ -1, 4, -4 }));
    BOOST_CHECK(format.occupied_carriers_at(5) == std::vector{ -4 });
    BOOST_CHECK(format.pilot_carriers_at(3).empty() && format.pilot_symbols_at(3).empty());
    BOOST_CHECK_EQUAL(format.n_sync_words(), 0);
    BOOST_CHECK_EQUAL(format.bin(-4), 0);
    BOOST_CHECK_EQUAL(format.cp_len_at(5), 9);
    BOOST_CHECK_EQUAL(format.symbol_start(5), 5 * 9 + 3 + 0 + 9 + 3 + 0);
    BOOST_CHECK_EQUAL(format.max_symbols(), 65536);

    frame_format::arguments longest;
    longest.fft_len = 32768;
    BOOST_CHECK_EQUAL(frame_format(longest).max_symbols(), 512);
}

BOOST_AUTO_TEST_CASE(format_names_the_wrong_argument_and_the_reason)
{
    using values = std::vector<gr_complex>;
    check_refused("fft_len", "not 7", [](auto& given) { given.fft_len = 7; });
    check_refused("fft_len", "not 32769", [](auto& given) { given.fft_len = 32769; });
    check_refused("cp_len", "at least one", [](auto& given) { given.cp_len.clear(); });
    check_refused("cp_len", "not -1", [](auto& given) { given.cp_len = { 16, -1 }; });
    check_refused("cp_len", "not 65", [](auto& given) { given.cp_len = { 65 }; });
    check_refused("occupied_carriers", "give your own", [](auto& given) { given.fft_len = 32; });
    check_refused("occupied_carriers", "64 is outside", [](auto& given) {
        given.occupied_carriers = carrier_sets{ { 1, 64 } };
    });
    check_refused("occupied_carriers", "63 is twice", [](auto& given) {
        given.occupied_carriers = carrier_sets{ { -1, 63 } };
    });
    check_refused("pilot_carriers", "-33 is outside", [](auto& given) {
        given.pilot_carriers = carrier_sets{ { 1, -33 } };
    });
    check_refused("pilot_symbols", "has 3 values", [](auto& given) {
        given.pilot_symbols = symbol_sets{ values(4, 1), values(3, 1) };
    });
    check_refused("pilot_symbols", "which has 2", [](auto& given) {
        given.pilot_carriers = carrier_sets{ { 1, 2, 3, 4 }, { 1, 2 } };
    });
    check_refused("pilot_symbols", "not finite",
                  [](auto& given) { given.pilot_symbols = symbol_sets{ values(4, NAN) }; });
    check_refused("sync_words", "has 63 values",
                  [](auto& given) { given.sync_words = symbol_sets{ values(63, 1) }; });
    check_refused("sync_words", "not finite",
                  [](auto& given) { given.sync_words = symbol_sets{ values(64, INFINITY) }; });
    check_refused("constellation", "more than 4096",
                  [](auto& given) { given.constellation = values(4097, 1); });
    check_refused("constellation", "not finite",
                  [](auto& given) { given.constellation = values(2, NAN); });
    check_refused("constellation", "but zero",
                  [](auto& given) { given.constellation = values(2, 0); });
}

BOOST_AUTO_TEST_SUITE_END()
