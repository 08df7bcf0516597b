// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/grid_priors.h"
#include "em/require.h"
#include "estimator/acquisition.h"
#include "estimator/objective.h"
#include "estimator/report.h"
#include "estimator/schedule.h"
#include "estimator/tone_removal.h"
#include "estimator/verdict.h"

#include <gnuradio/sparsechan/frame_estimator.h>

namespace gr::sparsechan {
namespace {

//! Beyond these, the level could not be scaled away, or put back into the estimate.
constexpr float faintest = 1e-35f, loudest = 1e35f;
//! How often tones are fitted again to what a fit of the frame leaves.
constexpr int most_tone_rounds = 4;
//! In carriers: an offset this little past `max_cfo` is reported as on it.
constexpr double negligible_offset = 0.02;

const options& checked(const options& opt, const frame_format& format)
{
    opt.check();
    require(opt.antennas.size() == 1, "antennas", "the estimator takes only one");
    require(format.ports() == 1, "ports", "the estimator takes only one");
    const delay_window window = widest_window(format, opt, opt.prior);
    require(window.span() < format.fft_len() && std::abs(window.earliest) <= format.fft_len(),
            "delay_range", "must span less than fft_len = ", format.fft_len(),
            " samples, and start no further than that from zero");
    if (opt.prior != prior::adaptive)
        check_tap_count(window);
    return opt;
}

float peak_of(const gr_complex* values, std::size_t count)
{
    return row_math().peak(reinterpret_cast<const float*>(values), 2 * count);
}

frame_status check(const frame_view& view, const frame_format& format)
{
    if (view.n_symbols > format.max_symbols())
        return frame_status::too_long;
    if (view.n_symbols < 1)
        return frame_status::truncated;
    const bool hint_is_finite = view.response_hint == nullptr ||
                                std::isfinite(peak_of(view.response_hint, format.fft_len()));
    if (!(std::abs(view.cfo_hint) <= format.fft_len()) || !(view.cfo_reach.value_or(0) >= 0) ||
        !hint_is_finite)
        return frame_status::bad_tag;
    return frame_status::ok;
}

//! A transmitter that wakes late loses the first of its sync words.
bool lacks_first_word(const cell_map& cells, const demodulator& received)
{
    // Of the second word's power. No fading between two words takes as much.
    constexpr float least_share = 0.35f;
    if (std::min(cells.format().n_sync_words(), cells.n_symbols()) < 2)
        return false;
    const auto energy_of = [&](int symbol) {
        const complex_row bins = received.bins(symbol, 0, cells.carriers().fft_len);
        return row_math().inner(bins, bins).real();
    };
    const float first = cells[0].known_energy, second = cells[1].known_energy;
    return energy_of(0) * std::max(first, second) < least_share * energy_of(1) * first;
}

//! EM may have followed the offset past `max_cfo`. No valid frame says so.
void keep_within_bound(const frame& given, channel_estimate& result)
{
    if (!given.opt.max_cfo || given.view.cfo_reach)
        return;
    const offset_range range = search_range(given);
    const double bounded =
        std::clamp(result.cfo, range.middle - range.reach, range.middle + range.reach);
    const double excess = std::abs(std::exchange(result.cfo, bounded) - bounded);
    if (result.valid() && excess > negligible_offset &&
        square(excess / result.cfo_std) > em::squared_deviations(em::one_in::thousand))
        result.status = frame_status::poor_fit;
    result.cfo_std = std::hypot(result.cfo_std, excess);
}

bool may_hold_tone(const noise_weights& weights)
{
    // A tone that leaves its carriers more weight than this leaks less than the noise into others.
    constexpr float least_weight = 0.1f;
    const real_row& row = weights.carriers;
    return weights.n_noisy_carriers > 0 &&
           *std::min_element(row.data(), row.data() + row.width()) < least_weight;
}

//! A frame's samples, less any tones, and what has been made of them.
struct attempt {
    attempt(const frame& original, list<gr_complex> cleaned)
        : samples(std::move(cleaned)),
          received({ samples.data(), original.view.n_symbols, true, 1 },
                   original.carriers(),
                   original.plans),
          given{ original.view, original.opt,   original.cells, original.pilots,
                 received,      original.scale, original.plans }
    {
    }
    attempt(const attempt&) = delete;

    list<gr_complex> samples;
    demodulator received;
    frame given;
};

} // namespace

class frame_estimator::impl
{
public:
    impl(const frame_format& format, const options& opt)
        : d_options(checked(opt, format)), d_cells(format)
    {
    }

    //! The status, if the frame gave no estimate.
    std::optional<frame_status>
    compute(const frame_view& view, channel_estimate& result, equalized_view equalized);
    const frame_format& format() const { return d_cells.format(); }

private:
    std::optional<frame_status>
    estimate(const frame& original, channel_estimate& result, equalized_view equalized);

    const options d_options;
    // These only save work: no result depends on what they hold.
    cell_map d_cells;
    fft_plans d_plans;
    std::optional<pilot_plan> d_pilots;
    std::uint64_t d_pilots_version = 0;
    modulation_finder d_modulations;
};

std::optional<frame_status> frame_estimator::impl::compute(const frame_view& view,
                                                           channel_estimate& result,
                                                           equalized_view equalized)
{
    if (const frame_status status = check(view, format()); status != frame_status::ok)
        return status;
    if (const frame_status status = d_cells.describe(view); status != frame_status::ok)
        return status;
    const float peak =
        peak_of(view.symbols, static_cast<std::size_t>(view.n_symbols) * format().fft_len());
    if (peak > loudest || peak < faintest)
        return peak > loudest ? frame_status::not_finite : frame_status::silent;
    // A power of two changes no digit.
    const float scale = std::ldexp(1.0f, -std::ilogb(peak));
    const demodulator received({ view.symbols, view.n_symbols, view.time_domain, scale },
                               d_cells.carriers(), d_plans);
    if (lacks_first_word(d_cells, received))
        d_cells.leave_out(0);

    if (!d_pilots || d_pilots_version != d_cells.version())
        d_pilots.emplace(d_cells, d_options, d_plans);
    d_pilots_version = d_cells.version();
    if (!d_pilots->is_usable())
        return frame_status::nothing_known;

    d_modulations.forget();
    return estimate({ view, d_options, d_cells, *d_pilots, received, scale, d_plans }, result,
                    equalized);
}

std::optional<frame_status> frame_estimator::impl::estimate(const frame& original,
                                                            channel_estimate& result,
                                                            equalized_view equalized)
{
    std::optional<attempt> attempts[2];
    const frame* given = &original;
    if (list<gr_complex> cleaned = without_strong_tones(original); !cleaned.empty())
        given = &attempts[0].emplace(original, std::move(cleaned)).given;
    explanation best = explain(*given, d_modulations);
    if (!best.fit)
        return best.status;

    for (int round = 1;
         round <= most_tone_rounds && (given != &original || may_hold_tone(best.fit->weights));
         ++round) {
        list<gr_complex> cleaned = without_residual_tone(*given, *best.fit);
        if (cleaned.empty())
            break;
        const frame& next = attempts[round % 2].emplace(original, std::move(cleaned)).given;
        explanation trial = explain(next, d_modulations);
        if (!trial.fit || !(posterior_of(next, *trial.fit).log_density >
                            posterior_of(*given, *best.fit).log_density + em::one_in::million))
            break;
        best = std::move(trial);
        given = &next;
    }

    frame_fit& fit = *best.fit;
    if (fit.channel.freedom == 0)
        return frame_status::poor_fit;
    fit.weights = final_weights(*given, fit);
    if (!report(*given, fit, result))
        return best.status == frame_status::ok ? frame_status::not_finite : best.status;
    result.status = best.status;
    keep_within_bound(*given, result);
    equalize(*given, fit, equalized);
    return std::nullopt;
}

frame_estimator::frame_estimator(const frame_format& format, const options& opt)
    : d_impl(std::make_unique<impl>(format, opt))
{
}

frame_estimator::frame_estimator(frame_estimator&&) noexcept = default;
frame_estimator& frame_estimator::operator=(frame_estimator&&) noexcept = default;
frame_estimator::~frame_estimator() = default;

void frame_estimator::compute(const frame_view& frame,
                              channel_estimate& result,
                              equalized_view equalized)
{
    const std::optional<frame_status> failure = d_impl->compute(frame, result, equalized);
    if (!failure)
        return;
    const frame_format& format = d_impl->format();
    result.reject(*failure, format.fft_len(), frame.n_symbols);
    const auto n_rows =
        static_cast<std::size_t>(std::max(0, frame.n_symbols - format.n_sync_words()));
    if (equalized.cells != nullptr)
        std::fill_n(equalized.cells, n_rows * format.fft_len(), 0);
    if (equalized.precisions != nullptr)
        std::fill_n(equalized.precisions, n_rows * format.fft_len(), 0);
}

} // namespace gr::sparsechan
