// SPDX-License-Identifier: GPL-3.0-or-later
#include "ofdm/frame_model.h"

#include "em/require.h"
#include "ofdm/tap_fit.h"

namespace gr::sparsechan::ofdm {
namespace {

//! Sizes of step that keep the loop going, and that end it.
constexpr double unfinished = HUGE_VAL, finished = -HUGE_VAL;
//! How far Doppler can have pulled the offset that a still response gave, in carriers.
constexpr double doppler_reach = 0.03;

std::unique_ptr<channel_fit> make_tap_fit(const frame_format& format, const options& opt)
{
    opt.check();
    const delay_window window = widest_window(format, opt);
    require(window.span() < format.fft_len() && std::abs(window.earliest) <= format.fft_len(),
            "delay_range", "must span less than fft_len = ", format.fft_len(),
            " samples, and start no further than that from zero");
    if (opt.prior == prior::adaptive)
        return nullptr;

    check_tap_count(window);
    return std::make_unique<tap_fit>(opt);
}

} // namespace

frame_model::frame_model(const frame_format& format, const options& opt)
    : d_state(format, opt), d_head(d_state), d_tap_fit(make_tap_fit(format, opt)),
      d_still(d_state, d_head, d_tap_fit ? *d_tap_fit : d_head.paths()),
      d_moving(d_state, d_head, d_tap_fit ? *d_tap_fit : d_head.paths())
{
}

bool frame_model::acquire()
{
    d_channel_moves = false;
    d_still.start_frame();
    d_status = d_state.load(*d_view);
    return d_status == frame_status::ok && start_head();
}

void frame_model::expect()
{
    expectation::plan plan = d_stage->plan(d_round);
    plan.response = d_state.response();
    d_state.sums.run(plan);
}

double frame_model::maximize()
{
    if (sums_are_spoilt())
        return unfinished;
    const outcome result = d_stage->maximize(d_round++);
    switch (result.next) {
    case outcome::goes_on:
        // A doubtful path or cell can flip for ever, and by then either answer is as good.
        return result.step / (1 + std::pow(std::max(0, d_round - (is_moving() ? 4 : 2)), 3));
    case outcome::has_no_signal:
        d_status = frame_status::no_signal;
        return finished;
    case outcome::head_is_settled:
        if (d_channel_moves)
            d_moving.start();
        enter(d_channel_moves ? static_cast<stage&>(d_moving) : d_still);
        return unfinished;
    case outcome::points_are_guessed:
        enter(d_still);
        return unfinished;
    case outcome::paths_are_missing:
        d_moving.restart();
        enter(d_moving);
        return unfinished;
    case outcome::points_are_wrong:
        d_state.uses_points = d_channel_moves = false;
        break;
    case outcome::channel_moves:
        d_channel_moves = true;
        d_state.known_range = { d_head.result().origin().cfo - doppler_reach,
                                d_head.result().origin().cfo + doppler_reach };
        break;
    case outcome::offset_is_alias:
        break;
    }
    return start_head() ? unfinished : finished;
}

frame_status frame_model::finish()
{
    d_paths.clear();
    d_has_estimate = false;
    // The last iteration allowed may have been one that called for a new start.
    if (d_status == frame_status::ok && d_stage == &d_head && d_round == 0) {
        expect();
        maximize();
    }
    if (d_status != frame_status::ok)
        return d_status;
    const bool has_seen_data = d_stage != &d_head && d_round > 0;
    if (!d_head.result().signal_is_certain(d_state, has_seen_data))
        return frame_status::no_signal;

    if (is_moving() && has_seen_data)
        d_moving.finish();
    if (d_state.last_fit != nullptr && d_state.response_power() > 0)
        d_state.last_fit->list(d_state.statistics.get(), d_paths);
    d_has_estimate = d_state.last_fit == nullptr || !d_paths.empty();
    if (!d_has_estimate)
        return frame_status::no_signal;
    if (d_head.acquired().is_ambiguous())
        return frame_status::ambiguous;
    return has_seen_data && signal_ends_early(d_state) ? frame_status::poor_fit : frame_status::ok;
}

bool frame_model::start_head()
{
    d_status = d_head.start(d_channel_moves);
    enter(d_head);
    return d_status == frame_status::ok;
}

void frame_model::enter(stage& next)
{
    d_stage = &next;
    d_round = d_n_spoilt = 0;
}

//! Sums that gave a bad symbol its full weight are not fitted, but taken again.
bool frame_model::sums_are_spoilt()
{
    // In the other first rounds the response is rough, or lags, so that good symbols can look bad.
    const bool can_judge = d_round > 0 || d_stage == &d_still;
    return can_judge && d_state.trust.judge_symbols(d_state.sums.per_symbol()) && ++d_n_spoilt <= 2;
}

} // namespace gr::sparsechan::ofdm
