// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/expectation.h"

namespace gr::sparsechan {
namespace {

using kernels::cell_math;

//! A still channel is checked for change between segments of at most this many symbols.
constexpr int longest_segment = 16;
//! In radians, and as a share of the gain, an FFT length: what the filter allows for. The first is
//! a poor oscillator's.
constexpr double usual_phase_step = 0.03, agile_phase_step = 0.1, agile_gain_step = 0.05;

//! What a data cell is taken to tell of the noise at least, as a share of what a known cell does.
constexpr double least_data_count = 0.1;

//! Three deviations of the response must stay within the margin of its points.
constexpr double lock_margin = 9;

//! The sum of weight (value - mean)^2 / 2, and how many noise variances that should be.
template <class Part>
error_sum spread_of(const list<turn_error>& turns, Part part)
{
    double count = 0, weight = 1e-30, sum = 0, squares = 0;
    for (const turn_error& turn : turns) {
        const measurement own = turn.*part;
        count += own.weight > 0;
        weight += own.weight;
        sum += own.weight * own.value;
        squares += own.weight * square(own.value);
    }
    return count > 1 ? error_sum{ (squares - square(sum) / weight) / 2, (count - 1) / 2 }
                     : error_sum{};
}

//! A rough response from upstream counts as one known symbol, of unknown phase.
void add_hint(const frame& given, complex_row& match, real_row& weight)
{
    const band& carriers = given.carriers();
    const int n_ports = given.cells.n_ports();
    complex_row hint = stacked(given.shape().links(), [&](int link) {
        const auto [antenna, scale] = given.antennas[link / n_ports];
        const std::ptrdiff_t row = antenna * n_ports + link % n_ports;
        return row_math().read(given.view.response_hint + row * carriers.fft_len,
                               { carriers.fft_len, carriers.first, carriers.count }, scale);
    });
    hint = row_math().turned(hint, 1, { std::arg(row_math().inner(hint, match)) / two_pi, 0 });
    real_row is_given = repeated(given.cells.is_used(), carriers.width(), given.shape().links());
    for (int index = 0; index < hint.width(); ++index)
        is_given[index] *= hint[index] != 0.0f;
    match = row_math().plus_weighted(match, hint, is_given);
    row_math().add(is_given, weight);
}

} // namespace

kernels::symbol_cells
cells_of(const frame& given, const frame_fit& fit, int symbol, symbol_turn turn)
{
    const symbol_map& map = given.cells[symbol];
    return { given.received.cells(symbol, fit.tuned),
             map.known,
             map.is_data,
             given.carriers().ramp(turn.phase, turn.slope),
             static_cast<float>(turn.gain),
             fit.weights.of_symbol(symbol) };
}

complex_row response_at(const frame& given, const frame_fit& fit, int symbol)
{
    complex_row whole = given.radios.applied_to(
        fit.motion ? fit.motion->response_at(given.cells.time(symbol)) : fit.channel.response);
    if (fit.other_clocks.empty())
        return whole;
    return stacked(given.shape().links(), [&](int link) {
        const symbol_turn turn = fit.turn_at(given.cells, symbol, link % given.cells.n_ports())
                                     .beyond(fit.turn_at(given.cells, symbol));
        return row_math().turned(*part(whole, link, given.carriers().width()), 1,
                                 given.carriers().ramp(turn.phase, turn.slope));
    });
}

double decision_noise_var(const frame& given, const frame_fit& fit)
{
    const alphabet* points = fit.model.points_at(given.cells, fit.model.n_symbols - 1);
    const double response_error = (points != nullptr ? points->mean_energy : 0.0) *
                                  given.cells.n_ports() * fit.channel.freedom /
                                  fit.seen.total_weight;
    return fit.noise_var * (1 + std::min(1.0, response_error));
}

clock_filter filter_for(const frame& given, const frame_fit& fit, std::optional<double> slope_walk)
{
    if (!given.opt.track)
        return { fit.clocks, {}, false };
    const bool is_agile = fit.model.is_agile;
    return { fit.clocks,
             { square((is_agile ? agile_phase_step : usual_phase_step) / two_pi),
               slope_walk.value_or(0), is_agile ? square(agile_gain_step) : 0 },
             slope_walk != 0.0 };
}

decider::decider(const alphabet& points, const kernels::assumed_channel& channel, float least_power)
{
    if (channel.shape.links() == 1)
        d_rows = cell_math().prepare(points, channel, least_power);
    else
        d_streams = { points, channel.shape.ports, least_power };
}

kernels::symbol_sums decider::expect(const kernels::symbol_cells& symbol,
                                     const kernels::assumed_channel& channel,
                                     kernels::carrier_sums& sums,
                                     kernels::sent_cells* sent,
                                     port_follower* ports) const
{
    const bool decides = points() != nullptr;
    if (channel.shape.links() == 1)
        return cell_math().expect(symbol, decides ? &d_rows : nullptr, channel, sums, sent);
    return kernels::link_math().expect(symbol, ports != nullptr ? ports->phases() : nullptr,
                                       decides ? &d_streams : nullptr, channel, sums, sent,
                                       ports != nullptr ? ports->sums() : nullptr);
}

expectation::expectation(const frame& given,
                         const frame_fit& fit,
                         std::optional<clock_filter> filter,
                         std::optional<port_follower> ports)
    : d_frame(given), d_fit(fit), d_filter(filter), d_ports(std::move(ports)),
      d_open(given.carriers().count, given.shape())
{
    d_sums.symbols.reserve(fit.model.n_symbols);
    d_sums.turns.reserve(fit.model.n_symbols);
    d_sums.errors.reserve(fit.model.n_symbols);
}

kernels::assumed_channel expectation::channel() const
{
    return { *d_response, d_fit.weights.carriers, d_noise_var,
             static_cast<float>(d_frame.carriers().origin()), d_frame.shape() };
}

void expectation::assume(const complex_row& response, double noise_var, double response_error)
{
    // While noise hides that error, decisions on weak carriers are soft and lock to nothing.
    constexpr double hidden_share = 0.4;
    d_response_error = lock_margin * response_error > hidden_share * noise_var ? response_error : 0;
    follow(response);
    d_noise_var = static_cast<float>(noise_var);
    d_decider = {};
}

void expectation::follow(const complex_row& response)
{
    d_response = d_frame.radios.is_known()
                     ? &(d_whole_response = d_frame.radios.applied_to(response))
                     : &response;
}

void expectation::add(int symbol)
{
    const symbol_map& map = d_frame.cells[symbol];
    const double time = d_frame.cells.time(symbol), weight = d_fit.weights.of_symbol(symbol);
    symbol_turn turn = d_filter ? d_filter->predict(time) : d_fit.clocks.at(symbol, time);
    const alphabet* points = d_fit.model.points_at(d_frame.cells, symbol);
    const double n_antennas = d_frame.shape().antennas;
    if (d_ports)
        d_ports->predict(symbol);
    kernels::symbol_sums found{};
    const auto measure = [&](const decider& data, kernels::carrier_sums& sums) {
        found = data.expect(cells_of(d_frame, d_fit, symbol, turn), channel(), sums, nullptr,
                            d_ports ? &*d_ports : nullptr);
        const float explained =
            found.gain_weight > 0 ? std::norm(found.pull) / found.gain_weight : 0;
        // Doubtful cells may count for less than nothing. The assumed noise then makes up the rest.
        const double lack =
            data.points() != nullptr
                ? std::max(0.0, n_antennas * (map.n_known() + least_data_count * map.n_data) -
                                    found.count)
                : 0;
        d_sums.assumed_errors += { lack * d_noise_var, lack };
        // A noisy symbol is judged by this sum, so it must not vouch for more noise than it shows.
        const double shown =
            map.n_known() > 0 ? found.residual / (n_antennas * map.n_known()) : HUGE_VAL;
        const double assumed = std::min(d_noise_var / weight, std::max<double>(d_noise_var, shown));
        const error_sum error{ std::max(0.0f, found.residual - explained) + lack * assumed,
                               std::max(0.0, found.count + lack - 1) };
        // A symbol that is noisier than the rest must not pass for a jump.
        const double noise_var =
            std::max<double>(d_noise_var, weight * error.energy / (error.count + 2));
        return std::tuple(measure_turn(time, turn, found, weight, noise_var), error, noise_var);
    };

    d_filtered.reset();
    if (points == nullptr && map.n_known() == 0) {
        const turn_error none{ time, turn, {}, {}, {} };
        d_sums.turns.push_back(d_ports ? d_ports->measure(none, weight, d_noise_var) : none);
        d_sums.errors.emplace_back();
        d_sums.symbols.push_back(found);
        return;
    }
    // A symbol may have turned too far for its data to be decided, so the pilots speak first.
    if (d_filter && d_fit.model.is_agile && points != nullptr && map.n_known() > 0) {
        kernels::carrier_sums discarded(d_frame.carriers().count, d_frame.shape());
        const auto [of_pilots, error, noise_var] = measure({}, discarded);
        turn = clock_filter(*d_filter).update(of_pilots, noise_var);
    }
    if (points != nullptr && (points != d_decider.points() || weight != d_decider_weight)) {
        d_decider_weight = weight;
        const kernels::assumed_channel usual = channel();
        d_decider = decider(*points,
                            { usual.response, usual.noise_weights,
                              d_noise_var / static_cast<float>(weight), usual.origin, usual.shape },
                            static_cast<float>(lock_margin * d_response_error / points->margin));
    }
    const auto [of_all, error, noise_var] =
        points != nullptr ? measure(d_decider, d_open) : measure({}, d_open);
    if (d_filter)
        d_filtered = d_filter->update(of_all, noise_var);
    d_sums.turns.push_back(d_ports ? d_ports->measure(of_all, weight, noise_var) : of_all);
    d_sums.errors.push_back(error);
    d_sums.symbols.push_back(found);
    d_known_weight += n_antennas * weight * map.known_energy;
    d_data_energy +=
        points != nullptr ? d_frame.shape().links() * weight * points->mean_energy * map.n_data : 0;
}

symbol_turn expectation::last_correction() const
{
    return d_filtered ? d_filtered->beyond(d_sums.turns.back().used) : symbol_turn{};
}

carrier_statistics expectation::close_segment()
{
    const int count = d_open.weight.width();
    complex_row gradient = std::exchange(d_open.gradient, complex_row::zeros(count));
    real_row weight = std::exchange(d_open.weight, real_row(count, 0));
    if (kernels::carrier_sums& total = d_sums.carriers; total.weight.empty()) {
        total.gradient = gradient;
        total.weight = weight;
    } else {
        total.gradient = row_math().plus(total.gradient, gradient, 1);
        row_math().add(weight, total.weight);
    }
    if (d_fit.weights.n_noisy_carriers > 0) {
        gradient = row_math().weighted(gradient, d_fit.weights.of_links());
        weight = product(std::move(weight), d_fit.weights.of_links());
    }
    carrier_statistics segment(d_frame.carriers(), d_frame.radios.air_matches(std::move(gradient)),
                               d_frame.radios.air_weights(std::move(weight)), {});
    d_sums.disagreement += { segment.energy, static_cast<double>(segment.n_carriers) };
    return segment;
}

frame_sums expectation::finish() &&
{
    kernels::carrier_sums& total = d_sums.carriers;
    total.residual = std::move(d_open.residual);
    total.count = std::move(d_open.count);
    const double weight = row_math().total(total.weight) + 1e-30;
    d_sums.missing_share = std::max(0.0, 1 - weight / (d_known_weight + d_data_energy + 1e-30));
    d_sums.data_share = std::max(0.0, 1 - d_known_weight / weight);
    const complex_row gradient = d_fit.weights.n_noisy_carriers > 0
                                     ? row_math().weighted(total.gradient, d_fit.weights.of_links())
                                     : total.gradient;
    d_sums.disagreement +=
        { -row_math().energy_over(gradient, product(total.weight, d_fit.weights.of_links())),
          -1.0 * row_math().count_positive(total.weight) };
    d_sums.of_turns = spread_of(d_sums.turns, &turn_error::phase);
    d_sums.of_turns += spread_of(d_sums.turns, &turn_error::slope);
    if (d_ports)
        d_sums.port_turns = std::move(d_ports->errors);
    return std::move(d_sums);
}

frame_sums
expect_still(const frame& given, const frame_fit& fit, const complex_row& response, bool is_causal)
{
    std::optional<port_follower> ports;
    if (given.cells.n_ports() > 1)
        ports.emplace(given, fit,
                      is_causal && fit.model.decides()
                          ? std::optional(given.opt.track ? square(usual_phase_step / two_pi) : 0)
                          : std::nullopt);
    expectation pass(given, fit, is_causal ? std::optional(filter_for(given, fit)) : std::nullopt,
                     std::move(ports));
    pass.assume(response, fit.model.decides() ? decision_noise_var(given, fit) : fit.noise_var,
                fit.model.decides() ? fit.noise_var * fit.channel.freedom / fit.seen.total_weight
                                    : 0);
    const int count = fit.model.n_symbols;
    const int length =
        fit.model.data == data_model::ignored ? count : std::min(longest_segment, (count + 1) / 2);
    for (int first = 0; first < count; first += length) {
        for (int symbol = first; symbol < std::min(first + length, count); ++symbol)
            pass.add(symbol);
        pass.close_segment();
    }
    return std::move(pass).finish();
}

carrier_statistics gather(const frame& given,
                          const frame_fit& fit,
                          const frame_sums& sums,
                          const complex_row& response)
{
    const kernels::carrier_sums& total = sums.carriers;
    const real_row& noise_weights = fit.weights.of_links();
    complex_row match =
        row_math().plus_weighted(total.gradient, given.radios.applied_to(response), total.weight);
    real_row weight = total.weight;
    const bool is_even = fit.weights.n_noisy_carriers == 0;
    if (!is_even) {
        match = row_math().weighted(match, noise_weights);
        weight = product(std::move(weight), noise_weights);
    }
    const double explained =
        is_even
            ? row_math().energy_over(total.gradient, weight)
            : row_math().energy_over(row_math().weighted(total.gradient, noise_weights), weight);
    // The difference is only good to rounding, and for doubtful cells only on average.
    constexpr double rounding = 1e-6, of_doubt = 0.3;
    error_sum scatter{ std::max(row_math().dot(total.residual, fit.weights.carriers) - explained,
                                (rounding + of_doubt * sums.missing_share) * explained),
                       std::max(0.0, row_math().total(total.count) + sums.assumed_errors.count -
                                         row_math().count_positive(weight)) };
    scatter.energy += sums.assumed_errors.energy;
    // The clocks' own M-step removes what the turns explain: to first order, so not quite all.
    // And not where the turns have a large part of the cells' freedom.
    constexpr double least_left = 0.05, least_per_turn = 3;
    if (given.opt.track && scatter.count > least_per_turn * sums.of_turns.count)
        scatter = { std::max(least_left * scatter.energy, scatter.energy - sums.of_turns.energy),
                    scatter.count - sums.of_turns.count };
    if (given.view.response_hint != nullptr && !fit.model.decides())
        add_hint(given, match, weight);
    return { given.carriers(), given.radios.air_matches(std::move(match)),
             given.radios.air_weights(std::move(weight)), scatter };
}

decided_symbol decide(const frame& given, const frame_fit& fit, int symbol)
{
    const kernels::symbol_cells cells =
        cells_of(given, fit, symbol, fit.turn_at(given.cells, symbol));
    const complex_row response = response_at(given, fit, symbol);
    const kernels::assumed_channel channel{ response, fit.weights.carriers,
                                            static_cast<float>(fit.noise_var), 0, given.shape() };
    const alphabet* points = fit.model.points_at(given.cells, symbol);
    const int width = given.carriers().width();
    kernels::carrier_sums sums(width, given.shape());
    decided_symbol made{ turned(cells.received, width, 1 / cells.gain,
                                { -cells.phase.start, -cells.phase.step }),
                         {},
                         {} };
    (points != nullptr ? decider(*points, channel, 0) : decider())
        .expect(cells, channel, sums, &made.sent, nullptr);
    for (int index = 0; index < sums.count.width(); ++index)
        sums.count[index] = sums.count[index] != 0;
    made.error = row_math().weighted(
        row_math().plus(made.received, heard(response, made.sent.mean, width), -1), sums.count);
    return made;
}

} // namespace gr::sparsechan
