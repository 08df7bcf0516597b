// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/loop.h"
#include "ofdm/frame_model.h"

#include <gnuradio/sparsechan/frame_estimator.h>

namespace gr::sparsechan {

using kernels::cell_math;
using kernels::row_math;
using ofdm::two_pi;

class frame_estimator::impl
{
public:
    impl(const frame_format& format, const options& opt, effort asked)
        : d_model(format, opt), d_rule{ opt.max_iterations.value_or(24),
                                        opt.tolerance.value_or(0.05) }
    {
        if (asked == effort::glance) {
            d_rule.max_iterations = 1;
            d_state.is_glance = true;
        }
    }

    void compute(const frame_view& frame, channel_estimate& result, equalized_view equalized);

private:
    frame_status check(const frame_view& frame) const;
    bool report(channel_estimate& result);
    void report_response(channel_estimate& result);
    void equalize(equalized_view out);

    ofdm::frame_model d_model;
    ofdm::frame_state& d_state = d_model.state();
    em::stop_rule d_rule;
    kernels::rows d_rows;
};

void frame_estimator::impl::compute(const frame_view& frame,
                                    channel_estimate& result,
                                    equalized_view equalized)
{
    result.status = check(frame);
    if (result.valid()) {
        d_model.set_frame(frame);
        const em::summary done = em::run(d_model, d_rule);
        result.status = d_model.finish();
        result.iterations = done.iterations;
        result.converged = done.converged;
        if (d_model.has_estimate()) {
            if (report(result))
                return equalize(equalized);
            result.status = frame_status::not_finite;
        }
    }

    const frame_format& format = d_model.format();
    result.reject(result.status, format.fft_len(), frame.n_symbols);
    const auto n_rows =
        static_cast<std::size_t>(std::max(0, frame.n_symbols - format.n_sync_words()));
    if (equalized.cells != nullptr)
        std::fill_n(equalized.cells, n_rows * format.fft_len(), 0);
    if (equalized.precisions != nullptr)
        std::fill_n(equalized.precisions, n_rows * format.fft_len(), 0);
}

frame_status frame_estimator::impl::check(const frame_view& frame) const
{
    const frame_format& format = d_model.format();
    if (frame.n_symbols > format.max_symbols())
        return frame_status::too_long;
    if (frame.n_symbols < 1)
        return frame_status::truncated;
    const bool hint_is_finite =
        frame.response_hint == nullptr ||
        std::isfinite(row_math().peak(reinterpret_cast<const float*>(frame.response_hint),
                                      2 * std::size_t(format.fft_len())));
    if (!(std::abs(frame.cfo_hint) <= format.fft_len()) || !(frame.cfo_reach.value_or(0) >= 0) ||
        !hint_is_finite)
        return frame_status::bad_tag;
    return frame_status::ok;
}

//! False when a value is out of a float's range.
bool frame_estimator::impl::report(channel_estimate& result)
{
    const ofdm::phase_track& track = d_state.track;
    const ofdm::band& carriers = d_state.map.carriers();
    const double scale = d_state.cells.scale(), middle = carriers.middle();
    const ofdm::phase_track::turn start = track.at_time_zero();

    result.n_symbols = d_state.map.n_symbols();
    result.delays.clear();
    result.gains.clear();
    for (const ofdm::path& own : d_model.paths()) {
        const double delay = own.delay - start.slope * carriers.fft_len;
        const double turns = start.phase + middle * delay / carriers.fft_len;
        const auto angle = static_cast<float>(two_pi * (turns - std::round(turns)));
        result.delays.push_back(static_cast<float>(delay));
        result.gains.push_back(own.gain * std::polar(static_cast<float>(1 / scale), angle));
    }
    report_response(result);

    // The track follows the band's middle, which a clock error moves unless it is DC.
    result.cfo = track.cfo() - middle * track.applied_sfo();
    // The strength of an interferer is only estimated; in simulation that doubles the variance.
    const double doubt = d_state.trust.trusts_all_carriers() ? 1 : 2;
    result.cfo_std =
        std::sqrt(doubt * track.cfo_variance() +
                  (track.applied_sfo() != 0 ? middle * middle * track.sfo_variance() : 0));
    result.sfo_ppm = 1e6 * track.sfo();
    result.noise_var = d_state.fitted.noise_var / (scale * scale);
    const auto finite = [](const std::vector<gr_complex>& values) {
        return std::isfinite(
            row_math().peak(reinterpret_cast<const float*>(values.data()), 2 * values.size()));
    };
    return std::isfinite(result.cfo + result.cfo_std + result.sfo_ppm + result.snr_db +
                         result.diffuse_power) &&
           finite(result.response) && finite(result.gains) &&
           std::isfinite(row_math().peak(result.delays.data(), result.delays.size()));
}

void frame_estimator::impl::report_response(channel_estimate& result)
{
    const ofdm::band& carriers = d_state.map.carriers();
    const int fft_len = carriers.fft_len, width = carriers.width(),
              all_width = kernels::padded(fft_len);
    const ofdm::phase_track::turn start = d_state.track.at_time_zero();
    const float unscale = 1 / d_state.cells.scale();
    d_rows.assign(3, 2 * all_width, 0);
    float *listed = d_rows[0], *fitted = d_rows[1], *diffuse = d_rows[2];

    // Outside the band only the listed paths say anything.
    const int origin = carriers.origin() - carriers.first;
    for (const ofdm::path& own : d_model.paths()) {
        const double slope = start.slope - own.delay / fft_len;
        row_math().add_tone(own.gain, { start.phase + slope * origin, slope }, all_width, listed);
    }
    std::copy_n(d_state.response(), 2 * width, fitted);
    row_math().turn(d_state.track.as_ramp(start), width, fitted);
    for (int part = 0; part < 2; ++part) {
        float* inside = listed + part * all_width + carriers.first;
        std::copy_n(inside, carriers.count, diffuse + part * width);
        std::copy_n(fitted + part * width, carriers.count, inside);
    }
    result.response.resize(fft_len);
    row_math().join(listed, fft_len, all_width, result.response.data());
    row_math().scale(result.response.data(), unscale, fft_len, result.response.data());

    const float* is_used = d_state.map.is_used();
    row_math().add_scaled(diffuse, fitted, -1, 2 * width, diffuse);
    const double energy = row_math().energy(fitted, is_used, width);
    result.diffuse_power = std::min(1.0, row_math().energy(diffuse, is_used, width) / energy);
    result.snr_db =
        10 * std::log10(energy / (row_math().total(is_used, width) * d_state.fitted.noise_var));
}

void frame_estimator::impl::equalize(equalized_view out)
{
    if (out.cells == nullptr && out.precisions == nullptr)
        return;
    const ofdm::cell_map& map = d_state.map;
    const ofdm::band& carriers = map.carriers();
    const int width = carriers.width(), first_symbol = map.format().n_sync_words();
    d_rows.resize(2, 2 * width);
    float *taps = d_rows[0], *precisions = d_rows[1];
    const auto clear_guards = [&](auto* row) {
        std::fill(row, row + carriers.first, 0);
        std::fill(row + carriers.first + carriers.count, row + carriers.fft_len, 0);
        return row + carriers.first;
    };
    for (int symbol = first_symbol; symbol < map.n_symbols(); ++symbol) {
        if (symbol == first_symbol || d_model.is_moving())
            cell_math().invert(
                d_model.response_at(symbol), map.is_used(), d_state.trust.carrier_trust(),
                static_cast<float>(d_state.fitted.noise_var), width, taps, precisions);
        const auto at = static_cast<std::size_t>(symbol - first_symbol) * carriers.fft_len;
        if (out.cells != nullptr)
            cell_math().equalize(d_state.cells.cells(symbol), d_state.track.ramp(symbol), taps,
                                 carriers.count, width, clear_guards(out.cells + at));
        if (out.precisions != nullptr) {
            const float trust = d_state.trust.symbol_trust(symbol);
            std::transform(precisions, precisions + carriers.count,
                           clear_guards(out.precisions + at),
                           [trust](float precision) { return precision * trust; });
        }
    }
}

frame_estimator::frame_estimator(const frame_format& format, const options& opt, effort asked)
    : d_impl(std::make_unique<impl>(format, opt, asked))
{
}

frame_estimator::frame_estimator(frame_estimator&&) noexcept = default;
frame_estimator& frame_estimator::operator=(frame_estimator&&) noexcept = default;
frame_estimator::~frame_estimator() = default;

void frame_estimator::compute(const frame_view& frame,
                              channel_estimate& result,
                              equalized_view equalized)
{
    d_impl->compute(frame, result, equalized);
}

} // namespace gr::sparsechan
