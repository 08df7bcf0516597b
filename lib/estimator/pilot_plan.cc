// SPDX-License-Identifier: GPL-3.0-or-later
#include "estimator/pilot_plan.h"

#include "kernels/hermitian.h"
#include "kernels/stacks.h"

#include <numeric>

namespace gr::sparsechan {
namespace {

using kernels::row_math;

//! Fewer cannot tell a path from noise.
constexpr int least_known_cells = 3;
//! A pattern of pilots is taken to repeat within so many of the symbols that have any.
constexpr int longest_pattern = 16;
//! The shortest head has this share of the pattern's carriers.
constexpr double least_coverage = 0.9;
//! Each head has this many times the symbols of the one before, up to so many, and so many FFT
//! lengths: no oscillator stays coherent for longer.
constexpr int head_growth = 4, most_head_symbols = 256;
constexpr double longest_head = 2048;
//! In prefixes. Later echoes spoil their own symbols more than they can tell of the channel.
constexpr double latest_echo = 2.5;
//! Two delays are aliases when the pilots see this share of one in the other.
constexpr float alias_overlap = 0.8f;

double mean_prefix(const frame_format& format)
{
    const auto& lengths = format.cp_len();
    return std::accumulate(lengths.begin(), lengths.end(), 0.0) / size_of(lengths);
}

//! Narrows \p window to \p period. Echoes come late, so most of what is left lies after zero.
delay_window within_period(delay_window window, double period)
{
    constexpr double early_share = 1.0 / 7;
    if (window.span() <= period)
        return window;
    const double earliest = std::max(window.earliest, -early_share * period);
    return { earliest, earliest + period };
}

//! Of the known cells of some symbols: conj(one port's) times another's, summed on each carrier.
complex_row overlap_of(const cell_map& cells, const list<int>& symbols, int port, int other)
{
    const int width = cells.carriers().width();
    complex_row total = complex_row::zeros(width);
    for (const int symbol : symbols)
        total = row_math().plus(total,
                                row_math().conj_times(*part(cells[symbol].known, port, width),
                                                      *part(cells[symbol].known, other, width)),
                                1);
    return total;
}

//! The least shift of a delay at which one port passes for another, as with a cyclic shift. It is
//! zero if a port passes for a mixture of others as they are.
double port_period(const cell_map& cells, const list<int>& symbols, fft_plans& plans)
{
    const band& carriers = cells.carriers();
    const int n_ports = cells.n_ports();
    const double half = carriers.fft_len / 2.0;
    const delay_grid grid = delay_search(carriers, { -half, half }, plans).fine;
    complex_row ones = complex_row::zeros(carriers.count);
    row_math().add_tone(1, {}, ones);
    complex_matrix gram = complex_matrix::zeros(n_ports, n_ports);
    double period = carriers.fft_len;
    list<float> energies(n_ports);
    for (int port = 0; port < n_ports; ++port) {
        for (int other = port; other >= 0; --other) {
            const complex_row overlap = overlap_of(cells, symbols, other, port);
            gram.set(other, port, row_math().inner(ones, overlap));
            energies[port] = gram.real(port, port);
            if (other < port)
                for (const delay_peak& peak : grid.peaks(
                         grid.profile(overlap), alias_overlap * energies[port] * energies[other]))
                    period = std::min(period, std::abs(peak.delay));
        }
    }
    // With less of its energy left to itself, a port's error is 13 dB above what the fit assumes.
    constexpr float least_own_share = 0.05f;
    kernels::hermitian().eliminate(gram, n_ports, std::numeric_limits<float>::min());
    for (int port = 0; port < n_ports; ++port)
        if (!(gram.real(port, port) > least_own_share * energies[port]))
            return 0;
    return period;
}

//! Which links the known cells of more and more symbols measure.
class link_coverage
{
public:
    explicit link_coverage(const cell_map& cells)
        : is_known(complex_row::zeros(cells.n_ports() * cells.carriers().width())),
          d_width(cells.carriers().width()), d_n_ports(d_width), d_n_measured(d_width)
    {
    }

    //! A cell measures one more link on its carrier, while there are ports left to measure.
    void add(const symbol_map& map)
    {
        for (const int index : map.known_indices) {
            int n_sending = 0;
            for (int at = index; at < is_known.width(); at += d_width) {
                if (map.known[at] == 0.0f)
                    continue;
                ++n_sending;
                d_n_ports[index] += is_known[at] == 0.0f;
                is_known.set(at, 1);
            }
            has_overlap |= n_sending > 1;
            const int is_new = d_n_measured[index] < d_n_ports[index];
            d_n_measured[index] += is_new;
            count += is_new;
        }
    }

    //! For each port, 1 on the carriers on which it has a known cell.
    complex_row is_known;
    int count = 0;
    bool has_overlap = false;

private:
    int d_width;
    list<int> d_n_ports, d_n_measured;
};

} // namespace

delay_window widest_window(const frame_format& format, const options& opt, prior kind)
{
    if (opt.delay_range)
        return { opt.delay_range->first, opt.delay_range->second };
    const double prefix = mean_prefix(format);
    const double margin = std::max({ prefix / 2, format.fft_len() / 32.0, 2.0 });
    // A tap on the grid costs its noise even where there is no echo.
    const double latest = kind == prior::adaptive
                              ? std::max(prefix + margin, latest_echo * prefix + 2)
                              : prefix + margin;
    return within_period({ -margin, latest }, format.fft_len() - 1);
}

pilot_plan::pilot_plan(const cell_map& cells, const options& opt, fft_plans& plans)
{
    const band& carriers = cells.carriers();
    link_coverage links(cells);
    list<int> coverage, n_known_within;
    int n_known = 0;
    for (int symbol = 0; symbol < cells.n_symbols(); ++symbol) {
        if (cells[symbol].n_known() == 0)
            continue;
        symbols.push_back(symbol);
        n_known += cells[symbol].n_known();
        if (size_of(symbols) > longest_pattern * cells.n_ports())
            continue;
        links.add(cells[symbol]);
        coverage.push_back(links.count);
        n_known_within.push_back(n_known);
    }
    if (n_known < least_known_cells * cells.n_ports())
        return;
    list<delay_peak> aliases;
    for (int port = 0; port < cells.n_ports(); ++port) {
        const real_row is_known = row_math().powers(*part(links.is_known, port, carriers.width()));
        const int n_carriers = row_math().count_positive(is_known);
        if (n_carriers == 0)
            return;
        if (n_carriers > 1 && 3 * n_carriers <= 2 * carriers.count)
            for (const delay_peak& alias : aliases_of({ is_known }, carriers, plans))
                aliases.push_back(alias);
    }

    int length = 1;
    while (coverage[length - 1] < least_coverage * links.count)
        ++length;
    // A neighbour gives the offset for less work than the leakage within one symbol does.
    // And until a carrier comes again, an offset looks like paths at other delays.
    const bool repeats = coverage[length - 1] < n_known_within[length - 1];
    if (!repeats && size_of(symbols) > length && (length > 1 || symbols[1] == symbols[0] + 1))
        ++length;
    int longest = std::min(size_of(symbols), most_head_symbols);
    while (longest > length &&
           cells.time(symbols[longest - 1]) - cells.time(symbols[0]) > longest_head)
        --longest;
    for (; length < longest; length *= head_growth)
        head_lengths.push_back(length);
    head_lengths.push_back(longest);

    ports_overlap = links.has_overlap;
    delay_period = ports_overlap ? port_period(cells, symbols, plans) : carriers.fft_len;
    mixes_ports = ports_overlap && delay_period < 2 * carriers.resolution();
    if (mixes_ports)
        delay_period = carriers.fft_len;
    for (const delay_peak& alias : aliases)
        if (alias.power > alias_overlap)
            delay_period = std::min(delay_period, alias.delay);
    const auto searches = [&](prior kind) {
        const delay_window widest = widest_window(cells.format(), opt, kind);
        const double unaliased = delay_period - std::min(delay_period / 8, carriers.resolution());
        const bool is_bound = !opt.delay_range && delay_period < carriers.fft_len;
        return std::pair(
            delay_search(carriers, is_bound ? within_period(widest, unaliased) : widest, plans),
            delay_search(carriers, widest, plans));
    };
    std::tie(by_pilots, by_all) = searches(prior::adaptive);
    if (!opt.delay_range)
        by_pilots.usual = by_all.usual = { -carriers.resolution(),
                                           mean_prefix(cells.format()) + carriers.resolution() };
    for (const delay_peak& alias : aliases)
        if (alias.delay < by_pilots.window.span())
            by_pilots.alias_level = std::max(by_pilots.alias_level, alias.power);
    std::tie(prior_by_pilots, prior_by_all) =
        opt.prior == prior::adaptive ? std::pair(by_pilots, by_all) : searches(opt.prior);
}

} // namespace gr::sparsechan
