// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/link_math.h"

#include <gnuradio/sparsechan/limits.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/link_math.cc"
#include <hwy/foreach_target.h>

#include "kernels/streams-inl.h"
#include "kernels/symbol_totals-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace {

//! One vector of carriers, at one antenna.
template <int ports>
struct antenna_cells {
    cvec received;
    per_port<ports> response;
    vec noise_weight;
};

//! What is believed to have been sent there. It is all zeros where the cell tells nothing.
template <int ports>
struct beliefs : stream_moments<ports> {
    //! As the energy of known cells that would tell as much.
    per_port<ports, information> worth;
    mask is_known, is_seen;
};

template <int ports>
HWY_INLINE beliefs<ports> of_known_cells(reader known, int index)
{
    beliefs<ports> made;
    vec energy = zero();
    for (int p = 0; p < ports; ++p) {
        made.mean[p] = known(p * (known.width / ports) + index);
        made.covariance[p].fill(czero());
        made.worth[p] = { norm(made.mean[p]), norm(made.mean[p]) };
        energy = energy + made.worth[p].on_response;
    }
    made.is_known = made.is_seen = energy > zero();
    return made;
}

template <int ports>
HWY_INLINE void add_data(const stream_evidence<ports>& seen,
                         const stream_prior& data,
                         vec least_snr,
                         mask is_data,
                         float* costs,
                         beliefs<ports>& sent)
{
    const separated_streams<ports> streams(seen.gram, data.points->mean_energy);
    const bool is_joint = ports > 1 && !data.choices.empty();
    per_port<ports, information> worth;
    for (int p = 0; p < ports; ++p) {
        // Joint decisions lie between those on a separated stream and those on a lone one.
        const vec snr = is_joint ? hn::Sqrt(streams.precisions[p]) * hn::Sqrt(seen.gram[p][p].re)
                                 : streams.precisions[p];
        worth[p] =
            information_at(data.points->information, hn::IfThenElseZero(snr >= least_snr, snr));
        is_data = hn::And(is_data, worth[p].on_response > zero());
    }
    if (hn::AllFalse(tag(), is_data))
        return;
    const stream_moments<ports> found =
        is_joint ? joint_posterior(seen, data.choices, costs)
                 : linear_posterior(seen, streams, *data.points, hn::Not(is_data));

    const per_port<ports> explained = times<ports>(seen.gram, found.mean);
    vec lead_of_empty = zero();
    for (int p = 0; p < ports; ++p) {
        lead_of_empty = lead_of_empty +
                        conj_times(found.mean[p], explained[p] - seen.match[p] - seen.match[p]).re;
        for (int q = 0; q < ports; ++q)
            lead_of_empty = lead_of_empty + times(seen.gram[p][q], found.covariance[q][p]).re;
    }
    is_data = hn::And(is_data, lead_of_empty < all(empty_cell_odds));
    sent.is_seen = hn::Or(sent.is_seen, is_data);
    for (int p = 0; p < ports; ++p) {
        sent.mean[p] = choose(is_data, found.mean[p], sent.mean[p]);
        sent.worth[p] = { hn::IfThenElse(is_data, worth[p].on_response, sent.worth[p].on_response),
                          hn::IfThenElse(is_data, worth[p].on_phase, sent.worth[p].on_phase) };
        for (int q = 0; q < ports; ++q)
            sent.covariance[p][q] = choose(is_data, found.covariance[p][q], czero());
    }
}

//! The E-step for one symbol, a vector of carriers at a time.
template <int ports>
class symbol_pass
{
public:
    HWY_INLINE symbol_pass(const symbol_cells& symbol, const assumed_channel& channel)
        : d_symbol(symbol), d_channel(channel), d_width(symbol.is_data.width()),
          d_inverse_noise(symbol.noise_weight / channel.noise_var)
    {
    }

    //! \p turns are the ports' own.
    HWY_INLINE void read(int index, cvec phase, const per_port<ports>& turns)
    {
        d_index = index;
        d_turns = turns;
        const cvec undoing = scaled(phase, all(1 / d_symbol.gain));
        const reader cells(d_symbol.received), responses(d_channel.response);
        for (int a = 0; a < d_channel.shape.antennas; ++a) {
            antenna_cells<ports>& own = d_antennas[a];
            own.received = conj_times(undoing, cells(at(a)));
            own.noise_weight = load(d_channel.noise_weights.data() + at(a));
            for (int p = 0; p < ports; ++p)
                own.response[p] = p == 0 ? responses(at(a * ports))
                                         : times(responses(at(a * ports + p)), turns[p]);
        }
    }

    HWY_INLINE beliefs<ports> infer(const stream_prior* data, float* costs) const
    {
        beliefs<ports> sent = of_known_cells<ports>(reader(d_symbol.known), d_index);
        if (data == nullptr)
            return sent;
        stream_evidence<ports> seen;
        for (int a = 0; a < d_channel.shape.antennas; ++a)
            seen.add_antenna(d_antennas[a].response, d_antennas[a].received,
                             d_antennas[a].noise_weight * all(d_inverse_noise));
        add_data(seen, *data, all(data->least_power * d_inverse_noise),
                 load(d_symbol.is_data.data() + d_index) > zero(), costs, sent);
        return sent;
    }

    //! Returns what each antenna's error is expected to be on average, in noise variances.
    HWY_INLINE vec add(const beliefs<ports>& sent, carrier_sums& sums)
    {
        const vec symbol_weight = all(d_symbol.noise_weight);
        const writer gradients(sums.gradient);
        per_port<ports> pulls;
        per_port<ports, vec> powers;
        pulls.fill(czero());
        powers.fill(zero());
        vec energy = zero(), errors = zero(), shares = zero();
        for (int a = 0; a < d_channel.shape.antennas; ++a) {
            const auto& [received, response, noise_weight] = d_antennas[a];
            cvec expected = czero();
            for (int p = 0; p < ports; ++p)
                expected = plus_times(expected, response[p], sent.mean[p]);
            const cvec error = choose(sent.is_seen, received - expected, czero());
            vec doubt = zero();
            for (int p = 0; p < ports; ++p) {
                cvec spread = czero();
                for (int q = 0; q < ports; ++q)
                    spread = plus_times(spread, response[q], sent.covariance[q][p]);
                doubt = doubt + conj_times(response[p], spread).re;
                cvec gradient = conj_times(sent.mean[p], error) - spread;
                pulls[p] = plus_scaled(pulls[p], conj_times(response[p], gradient), noise_weight);
                powers[p] = hn::MulAdd(norm(response[p]), noise_weight, powers[p]);
                if (p > 0)
                    gradient = conj_times(d_turns[p], gradient);
                const int link = at(a * ports + p);
                gradients(link, plus_scaled(gradients(link), gradient, symbol_weight));
                add_to(sums.weight.data() + link, sent.worth[p].on_response * symbol_weight);
            }
            const vec share = hn::IfThenElseZero(
                sent.is_seen, hn::NegMulAdd(doubt * noise_weight, all(d_inverse_noise), all(1)));
            add_to(sums.residual.data() + at(a), norm(error) * symbol_weight);
            add_to(sums.count.data() + at(a), share);
            energy = hn::MulAdd(norm(expected), noise_weight, energy);
            errors = hn::MulAdd(norm(error), noise_weight, errors);
            shares = shares + share;
        }

        const vec u = ramp(d_channel.origin + static_cast<float>(d_index));
        cvec pull = czero();
        vec on_phase = zero(), on_response = zero();
        for (int p = 0; p < ports; ++p) {
            if constexpr (ports > 1)
                of_ports[p].add_turn(u, pulls[p], sent.worth[p].on_phase * powers[p],
                                     sent.worth[p].on_response * powers[p]);
            pull = pull + pulls[p];
            on_phase = hn::MulAdd(sent.worth[p].on_phase, powers[p], on_phase);
            on_response = hn::MulAdd(sent.worth[p].on_response, powers[p], on_response);
        }
        // The ports' known cells add up, or cancel, in a way that is known.
        of_all.add_turn(u, pull, hn::IfThenElse(sent.is_known, energy, on_phase),
                        hn::IfThenElse(sent.is_known, energy, on_response));
        of_all.add_error(errors, shares, sent.is_known, pull, energy);
        return shares * all(1 / static_cast<float>(d_channel.shape.antennas));
    }

    HWY_INLINE int at(int part) const { return part * d_width + d_index; }

    symbol_totals of_all;
    symbol_totals of_ports[ports];

private:
    per_port<ports> d_turns;
    std::array<antenna_cells<ports>, limits::max_antennas> d_antennas;
    const symbol_cells& d_symbol;
    const assumed_channel& d_channel;
    int d_width, d_index = 0;
    float d_inverse_noise;
};

template <int ports>
symbol_sums expect_ports(const symbol_cells& symbol,
                         const phase_ramp* port_phases,
                         const stream_prior* data,
                         const assumed_channel& channel,
                         carrier_sums& sums,
                         sent_cells* sent,
                         symbol_sums* of_ports)
{
    const int width = symbol.is_data.width();
    if (sent != nullptr)
        *sent = { complex_row(ports * width), real_row(width) };
    real_row costs(data != nullptr ? size_of(data->choices) / (ports * (ports + 2)) * lanes : 0);
    complex_row own_turns = complex_row::zeros(ports > 1 ? width : 0);
    if constexpr (ports > 1)
        own_turns = stacked(ports, [&](int port) {
            complex_row tone = own_turns;
            row_math().add_tone(1, port_phases != nullptr ? port_phases[port] : phase_ramp{}, tone);
            return tone;
        });
    oscillator phase(symbol.phase.start, symbol.phase.step);
    symbol_pass<ports> pass(symbol, channel);
    for (int i = 0; i < width; i += lanes) {
        per_port<ports> turns;
        for (int p = 0; p < ports; ++p)
            turns[p] = p == 0 ? czero() : reader(own_turns)(p * width + i);
        pass.read(i, phase.at(i), turns);
        const beliefs<ports> believed = pass.infer(data, costs.data());
        const vec certainty = pass.add(believed, sums);
        if (sent != nullptr) {
            for (int p = 0; p < ports; ++p)
                writer(sent->mean)(pass.at(p), believed.mean[p]);
            store(certainty, sent->certainty.data() + i);
        }
    }
    for (int p = 0; p < ports && of_ports != nullptr; ++p)
        of_ports[p] = pass.of_ports[p].sums();
    return pass.of_all.sums();
}

template <int ports>
stream_filter filter_for_ports(const assumed_channel& channel, float data_power)
{
    const int n_antennas = channel.shape.antennas,
              width = channel.noise_weights.width() / n_antennas;
    stream_filter made{ complex_row(channel.response.width()), real_row(ports * width),
                        real_row(width) };
    for (int i = 0; i < width; i += lanes) {
        const auto response_at = [&](int a) HWY_ATTR {
            per_port<ports> own;
            for (int p = 0; p < ports; ++p)
                own[p] = reader(channel.response)((a * ports + p) * width + i);
            return own;
        };
        const auto weight_at = [&](int a) HWY_ATTR {
            return load(channel.noise_weights.data() + (a * width + i));
        };
        stream_evidence<ports> seen;
        for (int a = 0; a < n_antennas; ++a)
            seen.add_antenna(response_at(a), czero(), weight_at(a));
        const separated_streams<ports> streams(seen.gram, data_power / channel.noise_var);
        store(streams.determinant, made.determinants.data() + i);
        for (int p = 0; p < ports; ++p)
            store(streams.precisions[p], made.precisions.data() + (p * width + i));
        for (int a = 0; a < n_antennas; ++a) {
            per_port<ports> matching = response_at(a);
            for (cvec& own : matching)
                own = scaled({ own.re, hn::Neg(own.im) }, weight_at(a));
            const per_port<ports> taps = times<ports>(streams.unmixing, matching);
            for (int p = 0; p < ports; ++p)
                writer(made.taps)((a * ports + p) * width + i, taps[p]);
        }
    }
    return made;
}

symbol_sums expect(const symbol_cells& symbol,
                   const phase_ramp* port_phases,
                   const stream_prior* data,
                   const assumed_channel& channel,
                   carrier_sums& sums,
                   sent_cells* sent,
                   symbol_sums* of_ports)
{
    static constexpr std::array<decltype(&expect), limits::max_ports> by_ports = {
        expect_ports<1>, expect_ports<2>, expect_ports<3>, expect_ports<4>
    };
    return by_ports[channel.shape.ports - 1](symbol, port_phases, data, channel, sums, sent,
                                             of_ports);
}

stream_filter make_filter(const assumed_channel& channel, float data_power)
{
    static constexpr std::array<decltype(&make_filter), limits::max_ports> by_ports = {
        filter_for_ports<1>, filter_for_ports<2>, filter_for_ports<3>, filter_for_ports<4>
    };
    return by_ports[channel.shape.ports - 1](channel, data_power);
}

void equalize(const symbol_cells& symbol,
              const complex_row& taps,
              link_shape shape,
              int port,
              int count,
              std::complex<float>* out)
{
    const reader cells(symbol.received), filter(taps);
    const int width = padded(count);
    const vec inverse_gain = all(1 / symbol.gain);
    oscillator tone(symbol.phase.start, symbol.phase.step);
    for (int i = 0; i < count; i += lanes) {
        cvec cell = times(cells(i), filter(port * width + i));
        for (int a = 1; a < shape.antennas; ++a)
            cell = plus_times(cell, cells(a * width + i),
                              filter((a * shape.ports + port) * width + i));
        cell = conj_times(tone.at(i), scaled(cell, inverse_gain));
        if (i + lanes <= count) {
            store(cell, out + i);
        } else {
            alignas(64) float last[2 * row_block];
            store(cell, reinterpret_cast<std::complex<float>*>(last));
            std::copy_n(last, 2 * (count - i), reinterpret_cast<float*>(out + i));
        }
    }
}

const void* link_table()
{
    static constexpr link_kernels table = { expect, make_filter, equalize };
    return &table;
}

} // namespace
} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {

HWY_EXPORT(link_table);
chosen_table chosen_link_kernels([] { return HWY_DYNAMIC_DISPATCH(link_table)(); });

stream_prior::stream_prior(const point_set& set, int n_ports, float least_response_power)
    : points(&set), least_power(least_response_power)
{
    // Two streams of 16 points, or four of 4: weighing them takes as long as the rest of a frame.
    constexpr double most_choices = 256;
    const int n_points = size_of(set.points);
    const double n_choices = std::pow(n_points, n_ports);
    if (n_ports == 1 || n_choices > most_choices)
        return;
    choices.reserve(static_cast<std::size_t>(n_choices) * n_ports * (n_ports + 2));
    for (int choice = 0; choice < n_choices; ++choice) {
        std::array<std::complex<float>, limits::max_ports> sent;
        for (int p = 0, rest = choice; p < n_ports; ++p, rest /= n_points) {
            sent[p] = set.points[rest % n_points];
            choices.insert(choices.end(), { sent[p].real(), sent[p].imag() });
        }
        for (int p = 0; p < n_ports; ++p)
            choices.push_back(std::norm(sent[p]));
        for (int p = 0; p < n_ports; ++p) {
            for (int q = p + 1; q < n_ports; ++q) {
                const std::complex<float> pair = std::conj(sent[p]) * sent[q];
                choices.insert(choices.end(), { pair.real(), pair.imag() });
            }
        }
    }
}

} // namespace gr::sparsechan::kernels
#endif
