// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/require.h"

#include <gnuradio/sparsechan/frame_format.h>
#include <gnuradio/sparsechan/limits.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace gr::sparsechan {
namespace {

// The defaults of gnuradio.digital.ofdm_tx follow: the carriers and pilots of 802.11a.
const std::vector<int> stock_pilot_carriers = { -21, -7, 7, 21 };

carrier_sets stock_occupied_carriers()
{
    std::vector<int> carriers;
    for (int carrier = -26; carrier <= 26; ++carrier)
        if (carrier != 0 && std::abs(carrier) != 7 && std::abs(carrier) != 21)
            carriers.push_back(carrier);
    return { carriers };
}

//! The signs are the 127 bits of x^7 + x^4 + 1, started from all ones.
symbol_sets stock_pilot_symbols()
{
    symbol_sets sets;
    for (unsigned state = 0x7f; sets.size() < 127;) {
        const unsigned bit = ((state >> 6) ^ (state >> 3)) & 1;
        state = (state << 1) | bit;
        const float sign = bit ? -1 : 1;
        sets.push_back({ sign, sign, sign, -sign });
    }
    return sets;
}

//! ofdm_tx draws the signs with NumPy's Mersenne Twister, seeded with 42 for each word.
symbol_sets stock_sync_words(int fft_len, const carrier_sets& occupied, const carrier_sets& pilots)
{
    std::vector<bool> active(fft_len);
    for (const auto* carriers : { &occupied.front(), &pilots.front() })
        for (int carrier : *carriers)
            active[(carrier + fft_len) % fft_len] = true;

    symbol_sets words(2, std::vector<gr_complex>(fft_len));
    std::mt19937 first_signs(42), second_signs(42);
    for (int index = 0; index < fft_len; ++index) {
        if (!active[index])
            continue;
        const int bin = (index + fft_len / 2) % fft_len;
        if (index % 2 == 1)
            words[0][bin] = first_signs() & 1 ? -std::sqrt(2.0f) : std::sqrt(2.0f);
        words[1][bin] = second_signs() & 1 ? -1 : 1;
    }
    words[1][fft_len / 2] = 0;
    return words;
}

const char* magnitude_fault(const gr_complex* values, std::size_t count)
{
    float largest = 0;
    for (const gr_complex* value = values; value != values + count; ++value) {
        if (!std::isfinite(value->real()) || !std::isfinite(value->imag()))
            return "has a value that is not finite";
        largest = std::max(largest, std::norm(*value));
    }
    const bool is_usable =
        largest == 0 || (largest >= limits::min_cell_power && largest <= limits::max_cell_power);
    return is_usable ? nullptr : "must have a largest magnitude from 1e-6 to 1e6";
}

const char* magnitude_fault(const std::vector<gr_complex>& values)
{
    return magnitude_fault(values.data(), values.size());
}

template <class Set>
std::vector<Set> at_least_one(std::vector<Set> sets)
{
    if (sets.empty())
        sets.emplace_back();
    return sets;
}

carrier_sets signed_carriers(carrier_sets sets, int fft_len, const char* name, bool is_default)
{
    const char* hint = is_default ? " (the default list is for fft_len 64: give your own)" : "";
    std::vector<std::size_t> last_set_with(fft_len, sets.size());
    for (std::size_t set = 0; set < sets.size(); ++set) {
        for (int& carrier : sets[set]) {
            require(carrier >= -(fft_len / 2) && carrier < fft_len, name, "carrier ", carrier,
                    " is outside an FFT of length ", fft_len, hint);
            const int given = carrier;
            if (carrier >= (fft_len + 1) / 2)
                carrier -= fft_len;
            std::size_t& seen = last_set_with[carrier + fft_len / 2];
            require(seen != set, name, "carrier ", given, " is twice in set ", set, hint);
            seen = set;
        }
    }
    return at_least_one(std::move(sets));
}

std::string for_each_port(int ports)
{
    return ports == 1 ? "" : " for each of " + std::to_string(ports) + " ports";
}

void check_pilots(const carrier_sets& carriers, const symbol_sets& symbols, int ports)
{
    // Two cycles bring together every pair of sets whose places agree modulo this.
    const std::size_t period = std::gcd(carriers.size(), symbols.size());
    const auto check_pair = [&](std::size_t carrier_set, std::size_t symbol_set) {
        require(ports * carriers[carrier_set].size() == symbols[symbol_set].size(), "pilot_symbols",
                "set ", symbol_set, " has ", symbols[symbol_set].size(),
                " values, but goes with set ", carrier_set, " of pilot_carriers, which has ",
                carriers[carrier_set].size(), for_each_port(ports));
    };
    for (std::size_t set = 0; set < carriers.size(); ++set)
        check_pair(set, set % period);
    for (std::size_t set = 0; set < symbols.size(); ++set) {
        check_pair(set % period, set);
        require(magnitude_fault(symbols[set]) == nullptr, "pilot_symbols", "set ", set, " ",
                magnitude_fault(symbols[set]));
    }
}

void check_sync_words(const symbol_sets& words, int fft_len, int ports)
{
    for (std::size_t index = 0; index < words.size(); ++index) {
        const auto& word = words[index];
        require(word.size() == static_cast<std::size_t>(fft_len) * ports, "sync_words", "word ",
                index, " has ", word.size(), " values, not fft_len = ", fft_len,
                for_each_port(ports));
        require(magnitude_fault(word) == nullptr, "sync_words", "word ", index, " ",
                magnitude_fault(word));
    }
}

/*!
 * No receiver can tell apart ports of which one sends a mixture of what the others send. Finer
 * doubts depend on the frame and on the delays searched, and flag the frame.
 */
void check_ports_differ(const symbol_sets& sync_words, const symbol_sets& pilot_symbols, int ports)
{
    // Of a port's energy: a difference any smaller is lost in the noise of every radio.
    constexpr double least_share = 1e-6;
    std::complex<double> gram[limits::max_ports][limits::max_ports] = {};
    for (const symbol_sets* sets : { &sync_words, &pilot_symbols })
        for (const auto& set : *sets)
            for (std::size_t cell = 0, count = set.size() / ports; cell < count; ++cell)
                for (int row = 0; row < ports; ++row)
                    for (int column = 0; column < ports; ++column)
                        gram[row][column] += std::complex<double>(set[row * count + cell]) *
                                             std::conj<double>(set[column * count + cell]);
    std::vector<double> energies(ports);
    for (int port = 0; port < ports; ++port)
        energies[port] = gram[port][port].real();
    if (*std::max_element(energies.begin(), energies.end()) == 0)
        return; // Pilots may come with each frame.

    // Elimination leaves, of each port's energy, what the ports before it cannot imitate.
    for (int port = 0; port < ports; ++port) {
        require(energies[port] > 0, "ports", "port ", port,
                " is silent in all sync words and pilots");
        require(gram[port][port].real() > least_share * energies[port], "ports",
                "the sync words and pilots cannot tell port ", port,
                " from those before it: let the ports take turns, or give each a code");
        for (int row = port + 1; row < ports; ++row)
            for (int column = port + 1; column < ports; ++column)
                gram[row][column] -= gram[row][port] * gram[port][column] / gram[port][port].real();
    }
}

template <class Set>
const Set& cycled(const std::vector<Set>& sets, int index)
{
    return sets[static_cast<std::size_t>(index) % sets.size()];
}

} // namespace

const char* constellation_fault(const gr_complex* points, std::size_t count)
{
    if (count > limits::max_constellation_points)
        return "has more than 4096 points";
    if (const char* fault = magnitude_fault(points, count))
        return fault;
    if (count > 0 && std::all_of(points, points + count, [](auto p) { return std::norm(p) == 0; }))
        return "has no point but zero";
    return nullptr;
}

frame_format::frame_format() : frame_format(arguments{}) {}

frame_format::frame_format(arguments given)
    : d_fft_len(given.fft_len), d_ports(given.ports), d_cp_len(std::move(given.cp_len)),
      d_constellation(std::move(given.constellation))
{
    require(d_fft_len >= limits::min_fft_len && d_fft_len <= limits::max_fft_len, "fft_len",
            "must be from ", limits::min_fft_len, " to ", limits::max_fft_len, ", not ", d_fft_len);
    require(d_ports >= 1 && d_ports <= limits::max_ports, "ports", "must be from 1 to ",
            limits::max_ports, ", not ", d_ports);
    require(!d_cp_len.empty(), "cp_len", "needs at least one length");
    d_cycle_starts = { 0 };
    for (int length : d_cp_len) {
        require(length >= 0 && length <= d_fft_len, "cp_len",
                "must be from 0 to fft_len = ", d_fft_len, ", not ", length);
        d_cycle_starts.push_back(d_cycle_starts.back() + length + d_fft_len);
    }

    d_occupied_carriers =
        signed_carriers(given.occupied_carriers.value_or(stock_occupied_carriers()), d_fft_len,
                        "occupied_carriers", !given.occupied_carriers);
    d_pilot_carriers =
        signed_carriers(given.pilot_carriers.value_or(carrier_sets{ stock_pilot_carriers }),
                        d_fft_len, "pilot_carriers", !given.pilot_carriers);
    const bool has_pilots = std::any_of(d_pilot_carriers.begin(), d_pilot_carriers.end(),
                                        [](const auto& set) { return !set.empty(); });
    constexpr const char* no_default =
        "has no default for several ports: give it, or an empty list";
    require(d_ports == 1 || given.pilot_symbols || !has_pilots, "pilot_symbols", no_default);
    require(d_ports == 1 || given.sync_words, "sync_words", no_default);
    d_pilot_symbols = at_least_one(
        given.pilot_symbols.value_or(has_pilots ? stock_pilot_symbols() : symbol_sets{}));
    check_pilots(d_pilot_carriers, d_pilot_symbols, d_ports);

    d_sync_words = given.sync_words
                       ? std::move(*given.sync_words)
                       : stock_sync_words(d_fft_len, d_occupied_carriers, d_pilot_carriers);
    if (d_sync_words.size() == 1 && d_sync_words.front().empty())
        d_sync_words.clear();
    check_sync_words(d_sync_words, d_fft_len, d_ports);
    if (d_ports > 1)
        check_ports_differ(d_sync_words, d_pilot_symbols, d_ports);
    require(n_sync_words() <= max_symbols(), "sync_words", "a frame holds at most ", max_symbols(),
            " symbols of this length");

    const char* fault = constellation_fault(d_constellation.data(), d_constellation.size());
    require(fault == nullptr, "constellation", fault);
}

const std::vector<int>& frame_format::occupied_carriers_at(int index) const
{
    return cycled(d_occupied_carriers, index);
}

const std::vector<int>& frame_format::pilot_carriers_at(int index) const
{
    return cycled(d_pilot_carriers, index);
}

const std::vector<gr_complex>& frame_format::pilot_symbols_at(int index) const
{
    return cycled(d_pilot_symbols, index);
}

int frame_format::cp_len_at(int symbol) const { return cycled(d_cp_len, symbol); }

std::int64_t frame_format::symbol_start(int symbol) const
{
    const int cycle = static_cast<int>(d_cp_len.size());
    return symbol / cycle * d_cycle_starts.back() + d_cycle_starts[symbol % cycle];
}

int frame_format::max_symbols() const
{
    return std::min(limits::max_frame_symbols,
                    static_cast<int>(limits::max_frame_cells / d_fft_len));
}

} // namespace gr::sparsechan
