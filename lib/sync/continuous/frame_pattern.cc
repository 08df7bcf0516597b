// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/frame_pattern.h"

#include "em/require.h"
#include "kernels/fft_plans.h"
#include "kernels/median.h"
#include "sync/continuous/clicks.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace gr::sparsechan {
namespace {

//! With so many known cells a sounding shows a path at any SNR that is of use.
constexpr std::size_t ample_cells = 48;
//! The clocks that prefixes give keep so many symbols in phase; those found without, fewer.
constexpr int most_joined = 8, most_joined_without_prefix = 3;
//! A head ends with so many known cells, or so many symbols.
constexpr std::size_t head_cells = 2048;
constexpr int most_head_symbols = 64;
//! The flywheel gets soundings with so many cells in all, within these bounds on their number.
constexpr std::size_t tracked_cells = 2048, least_tracked = 4, most_tracked = 32;

//! After how many symbols the format's lists all begin again, if that is within \p most.
int cycle_of(const frame_format& format, int most)
{
    std::int64_t cycle = 1;
    for (const std::size_t size : { format.cp_len().size(), format.occupied_carriers().size(),
                                    format.pilot_carriers().size(), format.pilot_symbols().size() })
        cycle = std::min<std::int64_t>(std::lcm(cycle, static_cast<std::int64_t>(size)), most);
    return static_cast<int>(cycle);
}

std::vector<gr_complex> known_cells(const frame_format& format, int symbol)
{
    const int index = symbol - format.n_sync_words();
    if (index < 0) {
        const auto word = format.sync_words()[symbol].begin();
        return { word, word + format.fft_len() };
    }
    std::vector<gr_complex> row(format.fft_len());
    const std::vector<int>& carriers = format.pilot_carriers_at(index);
    for (std::size_t at = 0; at < carriers.size(); ++at)
        row[format.bin(carriers[at])] = format.pilot_symbols_at(index)[at];
    return row;
}

} // namespace

frame_pattern::frame_pattern(const frame_format& format, const settings& given)
    : has_sync_words(format.n_sync_words() > 0), d_frame_len(given.frame_len)
{
    const double scale = given.oversampling;
    const int fft_len = format.fft_len();
    const int guard = *std::min_element(format.cp_len().begin(), format.cp_len().end());
    require(
        d_frame_len >= std::max(1, format.n_sync_words()) && d_frame_len <= format.max_symbols(),
        "frame_len", "counts the sync words, and must be from ", std::max(1, format.n_sync_words()),
        " to ", format.max_symbols(), ", not ", d_frame_len);
    require(guard > 0, "cp_len", "must be above 0, since symbols are found by their guards");
    require(!given.zero_padded || format.cp_len().size() == 1, "cp_len",
            "must be one number with zero_padded");
    shape = { static_cast<int>(std::lround(scale * fft_len)),
              static_cast<int>(std::lround(scale * guard)), fft_len, given.zero_padded };
    // The response is that of an FFT of the format's own length.
    shape.gain = static_cast<float>(1 / scale);
    const occupied_band used = occupied_band::of(format);
    lowest_carrier = static_cast<int>(std::ceil(used.lowest * fft_len));
    highest_carrier = static_cast<int>(std::floor(used.highest * fft_len));

    for (int symbol = 0; symbol < d_frame_len; ++symbol)
        windows.push_back(scale *
                          static_cast<double>(format.symbol_start(symbol) +
                                              (given.zero_padded ? 0 : format.cp_len_at(symbol))));
    length = scale * static_cast<double>(format.symbol_start(d_frame_len));
    period = length + scale * given.pause;
    symbol_len = length / d_frame_len;
    const int cycle = cycle_of(format, d_frame_len);
    const bool is_seamless = !has_sync_words && given.pause == 0 && d_frame_len % cycle == 0;
    repeat_len = is_seamless ? cycle : static_cast<int>(std::lround(period / symbol_len));

    choose_head(format);
    choose_tracked(format);
    if (given.is_sound) {
        choose_segments(format);
        shape.blanks_clicks = !has_peaks(format);
    }
}

bool frame_pattern::has_peaks(const frame_format& format) const
{
    fft_plans plans;
    return std::any_of(d_rows.begin(), d_rows.end(), [&](const auto& row) {
        const int index = row.first - format.n_sync_words();
        const int n_data = index < 0 ? 0 : size_of(format.occupied_carriers_at(index));
        return sounds_like_clicks(row.second, n_data, plans);
    });
}

std::vector<int> frame_pattern::known_carriers(const frame_format& format, int symbol) const
{
    const std::vector<gr_complex> row = known_cells(format, symbol % d_frame_len);
    std::vector<int> bins;
    for (int bin = 0; bin < size_of(row); ++bin)
        if (row[bin] != gr_complex(0))
            bins.push_back(bin);
    return bins;
}

//! A group goes on while its symbols bring mostly new carriers, or it has too few cells.
std::vector<frame_pattern::symbol_group> frame_pattern::resolving_groups(const frame_format& format,
                                                                         int n_symbols) const
{
    const int longest = shape.zero_padded ? most_joined_without_prefix : most_joined;
    std::vector<symbol_group> groups;
    std::set<int> covered;
    std::size_t n_cells = 0;
    for (int symbol = 0; symbol < n_symbols; ++symbol) {
        const std::vector<int> bins = known_carriers(format, symbol);
        if (bins.empty())
            continue;
        const auto n_old = static_cast<std::size_t>(std::count_if(
            bins.begin(), bins.end(), [&](int bin) { return covered.count(bin) > 0; }));
        const int span = groups.empty() ? n_symbols : symbol - groups.back().front();
        const bool joins = !groups.empty() && symbol % d_frame_len != 0 &&
                           ((2 * n_old < bins.size() && span < most_joined) ||
                            (n_cells < ample_cells && span < longest));
        if (!joins) {
            groups.emplace_back();
            covered.clear();
            n_cells = 0;
        }
        groups.back().push_back(symbol);
        covered.insert(bins.begin(), bins.end());
        n_cells += bins.size();
    }
    // The last may have been cut short.
    if (groups.size() > 1 && groups.back().size() < groups[groups.size() - 2].size())
        groups.pop_back();
    return groups;
}

double frame_pattern::delay_span_of(const frame_format& format, const symbol_group& group) const
{
    std::set<int> covered;
    for (const int symbol : group)
        for (const int bin : known_carriers(format, symbol))
            covered.insert(bin);
    std::vector<int> spacings(covered.size());
    std::adjacent_difference(covered.begin(), covered.end(), spacings.begin());
    spacings.front() = spacings.size() > 1 ? spacings.back() : shape.n_bins;
    return static_cast<double>(shape.fft_len) / median_of(std::move(spacings));
}

//! Those that resolve the guard would lose that by being mixed with those that do not.
std::vector<frame_pattern::symbol_group>
frame_pattern::finest(const frame_format& format, std::vector<symbol_group> groups) const
{
    const auto is_coarse = [&](const symbol_group& group) {
        return delay_span_of(format, group) < shape.guard_len;
    };
    if (!std::all_of(groups.begin(), groups.end(), is_coarse))
        groups.erase(std::remove_if(groups.begin(), groups.end(), is_coarse), groups.end());
    return groups;
}

sounding_set frame_pattern::make_set(const frame_format& format,
                                     const std::vector<symbol_group>& groups)
{
    sounding_set made;
    for (const symbol_group& group : groups) {
        made.delay_span = std::max(made.delay_span, delay_span_of(format, group));
        sounding& own = made.soundings.emplace_back();
        for (const int symbol : group) {
            const int index = symbol % d_frame_len, frame = symbol / d_frame_len;
            const auto row = d_rows.try_emplace(index, known_cells(format, index)).first;
            own.push_back({ frame * period + windows[index], row->second.data() });
        }
    }
    return made;
}

void frame_pattern::choose_head(const frame_format& format)
{
    // Sync words may open a burst, after which nothing need follow.
    const int least_len =
        has_sync_words || repeat_len == 1 ? 1 : std::min(2 * repeat_len, 2 * most_joined);
    symbol_group known;
    std::size_t n_cells = 0;
    for (; head_len < most_head_symbols || known.empty(); ++head_len) {
        const bool frame_is_over = head_len >= d_frame_len;
        if (frame_is_over && (has_sync_words || known.empty()))
            break;
        if (head_len >= least_len && n_cells >= (frame_is_over ? head_cells / 4 : head_cells))
            break;
        if (const std::size_t count = known_carriers(format, head_len).size(); count > 0) {
            known.push_back(head_len);
            n_cells += count;
        }
    }
    require(n_cells > 0, "pilot_carriers", "a frame needs pilots or sync words to be found by");
    head_len = known.back() + 1;

    std::vector<symbol_group> apart, joined;
    const int longest = shape.zero_padded ? most_joined_without_prefix : most_joined;
    for (const int symbol : known) {
        apart.push_back({ symbol });
        if (joined.empty() || symbol - joined.back().front() >= longest)
            joined.emplace_back();
        joined.back().push_back(symbol);
    }
    const bool is_dense = n_cells >= ample_cells * known.size();
    head_apart = make_set(
        format, is_dense || shape.zero_padded ? apart : resolving_groups(format, head_len));
    head_joined = make_set(format, joined);
    // A next frame that is not there would drown the interference that these are to show.
    head_resolved =
        make_set(format, finest(format, resolving_groups(format, std::min(head_len, d_frame_len))));
}

void frame_pattern::choose_tracked(const frame_format& format)
{
    std::vector<symbol_group> groups = finest(format, resolving_groups(format, d_frame_len));

    const std::size_t n_cells =
        groups.back().size() * known_carriers(format, groups.back().front()).size();
    const std::size_t wanted = std::clamp(tracked_cells / n_cells, least_tracked, most_tracked);
    // The first two are neighbours, which leaves no doubt of the offset.
    std::vector<symbol_group> chosen{ groups.front() };
    const std::size_t count = std::min(wanted, groups.size());
    for (std::size_t at = 1; at < count; ++at)
        chosen.push_back(groups[at == 1 ? 1 : 1 + (at - 1) * (groups.size() - 2) / (count - 2)]);
    if (count == 1)
        for (int& symbol : chosen.emplace_back(groups.front()))
            symbol += d_frame_len;
    tracked = make_set(format, chosen);
    // The windows are placed by these, so none may show a path twice.
    for (const symbol_group& group : chosen)
        tracked.delay_span = std::min(tracked.delay_span, delay_span_of(format, group));
}

void frame_pattern::choose_segments(const frame_format& format)
{
    const int segment_len = size_of(resolving_groups(format, d_frame_len).back());
    if (segment_len == d_frame_len || d_frame_len % segment_len != 0 || format.cp_len().size() > 1)
        return;
    double span = shape.fft_len;
    for (int first = 0; first < d_frame_len; first += segment_len) {
        std::vector<symbol_group> pair(2);
        for (int symbol = 0; symbol < 2 * segment_len; ++symbol)
            pair[symbol / segment_len].push_back(first + symbol);
        const auto is_unknown = [&](int symbol) { return known_carriers(format, symbol).empty(); };
        if (std::any_of(pair[0].begin(), pair[0].end(), is_unknown) ||
            is_unknown((first + segment_len) % d_frame_len))
            return segments.clear();
        span = std::min(span, delay_span_of(format, pair[0]));
        for (sounding& own : segments.emplace_back(make_set(format, pair)).soundings)
            for (known_symbol& symbol : own)
                symbol.window -= first * symbol_len;
    }
    // A segment that resolves less than the frame does would misplace the windows. Silent guards
    // need no placing once the search has.
    if (!shape.zero_padded && span < std::min<double>(shape.guard_len, tracked.delay_span))
        return segments.clear();
    for (sounding_set& segment : segments)
        segment.delay_span = span;
}

} // namespace gr::sparsechan
