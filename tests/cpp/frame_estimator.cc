// SPDX-License-Identifier: GPL-3.0-or-later
#include "frames.h"
#include "outcome.h"
#include "simd_targets.h"

using namespace gr::sparsechan;
using namespace gr::sparsechan::test;

namespace {

//! What least squares needs of a frame when every cell is known and the offset is given.
struct known_sums {
    known_sums(const known_frame& frame, double cfo) : match(frame.fft_len), weight(frame.fft_len)
    {
        for (int symbol = 0; symbol < frame.channel.n_symbols; ++symbol) {
            const series cells =
                cells_of(shifted(frame.samples[symbol], -cfo, -frame.starts[symbol]));
            for (int bin = 0; bin < frame.fft_len; ++bin) {
                match[bin] += std::conj(frame.sent[symbol][bin]) * cells[bin];
                weight[bin] += std::norm(frame.sent[symbol][bin]);
            }
        }
    }

    series best_gains(const table& paths) const
    {
        table gram;
        series pull;
        for (const series& path : paths) {
            pull.push_back(inner(path, match));
            gram.emplace_back();
            for (const series& other : paths)
                gram.back().push_back(inner(path, product(other, weight)));
        }
        return solve(gram, pull).values;
    }

    //! The squared error that \p response leaves over all cells, against that of these paths.
    double
    error(const std::vector<gr_complex>& response, const table& paths, const series& gains) const
    {
        series apart(response.begin(), response.end());
        for (std::size_t p = 0; p < paths.size(); ++p)
            for (std::size_t bin = 0; bin < apart.size(); ++bin)
                apart[bin] -= gains[p] * paths[p][bin];
        return inner(apart, product(apart, weight)).real();
    }

    series match, weight;
};

void check_against_truth(const known_frame& frame, const outcome& found)
{
    const radio_link& channel = frame.channel;
    const double n_cells = 0.75 * frame.fft_len * channel.n_symbols;
    // The Cramer-Rao bound of a tone that lasts as long as the frame, at about unit power.
    const double duration = 1 + frame.starts.back() / frame.fft_len;
    const double cfo_bound = std::sqrt(6 * channel.noise_var / n_cells) / (2 * M_PI * duration);
    BOOST_CHECK_SMALL(found.cfo - channel.cfo, 5 * cfo_bound);
    BOOST_CHECK_SMALL(std::log(found.cfo_std / cfo_bound), 0.7);
    BOOST_CHECK_SMALL(std::log(found.noise_var / channel.noise_var), 0.03 + 4 / std::sqrt(n_cells));
    for (std::size_t p = 0; p < channel.delays.size(); ++p) {
        const double deviation = std::sqrt(channel.noise_var / n_cells);
        BOOST_CHECK_SMALL(found.delays[p] - channel.delays[p],
                          4 * deviation / std::abs(frame.gains[p]) + 1e-6 * channel.delays[p]);
        BOOST_CHECK_SMALL(std::abs(complex(found.gains[p]) - frame.gains[p]), 6 * deviation);
    }
}

//! Equalized cells are those sent, but for noise of the stated precision.
void check_equalized(const known_frame& frame, const outcome& found)
{
    const std::size_t first_symbol = frame.sent.size() - found.cells.size() / frame.fft_len;
    double error = 0, count = 0, in_guards = 0;
    for (std::size_t at = 0; at < found.cells.size(); ++at) {
        const complex sent = frame.sent[first_symbol + at / frame.fft_len][at % frame.fft_len];
        error += std::norm(complex(found.cells[at]) - sent) * found.precisions[at];
        count += sent != 0.0;
        in_guards += sent == 0.0 ? std::norm(found.cells[at]) + found.precisions[at] : 0;
    }
    BOOST_CHECK_LE(std::abs(error - count), 0.03 * count + 4 * std::sqrt(count));
    BOOST_CHECK_EQUAL(in_guards, 0);
}

//! In one frame of thirty, noise gives a path that is fitted but too doubtful to be listed.
bool has_unlisted_path(const frame_format& format, const radio_link& channel)
{
    frame_estimator estimator(format);
    const outcome found(estimator, format, known_frame(format, channel).view());
    const double n_cells = 0.75 * format.fft_len() * channel.n_symbols;
    return found.diffuse_power * n_cells > 0.1 * channel.noise_var;
}

void check_link(const frame_format::arguments& layout, radio_link channel)
{
    const frame_format format(layout);
    channel.seed += has_unlisted_path(format, channel) ? 1 : 0;
    const known_frame frame(format, channel);
    std::optional<known_sums> sums;
    double sums_cfo = 0;
    BOOST_TEST_CONTEXT("fft_len " << layout.fft_len << ", " << channel.n_symbols << " symbols")
    for_each_simd_target([&] {
        frame_estimator estimator(format);
        const outcome found(estimator, format, frame.view());
        BOOST_REQUIRE_EQUAL(to_string(found.status), "ok");
        BOOST_REQUIRE_EQUAL(found.delays.size(), channel.delays.size());
        BOOST_CHECK(found.converged);
        check_against_truth(frame, found);
        check_equalized(frame, found);

        if (!sums || std::abs(found.cfo - sums_cfo) > 0.01 * found.cfo_std)
            sums.emplace(frame, sums_cfo = found.cfo);
        table paths;
        for (float delay : found.delays)
            paths.push_back(path_response(delay, layout.fft_len));
        // Noise itself moves the fit by one noise variance for each path.
        BOOST_CHECK_LT(
            sums->error(found.response, paths, sums->best_gains(paths)) / channel.noise_var, 0.5);
        BOOST_CHECK_LT(
            sums->error(found.response, paths, { found.gains.begin(), found.gains.end() }) /
                channel.noise_var,
            0.1);
    });
}

radio_link link_for(int fft_len, int n_symbols)
{
    radio_link channel;
    channel.n_symbols = n_symbols;
    channel.delays = { 0.4, 0.051 * fft_len, 0.104 * fft_len };
    channel.delays.resize(fft_len < 64 ? 1 : 3);
    return channel;
}

void check_refusal(const frame_format& format, const frame_view& frame, frame_status reason)
{
    for_each_simd_target([&] {
        frame_estimator estimator(format);
        const outcome found(estimator, format, frame);
        BOOST_CHECK_EQUAL(to_string(found.status), to_string(reason));
        BOOST_CHECK(!found.valid());
        BOOST_CHECK_EQUAL(found.n_symbols, frame.n_symbols);
        BOOST_CHECK(found.response == std::vector<gr_complex>(format.fft_len()));
        BOOST_CHECK(found.delays.empty() && found.gains.empty());
        BOOST_CHECK(found.cells == std::vector<gr_complex>(found.cells.size()));
        BOOST_CHECK(found.precisions == std::vector<float>(found.cells.size()));
    });
}

} // namespace

BOOST_AUTO_TEST_SUITE(frame_estimation)

BOOST_AUTO_TEST_CASE(any_fft_length)
{
    for (int fft_len : { 8, 15, 64, 67, 96, 600, 2048 })
        check_link(make_layout(fft_len, known_cells::sync_words), link_for(fft_len, 12));
}

BOOST_AUTO_TEST_CASE(longest_fft)
{
    check_link(make_layout(32768, known_cells::sync_words), link_for(32768, 3));
}

BOOST_AUTO_TEST_CASE(any_kind_of_known_cells_in_either_domain)
{
    for (const auto kind : { known_cells::sync_words, known_cells::comb, known_cells::scattered,
                             known_cells::tags }) {
        for (const bool time_domain : { false, true }) {
            radio_link channel = link_for(128, 20);
            channel.time_domain = time_domain;
            channel.cfo = time_domain ? -5.46 : 2.31;
            channel.tagged_edge = kind == known_cells::tags ? 48 : 0;
            frame_format::arguments layout = make_layout(128, kind);
            layout.cp_len = { 20, 16, 16 };
            BOOST_TEST_CONTEXT("kind " << static_cast<int>(kind) << ", time_domain " << time_domain)
            check_link(layout, channel);
        }
    }
}

BOOST_AUTO_TEST_CASE(one_symbol)
{
    for (const auto kind : { known_cells::sync_words, known_cells::comb })
        BOOST_TEST_CONTEXT("kind " << static_cast<int>(kind))
    check_link(make_layout(256, kind), link_for(256, 1));
}

BOOST_AUTO_TEST_CASE(level_changes_nothing_but_the_scale)
{
    const frame_format format(make_layout(64, known_cells::scattered));
    const known_frame frame(format, {});
    for_each_simd_target([&] {
        frame_estimator estimator(format);
        const outcome usual(estimator, format, frame.view());
        for (const float level : { 0x1p-90f, 0x1p90f }) {
            known_frame scaled = frame;
            for (gr_complex& value : scaled.values)
                value *= level;
            outcome found(estimator, format, scaled.view());
            for (auto* values : { &found.response, &found.gains })
                for (gr_complex& value : *values)
                    value /= level;
            found.noise_var /= double{ level } * level;
            BOOST_CHECK(found.valid() && found.fields() == usual.fields());
        }
    });
}

BOOST_AUTO_TEST_CASE(bad_samples_give_their_reason)
{
    const frame_format format(make_layout(64, known_cells::sync_words));
    known_frame frame(format, {});
    for (const float bad : { NAN, -INFINITY }) {
        frame.values.back() = { 0, bad };
        check_refusal(format, frame.view(), frame_status::not_finite);
    }
    std::fill(frame.values.begin(), frame.values.end(), 0);
    check_refusal(format, frame.view(), frame_status::silent);
    std::mt19937 generator(1);
    frame.values = rounded(random_series(frame.values.size(), generator));
    check_refusal(format, frame.view(), frame_status::no_signal);
}

BOOST_AUTO_TEST_CASE(bad_descriptions_give_their_reason)
{
    const frame_format format(make_layout(64, known_cells::tags));
    const known_frame frame(format, {});
    const std::vector<gr_complex> ones(64, 1), not_finite(64, NAN);
    const auto check = [&](frame_status reason, const auto& change) {
        frame_view view = frame.view();
        change(view);
        check_refusal(format, view, reason);
    };
    check(frame_status::nothing_known, [](frame_view&) {});
    check(frame_status::truncated, [](frame_view& view) { view.n_symbols = 0; });
    const frame_status bad_tag = frame_status::bad_tag;
    check(bad_tag, [&](frame_view& view) { view.pilots = { { 12, ones.data() } }; });
    check(bad_tag, [&](frame_view& view) { view.pilots = { { 0, not_finite.data() } }; });
    check(bad_tag, [&](frame_view& view) { view.constellations = { { -1, ones.data(), 1 } }; });
    check(bad_tag, [&](frame_view& view) {
        view.constellations = { { 0, not_finite.data(), 4 } };
    });
    check(bad_tag, [&](frame_view& view) { view.response_hint = not_finite.data(); });
    check(bad_tag, [](frame_view& view) { view.symbols_skipped = -1; });
    check(bad_tag, [](frame_view& view) { view.cfo_hint = NAN; });
    check(bad_tag, [](frame_view& view) { view.cfo_reach = -1; });

    frame_view too_long;
    too_long.n_symbols = format.max_symbols() + 1;
    channel_estimate found;
    frame_estimator(format).compute(too_long, found);
    BOOST_CHECK_EQUAL(to_string(found.status), "too_long");
}

BOOST_AUTO_TEST_CASE(a_sync_word_that_fits_at_several_shifts_is_ambiguous)
{
    frame_format::arguments layout = make_layout(64, known_cells::sync_words);
    std::vector<gr_complex> word(64);
    for (int bin = 0; bin < 64; bin += 4)
        word[bin] = 2;
    layout.sync_words = symbol_sets(4, word);
    // With this prefix, four carriers of offset also turn each symbol by whole turns.
    layout.cp_len = { 16 };
    const frame_format format(layout);
    radio_link channel;
    channel.n_symbols = 4;
    channel.cfo = 2.1;
    channel.delays = { 0 };
    options opt;
    opt.max_cfo = 3;
    const known_frame frame(format, channel);
    for_each_simd_target([&] {
        frame_estimator estimator(format, opt);
        BOOST_CHECK_EQUAL(to_string(outcome(estimator, format, frame.view()).status), "ambiguous");
    });
}

BOOST_AUTO_TEST_SUITE_END()
