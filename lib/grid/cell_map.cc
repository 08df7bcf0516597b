// SPDX-License-Identifier: GPL-3.0-or-later
#include "grid/cell_map.h"

#include "grid/used_bins.h"
#include "kernels/stacks.h"

#include <gnuradio/sparsechan/limits.h>

#include <cmath>
#include <cstring>
#include <numeric>

namespace gr::sparsechan {
namespace {

//! After how many symbols the three lists repeat together; past any frame's end, if they do not.
std::int64_t common_period(const frame_format& format)
{
    constexpr std::int64_t never = std::int64_t{ 1 } << 32;
    std::int64_t period = 1;
    for (const std::size_t length :
         { format.occupied_carriers().size(), format.pilot_carriers().size(),
           format.pilot_symbols().size() })
        period = std::min(never, std::lcm(period, static_cast<std::int64_t>(length)));
    return period;
}

} // namespace

cell_map::cell_map(const frame_format& format)
    : d_format(format), d_format_bins(bins_in_use(format)), d_period(common_period(format))
{
    const auto& points = format.constellation();
    d_alphabets = { d_cache.find(points.data(), static_cast<int>(points.size())) };
}

frame_status cell_map::describe(const frame_view& frame)
{
    const auto outside = [&](const auto& tag) {
        return tag.symbol < 0 || tag.symbol >= frame.n_symbols;
    };
    const std::vector<int>& numbers = frame.symbol_numbers;
    const bool is_numbered =
        numbers.empty() ||
        (size_of(numbers) >= frame.n_symbols && numbers.front() >= 0 &&
         std::adjacent_find(numbers.begin(), numbers.end(), std::greater_equal()) == numbers.end());
    if (frame.symbols_skipped < 0 || !is_numbered ||
        std::any_of(frame.pilots.begin(), frame.pilots.end(), outside) ||
        std::any_of(frame.constellations.begin(), frame.constellations.end(), outside) ||
        !assign_alphabets(frame))
        return frame_status::bad_tag;

    if (is_like_last_frame(frame))
        return frame_status::ok;
    d_last.n_symbols = 0;
    set_band(frame);
    if (d_band.count <= 0)
        return frame_status::nothing_known;
    assign_symbols(frame);
    for (const auto& pilots : frame.pilots)
        if (!add_pilots(pilots))
            return frame_status::bad_tag;
    if (frame.last_symbol_cells && frame.n_symbols > d_format.n_sync_words())
        empty_last_cells(frame);
    remember(frame);
    return frame_status::ok;
}

void cell_map::leave_out(int symbol)
{
    symbol_map& map = own_copy(symbol);
    map.known = nothing_known();
    map.is_data = real_row(d_band.count, 0);
    count_cells(map);
    d_last.n_symbols = 0;
    ++d_version;
}

//! Most streams repeat their tags, and then the rows and all plans made from them can stay.
bool cell_map::is_like_last_frame(const frame_view& frame) const
{
    if (frame.n_symbols != d_last.n_symbols || frame.symbols_skipped != d_last.symbols_skipped ||
        frame.last_symbol_cells != d_last.last_symbol_cells ||
        frame.symbol_numbers != d_last.symbol_numbers ||
        frame.pilots.size() != d_last.pilot_symbols.size())
        return false;
    const auto n_cells = static_cast<std::size_t>(d_format.fft_len()) * n_ports();
    for (std::size_t row = 0; row < frame.pilots.size(); ++row)
        if (frame.pilots[row].symbol != d_last.pilot_symbols[row] ||
            std::memcmp(frame.pilots[row].cells, &d_last.pilot_cells[row * n_cells],
                        n_cells * sizeof(gr_complex)) != 0)
            return false;
    return true;
}

void cell_map::remember(const frame_view& frame)
{
    d_last.n_symbols = frame.n_symbols;
    d_last.symbols_skipped = frame.symbols_skipped;
    d_last.last_symbol_cells = frame.last_symbol_cells;
    d_last.pilot_symbols.clear();
    d_last.pilot_cells.clear();
    for (const auto& pilots : frame.pilots) {
        d_last.pilot_symbols.push_back(pilots.symbol);
        d_last.pilot_cells.insert(d_last.pilot_cells.end(), pilots.cells,
                                  pilots.cells + std::ptrdiff_t{ n_ports() } * d_format.fft_len());
    }
}

band cell_map::format_band() const
{
    const int fft_len = d_format.fft_len();
    if (d_format_bins.empty())
        return { fft_len, fft_len, -fft_len };
    return { fft_len, d_format_bins.front(), d_format_bins.back() + 1 - d_format_bins.front() };
}

void cell_map::set_band(const frame_view& frame)
{
    const band own = format_band();
    const int fft_len = own.fft_len;
    int first = own.first, last = own.first + own.count - 1;
    for (const auto& pilots : frame.pilots) {
        for (std::ptrdiff_t port = 0; port < n_ports(); ++port) {
            const gr_complex* cells = pilots.cells + port * fft_len;
            for (int bin = 0; bin < first; ++bin)
                if (cells[bin] != 0.0f)
                    first = bin;
            for (int bin = fft_len - 1; bin > last; --bin)
                if (cells[bin] != 0.0f)
                    last = bin;
        }
    }
    const band needed{ fft_len, first, last + 1 - first };
    if (!(needed == d_band) || d_format_symbols.size() > std::size_t(d_format.max_symbols())) {
        d_band = needed;
        d_format_symbols.clear();
    }
}

void cell_map::assign_symbols(const frame_view& frame)
{
    ++d_version;
    d_n_own = 0;

    d_symbols.resize(frame.n_symbols);
    for (int symbol = 0; symbol < frame.n_symbols; ++symbol)
        d_symbols[symbol] = &format_symbol(symbol, frame.symbols_skipped);

    const double fft_len = d_format.fft_len();
    const std::vector<int>& numbers = frame.symbol_numbers;
    if (!numbers.empty() || !d_last.symbol_numbers.empty())
        d_times.clear();
    d_last.symbol_numbers = numbers;
    for (int row = size_of(d_times); row < frame.n_symbols; ++row) {
        const int symbol = numbers.empty() ? row : numbers[row];
        const auto start =
            d_format.symbol_start(symbol) + d_format.cp_len_at(symbol) - d_format.cp_len_at(0);
        d_times.push_back((static_cast<double>(start) + (fft_len - 1) / 2) / fft_len);
    }
    d_is_used = real_row(d_band.count, 0);
    for (int bin : d_format_bins)
        d_is_used[bin - d_band.first] = 1;
}

bool cell_map::assign_alphabets(const frame_view& frame)
{
    d_alphabets.resize(1);
    d_symbol_alphabets.assign(frame.n_symbols, d_alphabets.front().get());
    for (auto change = frame.constellations.begin(); change != frame.constellations.end();
         ++change) {
        if (change->n_points < 0 ||
            constellation_fault(change->points, change->n_points) != nullptr)
            return false;
        d_alphabets.push_back(d_cache.find(change->points, change->n_points));
        const int end =
            change + 1 == frame.constellations.end() ? frame.n_symbols : (change + 1)->symbol;
        for (int symbol = change->symbol; symbol < end; ++symbol)
            d_symbol_alphabets[symbol] = d_alphabets.back().get();
    }
    return true;
}

const symbol_map& cell_map::format_symbol(int symbol, int symbols_skipped)
{
    const int n_sync_words = d_format.n_sync_words();
    const std::int64_t key =
        symbol < n_sync_words
            ? symbol - n_sync_words
            : (std::int64_t{ symbol } - n_sync_words + symbols_skipped) % d_period;
    const auto [place, is_new] = d_format_symbols.try_emplace(key);
    symbol_map& map = place->second;
    if (!is_new)
        return map;

    map.known = nothing_known();
    map.is_data = real_row(d_band.count, 0);
    if (symbol < n_sync_words) {
        map.known = on_band(d_format.sync_words()[symbol].data());
    } else {
        const auto set = static_cast<int>(key);
        for (int carrier : d_format.occupied_carriers_at(set))
            map.is_data[d_format.bin(carrier) - d_band.first] = 1;
        const gr_complex* value = d_format.pilot_symbols_at(set).data();
        for (int port = 0; port < n_ports(); ++port) {
            for (int carrier : d_format.pilot_carriers_at(set)) {
                const int index = d_format.bin(carrier) - d_band.first;
                map.known.set(port * d_band.width() + index, *value++);
                map.is_data[index] = 0;
            }
        }
    }
    count_cells(map);
    return map;
}

symbol_map& cell_map::own_copy(int symbol)
{
    if (d_n_own == d_own_symbols.size())
        d_own_symbols.emplace_back();
    symbol_map& copy = d_own_symbols[d_n_own++];
    copy.known = d_symbols[symbol]->known;
    copy.is_data = d_symbols[symbol]->is_data;
    d_symbols[symbol] = &copy;
    return copy;
}

bool cell_map::add_pilots(const frame_view::pilot_row& pilots)
{
    symbol_map& map = own_copy(pilots.symbol);
    const complex_row cells = on_band(pilots.cells);
    for (int index = 0; index < d_band.count; ++index) {
        bool is_known = false;
        for (int at = index; at < cells.width(); at += d_band.width())
            is_known |= cells[at] != 0.0f;
        if (!is_known)
            continue;
        for (int at = index; at < cells.width(); at += d_band.width())
            map.known.set(at, cells[at]);
        map.is_data[index] = 0;
        d_is_used[index] = 1;
    }
    count_cells(map);
    const auto n_known = static_cast<float>(map.n_known());
    return map.known_energy <= n_known * limits::max_cell_power &&
           (n_known == 0 || map.known_energy >= limits::min_cell_power);
}

void cell_map::empty_last_cells(const frame_view& frame)
{
    const int last = frame.n_symbols - 1;
    const auto set =
        (std::int64_t{ last } - d_format.n_sync_words() + frame.symbols_skipped) % d_period;
    const auto& carriers = d_format.occupied_carriers_at(static_cast<int>(set));
    symbol_map& map = own_copy(last);
    for (std::size_t cell = std::max(0, *frame.last_symbol_cells); cell < carriers.size(); ++cell)
        map.is_data[d_format.bin(carriers[cell]) - d_band.first] = 0;
    count_cells(map);
}

complex_row cell_map::on_band(const gr_complex* cells) const
{
    return stacked(n_ports(), [&](std::ptrdiff_t port) {
        return kernels::row_math().read(cells + port * d_band.fft_len,
                                        { d_band.fft_len, d_band.first, d_band.count }, 1);
    });
}

void cell_map::count_cells(symbol_map& map) const
{
    map.known_powers = summed(kernels::row_math().powers(map.known), d_band.width(), n_ports());
    map.known_indices.resize(d_band.count);
    int n_known = 0, n_data = 0;
    float known_energy = 0;
    for (int index = 0; index < d_band.count; ++index) {
        const float energy = map.known_powers[index];
        map.known_indices[n_known] = index;
        n_known += energy > 0;
        n_data += map.is_data[index] > 0;
        known_energy += energy;
    }
    map.known_indices.resize(n_known);
    map.n_data = n_data;
    map.known_energy = known_energy;
}

} // namespace gr::sparsechan
