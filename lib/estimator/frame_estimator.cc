// SPDX-License-Identifier: GPL-3.0-or-later
#include "channel/grid_priors.h"
#include "em/require.h"
#include "estimator/acquisition.h"
#include "estimator/antennas.h"
#include "estimator/empty_carriers.h"
#include "estimator/equalizer.h"
#include "estimator/objective.h"
#include "estimator/report.h"
#include "estimator/schedule.h"
#include "estimator/tone_removal.h"

#include <gnuradio/sparsechan/frame_estimator.h>

namespace gr::sparsechan {
namespace {

//! How often the antennas are weighed anew: by the head, and then by the whole frame.
constexpr int most_weighings = 3;
//! How often tones are fitted again to what a fit of the frame leaves.
constexpr int most_tone_rounds = 4;
//! In carriers: an offset this little past `max_cfo` is reported as on it.
constexpr double negligible_offset = 0.02;

const options& checked(const options& opt, const frame_format& format)
{
    opt.check();
    const int n_links = opt.antennas.size() * format.ports();
    require(opt.calibration.empty() || size_of(opt.calibration) == n_links * format.fft_len(),
            "calibration", "has ", opt.calibration.size(),
            " values, so it was made for another "
            "format: this one needs antennas x ports x fft_len = ",
            opt.antennas.size(), " x ", format.ports(), " x ", format.fft_len());
    if (!opt.calibration.empty())
        check_coverage(opt.calibration, format);
    const delay_window window = widest_window(format, opt, opt.prior);
    require(window.span() < format.fft_len() && std::abs(window.earliest) <= format.fft_len(),
            "delay_range", "must span less than fft_len = ", format.fft_len(),
            " samples, and start no further than that from zero");
    if (opt.prior != prior::adaptive)
        check_tap_count(window);
    return opt;
}

frame_status check(const frame_view& view, const frame_format& format, int n_antennas)
{
    if (view.n_symbols > format.max_symbols())
        return frame_status::too_long;
    if (view.n_symbols < 1)
        return frame_status::truncated;
    const bool hint_is_finite =
        view.response_hint == nullptr ||
        std::isfinite(kernels::peak_of(view.response_hint, std::size_t{ 1 } * n_antennas *
                                                               format.ports() * format.fft_len()));
    if (!(std::abs(view.cfo_hint) <= format.fft_len()) || !(view.cfo_reach.value_or(0) >= 0) ||
        !(view.cfo_hint_std.value_or(0) >= 0) || !(view.sfo_std.value_or(0) >= 0) ||
        !hint_is_finite)
        return frame_status::bad_tag;
    return frame_status::ok;
}

//! A transmitter that wakes late loses the first of its sync words.
bool lacks_first_word(const cell_map& cells, const demodulator& received)
{
    // Of the second word's power. No fading between two words takes as much.
    constexpr float least_share = 0.35f;
    // Ports may cancel in one word and not in the next, and need both.
    if (std::min(cells.format().n_sync_words(), cells.n_symbols()) < 2 || cells.n_ports() > 1)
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
    result.port_cfo.front() = result.cfo;
    result.cfo_std = std::hypot(result.cfo_std, excess);
}

bool may_hold_tone(const noise_weights& weights, const band& carriers)
{
    // A tone that leaves its carriers more weight than this leaks less than the noise into others;
    // and on a wide band it matters only with this share of all the noise.
    constexpr float most_weight = 0.1f, least_share = 0.1f;
    const float least_weight =
        std::min(most_weight, 1 / (least_share * static_cast<float>(carriers.count)));
    return weights.least_of_carriers() < least_weight;
}

frame_view view_of(const list<gr_complex>& samples, int n_symbols)
{
    frame_view view;
    view.symbols = samples.data();
    view.n_symbols = n_symbols;
    view.time_domain = true;
    return view;
}

//! A frame with its samples less some tones.
struct cleaned_frame {
    cleaned_frame(const frame& original, list<gr_complex> cleaned)
        : samples(std::move(cleaned)), view(view_of(samples, original.view.n_symbols)),
          antennas(original.antennas.size()),
          received(view, antennas, original.carriers(), original.plans), given{
              original.view, original.opt,      original.cells,  original.pilots,
              received,      original.antennas, original.radios, original.plans
          }
    {
        for (int index = 0; index < size_of(antennas); ++index)
            antennas[index].index = index;
    }
    cleaned_frame(const cleaned_frame&) = delete;

    list<gr_complex> samples;
    frame_view view;
    list<antenna_input> antennas;
    demodulator received;
    frame given;
};

//! What has become of a frame with its antennas weighed in one way.
struct outcome {
    //! The status, if the frame gave no estimate.
    std::optional<frame_status> failure;
    //! A better way, in which the frame is to be taken again.
    std::optional<list<antenna_input>> antennas{};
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
    void prepare();
    const frame_format& format() const { return d_cells.format(); }
    int n_antennas() const { return d_options.antennas.size(); }

private:
    outcome estimate(const frame& original,
                     int weighing,
                     channel_estimate& result,
                     equalized_view equalized);

    const options d_options;
    // These only save work: no result depends on what they hold.
    cell_map d_cells;
    fft_plans d_plans;
    std::optional<pilot_plan> d_pilots;
    std::uint64_t d_pilots_version = 0;
    modulation_finder d_modulations;
};

void frame_estimator::impl::prepare()
{
    const band carriers = d_cells.format_band();
    d_plans.forward(carriers.fft_len);
    d_plans.inverse(carriers.fft_len);
    if (carriers.count < 1)
        return;
    const delay_search search(carriers, widest_window(format(), d_options, prior::adaptive),
                              d_plans);
    search.fine.profile(complex_row::zeros(carriers.count));
    for (const delay_grid& taps : { search.coarse, search.close })
        taps.respond(taps.correlate(complex_row::zeros(carriers.count)));
    weight_transform(carriers, real_row(carriers.count, 0));
}

std::optional<frame_status> frame_estimator::impl::compute(const frame_view& view,
                                                           channel_estimate& result,
                                                           equalized_view equalized)
{
    if (const frame_status status = check(view, format(), n_antennas()); status != frame_status::ok)
        return status;
    if (const frame_status status = d_cells.describe(view); status != frame_status::ok)
        return status;
    auto [antennas, fault] = find_live_antennas(view, d_options, format().fft_len());
    if (antennas.empty())
        return fault;

    for (int weighing = 0;; ++weighing) {
        const demodulator received(view, antennas, d_cells.carriers(), d_plans);
        if (weighing == 0 && lacks_first_word(d_cells, received))
            d_cells.leave_out(0);
        if (!d_pilots || d_pilots_version != d_cells.version())
            d_pilots.emplace(d_cells, d_options, d_plans);
        d_pilots_version = d_cells.version();
        if (!d_pilots->is_usable())
            return frame_status::nothing_known;

        d_modulations.forget();
        const calibration radios(d_options.calibration, antennas, d_cells.n_ports(),
                                 d_cells.carriers());
        outcome made =
            estimate({ view, d_options, d_cells, *d_pilots, received, antennas, radios, d_plans },
                     weighing, result, equalized);
        if (!made.antennas)
            return made.failure;
        antennas = std::move(*made.antennas);
    }
}

outcome frame_estimator::impl::estimate(const frame& original,
                                        int weighing,
                                        channel_estimate& result,
                                        equalized_view equalized)
{
    std::optional<cleaned_frame> attempts[2];
    const frame* given = &original;
    if (list<gr_complex> cleaned = without_strong_tones(original); !cleaned.empty())
        given = &attempts[0].emplace(original, std::move(cleaned)).given;
    acquisition heads = acquire(*given);
    if (weighing == 0 && !heads.rivals.empty())
        if (auto antennas = with_even_noise(*given, heads.rivals.front().fit))
            return { {}, std::move(antennas) };
    explanation best = explain(*given, std::move(heads), d_modulations);
    if (!best.fit)
        return { best.status };

    for (int round = 1; round <= most_tone_rounds &&
                        (given != &original || may_hold_tone(best.fit->weights, given->carriers()));
         ++round) {
        list<gr_complex> cleaned = without_residual_tone(*given, *best.fit);
        if (cleaned.empty())
            break;
        const frame& next = attempts[round % 2].emplace(original, std::move(cleaned)).given;
        explanation trial = explain(next, acquire(next), d_modulations);
        if (!trial.fit || !(posterior_of(next, *trial.fit).log_density >
                            posterior_of(*given, *best.fit).log_density + em::one_in::million))
            break;
        best = std::move(trial);
        given = &next;
    }

    frame_fit& fit = *best.fit;
    if (fit.channel.freedom == 0)
        return { frame_status::poor_fit };
    if (weighing < most_weighings)
        if (auto antennas = with_even_noise(*given, fit))
            return { {}, std::move(antennas) };
    fit.weights = final_weights(*given, fit);
    if (!report(*given, fit, result))
        return { best.status == frame_status::ok ? frame_status::not_finite : best.status };
    result.status = best.status;
    keep_within_bound(*given, result);
    equalize(*given, fit, equalized);
    return {};
}

frame_estimator::frame_estimator(const frame_format& format, const options& opt)
    : d_impl(std::make_unique<impl>(format, opt))
{
}

frame_estimator::frame_estimator(frame_estimator&&) noexcept = default;
frame_estimator& frame_estimator::operator=(frame_estimator&&) noexcept = default;
frame_estimator::~frame_estimator() = default;

void frame_estimator::prepare() { d_impl->prepare(); }

void frame_estimator::compute(const frame_view& frame,
                              channel_estimate& result,
                              equalized_view equalized)
{
    const std::optional<frame_status> failure = d_impl->compute(frame, result, equalized);
    if (!failure)
        return;
    const frame_format& format = d_impl->format();
    result.reject(*failure, format.fft_len(), frame.n_symbols, d_impl->n_antennas(),
                  format.ports());
    const auto n_rows =
        static_cast<std::size_t>(std::max(0, frame.n_symbols - format.n_sync_words())) *
        format.ports();
    if (equalized.cells != nullptr)
        std::fill_n(equalized.cells, n_rows * format.fft_len(), 0);
    if (equalized.precisions != nullptr)
        std::fill_n(equalized.precisions, n_rows * format.fft_len(), 0);
}

} // namespace gr::sparsechan
