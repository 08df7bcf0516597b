// SPDX-License-Identifier: GPL-3.0-or-later
// Whole frames from several ports at several antennas, and through the radios' own response.
#include "frames.h"
#include "kernel_rows.h"

using namespace gr::sparsechan;
using namespace gr::sparsechan::test;

namespace {

constexpr int fft_len = 64, n_symbols = 24, edge = 24, n_cells = n_symbols * (2 * edge + 1);
constexpr double noise_var = 1e-3;

//! Two ports send the same two words, with opposite signs in the second, and then QPSK.
frame_format two_ports()
{
    frame_format::arguments layout = make_layout(fft_len, known_cells::sync_words);
    layout.ports = 2;
    float sign = 1;
    for (auto& word : *layout.sync_words) {
        for (int bin = 0; bin < fft_len; ++bin)
            word.push_back(sign * word[bin]);
        sign = -sign;
    }
    return frame_format(layout);
}

//! Three antennas hear two paths from each port.
struct array_frame {
    static constexpr int n_antennas = 3, n_ports = 2, n_links = n_antennas * n_ports;

    array_frame()
    {
        for (int at = 0; at < 2 * n_links; ++at)
            gains.push_back((at % 2 == 0 ? 0.9 : 0.4) * turned(0.137 * at * at));
    }

    series response(int link) const
    {
        const series first = path_response(delays[0], fft_len),
                     second = path_response(delays[1], fft_len);
        const auto at = static_cast<std::size_t>(link);
        return tabulate(fft_len, [&](int bin) {
            return radios[at * fft_len + bin] *
                   (gains[2 * at] * first[bin] + gains[2 * at + 1] * second[bin]);
        });
    }

    channel_estimate estimate(options opt = {})
    {
        const series points = qam(2, 2);
        table heard;
        for (int at = 0; at < n_antennas * n_symbols; ++at)
            heard.push_back(product(random_series(fft_len, generator),
                                    series(fft_len, std::sqrt(noise_var / fft_len))));
        for (int symbol = 0; symbol < n_symbols; ++symbol) {
            for (int port = 0; port < n_ports; ++port) {
                const series sent = tabulate(fft_len, [&](int bin) {
                    if (symbol < format.n_sync_words())
                        return complex(format.sync_words()[symbol][port * fft_len + bin]);
                    return std::abs(bin - fft_len / 2) <= edge ? points[generator() % 4] : 0;
                });
                for (int a = 0; a < n_antennas; ++a) {
                    const series samples =
                        shifted(samples_of(product(sent, response(a * n_ports + port))), cfos[port],
                                -static_cast<double>(format.symbol_start(symbol)));
                    for (int n = 0; n < fft_len; ++n)
                        heard[a * n_symbols + symbol][n] += samples[n];
                }
            }
        }
        std::vector<gr_complex> values;
        for (const series& samples : heard)
            values.insert(values.end(), samples.begin(), samples.end());
        frame_view view;
        view.symbols = values.data();
        view.n_symbols = n_symbols;
        view.time_domain = true;
        opt.antennas = antenna_array(n_antennas);
        channel_estimate found;
        frame_estimator(format, opt).compute(view, found);
        BOOST_REQUIRE_EQUAL(to_string(found.status), "ok");
        return found;
    }

    //! The mean square error of the response, in what one parameter on each link costs.
    double error_of(const channel_estimate& found) const
    {
        double error = 0;
        for (int link = 0; link < n_links; ++link) {
            const series truth = response(link);
            for (int bin = fft_len / 2 - edge; bin <= fft_len / 2 + edge; ++bin)
                error += std::norm(complex(found.response[link * fft_len + bin]) - truth[bin]);
        }
        return error * n_symbols / noise_var / n_links;
    }

    //! The Cramer-Rao bound of a tone that lasts as long as the frame, from one port.
    double cfo_bound() const
    {
        const double duration = static_cast<double>(format.symbol_start(n_symbols)) / fft_len;
        return std::sqrt(1.5 * noise_var / (n_antennas * n_cells)) / (M_PI * duration);
    }

    const frame_format format = two_ports();
    std::mt19937 generator{ 1 };
    std::vector<double> delays = { 0.4, 4.3 }, cfos = { 0.21, 0.21 };
    //! For each link: those of the paths, and the radios' response.
    series gains, radios = series(std::size_t{ n_links } * fft_len, 1);
};

} // namespace

BOOST_FIXTURE_TEST_SUITE(links, array_frame)

BOOST_AUTO_TEST_CASE(ports_on_one_oscillator_get_one_offset)
{
    constexpr int n_draws = 8;
    double error = 0;
    for (int draw = 0; draw < n_draws; ++draw) {
        const channel_estimate found = estimate();
        BOOST_CHECK(found.port_cfo == std::vector<double>(n_ports, found.cfo));
        BOOST_CHECK_SMALL(found.cfo - cfos[0], 4 * cfo_bound() / std::sqrt(n_ports));
        error += error_of(found) / n_draws;
    }
    // Two gains on each link. All links share two delays, and the offset, which counts thrice.
    BOOST_CHECK_LT(error, 1.3 * (2 + 0.5 * (2 + 3) / n_links));
}

BOOST_AUTO_TEST_CASE(ports_on_two_oscillators_get_an_offset_each)
{
    for (const double apart : { 3e-4, -2e-3 }) {
        cfos[1] = cfos[0] + apart;
        BOOST_TEST_CONTEXT(apart << " carriers apart")
        for_each_simd_target([&] {
            const channel_estimate found = estimate();
            for (int port = 0; port < n_ports; ++port)
                BOOST_CHECK_SMALL(found.port_cfo[port] - cfos[port], 4 * cfo_bound());
            BOOST_CHECK_EQUAL(found.delays.size(), delays.size());
            BOOST_CHECK_LT(error_of(found), 8);
        });
    }
}

BOOST_AUTO_TEST_CASE(a_calibration_leaves_the_paths_of_the_air_on_each_link)
{
    // Each link has a level, a droop and a ripple of its own.
    radios = tabulate(size_of(radios), [](int at) {
        const int link = at / fft_len;
        const double frequency = (at % fft_len - fft_len / 2.0) / fft_len;
        return (0.7 + 0.15 * link) * (1 - 2 * square(frequency)) *
               turned(0.3 * link + 0.05 * std::sin((11 + link) * frequency));
    });
    delays = { 0.4, 1.0 };
    BOOST_CHECK_GT(error_of(estimate()), 8);

    options opt;
    opt.calibration = rounded(radios);
    for_each_simd_target([&] {
        const channel_estimate found = estimate(opt);
        BOOST_CHECK_LT(error_of(found), 8);
        BOOST_REQUIRE_EQUAL(found.delays.size(), delays.size());
        for (std::size_t p = 0; p < delays.size(); ++p)
            BOOST_CHECK_SMALL(found.delays[p] - delays[p], 4.0 * found.delay_std[p]);
        BOOST_CHECK_SMALL(distance({ found.gains.begin(), found.gains.end() }, gains), 0.02);
    });
}

BOOST_AUTO_TEST_SUITE_END()
