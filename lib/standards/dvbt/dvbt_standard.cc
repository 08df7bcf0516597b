// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/dvbt/dvbt_standard.h"

#include "em/require.h"
#include "standards/dvbt/dvbt_signalling.h"
#include "sync/continuous/pattern_follower.h"

#include <algorithm>
#include <mutex>

namespace gr::sparsechan::dvbt {
namespace {

//! A search reads two frames and a little, to be sure of one that is whole.
constexpr int search_symbols = 2 * frame_len + 8;
//! In FFT lengths. Noise then takes a fraction of the time that a signal does.
constexpr int search_spacing = 64;

//! An FFT length with one guard.
class mode
{
public:
    mode(int fft_len, int divisor, double oversampling)
        : guard_divisor(divisor),
          pattern(scattered_format(fft_len, divisor), { frame_len, 0, false, oversampling }),
          search(pattern, clock_limits::of_radios())
    {
    }

    //! Any thread may call this.
    shared_format format_for(modulation data) const
    {
        const std::lock_guard lock(d_mutex);
        shared_format& made = d_formats[{ data.bits, data.alpha }];
        if (!made)
            made = std::make_shared<frame_format>(format(fft_len(), guard_divisor, data));
        return made;
    }

    //! The signalling in so many symbols from \p place on.
    std::vector<double> listen(const stream_span& stream,
                               const signal_place& place,
                               int n_symbols,
                               frame_tools& tools) const
    {
        std::vector<double> windows(n_symbols);
        for (int symbol = 0; symbol < n_symbols; ++symbol)
            windows[symbol] = pattern.windows[0] + symbol * pattern.symbol_len;
        tools.cut(stream, place, pattern.shape, windows);
        return soft_bits(tools.cells, n_symbols, fft_len());
    }

    //! What a frame's \p soft bits say, but with the guard that it has: they may announce another.
    std::optional<parameters> parameters_in(const double* soft) const
    {
        std::optional<parameters> said = read_parameters(soft);
        if (!said || said->fft_len != fft_len())
            return std::nullopt;
        said->guard_divisor = guard_divisor;
        return said;
    }

    int fft_len() const { return pattern.shape.n_bins; }

    const int guard_divisor;
    const frame_pattern pattern;
    const pattern_search search;

private:
    mutable std::mutex d_mutex;
    mutable std::map<std::pair<int, int>, shared_format> d_formats;
};

std::vector<frame_reading::field>
fields_of(const parameters& said, bool crc_ok, std::optional<int> cell_id)
{
    const std::string name =
        said.data.bits == 2 ? "qpsk" : std::to_string(1 << said.data.bits) + "qam";
    std::vector<frame_reading::field> fields = {
        { "crc_ok", crc_ok },
        { "frame_number", long{ said.frame_number } },
        { "starts_packet", starts_a_packet(said) },
        { "fft_len", long{ said.fft_len } },
        { "guard", "1/" + std::to_string(said.guard_divisor) },
        { "modulation", name },
        { "hierarchy", long{ said.is_hierarchical ? said.data.alpha : 0 } },
        { "code_rate", std::string(said.code_rate) },
    };
    if (said.is_hierarchical)
        fields.emplace_back("code_rate_lp", std::string(said.low_code_rate));
    if (cell_id)
        fields.emplace_back("tps_cell_id", long{ *cell_id });
    return fields;
}

class multiplex : public pattern_follower
{
public:
    multiplex(const mode& own, const signal_place& first, const parameters& said)
        : pattern_follower(own.pattern, clock_limits::of_radios(), first), d_mode(own), d_said(said)
    {
    }

private:
    reader
    read_frame(const stream_span& stream, const signal_place& place, frame_tools& tools) override
    {
        // The pilots would not show that four symbols have been lost, or any multiple of that.
        // The cell's identifier is spread over two frames, so at first all is read here.
        const bool lacks_cell = d_said.cell_byte && !(d_cell_bytes[0] && d_cell_bytes[1]);
        const std::vector<double> soft =
            d_mode.listen(stream, place, lacks_cell ? frame_len : sync_symbols, tools);
        if (!has_sync_word(soft.data(), d_said.frame_number))
            return nullptr;
        if (const auto said = lacks_cell ? d_mode.parameters_in(soft.data()) : std::nullopt)
            d_cell_bytes[said->frame_number % 2] = said->cell_byte;
        const auto& [high, low] = d_cell_bytes;
        const auto cell_id = high && low ? std::optional(*high << 8 | *low) : std::nullopt;

        const parameters expected = d_said;
        d_said.frame_number = (d_said.frame_number + 1) % frames_per_superframe;
        return [&own = d_mode, place, expected,
                cell_id](const stream_span& samples, frame_tools& worker, frame_reading& reading) {
            const frame_pattern& pattern = own.pattern;
            const frame_view view = worker.cut(samples, place, pattern.shape, pattern.windows);
            std::optional<parameters> said =
                own.parameters_in(soft_bits(worker.cells, frame_len, own.fft_len()).data());
            reading.fields = fields_of(said.value_or(expected), said.has_value(), cell_id);
            estimate_frame(pattern, own.format_for(said.value_or(expected).data), place, view,
                           worker, reading);
            return true;
        };
    }

    const mode& d_mode;
    //! As the search read them, but for the number of the next frame.
    parameters d_said;
    std::array<std::optional<int>, 2> d_cell_bytes;
};

class standard : public continuous_standard
{
public:
    standard(std::optional<int> fft_len, double oversampling)
    {
        for (const int own : fft_lens)
            for (const int divisor : guard_divisors)
                if (fft_len.value_or(own) == own)
                    d_modes.emplace_back(own, divisor, oversampling);
        require(!d_modes.empty(), "fft_len", "must be 2048 or 8192, not ", fft_len.value_or(0));
    }

    occupied_band band() const override { return d_modes.front().pattern.band(); }
    void check(const options& opt) const override
    {
        // A calibration holds for one FFT length, and refuses the other when that comes.
        const mode& first = d_modes.front();
        const bool suits_first = opt.calibration.size() <=
                                 static_cast<std::size_t>(opt.antennas.size()) * first.fft_len();
        frame_estimator(*(suits_first ? first : d_modes.back()).format_for({}), opt);
    }
    double share_at_dc() const override { return d_modes.front().pattern.share_at_dc(); }

    std::int64_t search_len() const override
    {
        return std::llround(search_symbols * d_modes.back().pattern.symbol_len);
    }
    std::int64_t search_step(int n_followed, int) const override
    {
        return n_followed > 0 ? never
                              : d_backoff.step(std::int64_t{ search_spacing } *
                                               d_modes.back().pattern.shape.fft_len);
    }

    signal_list search(const stream_span& stream, const signal_list&, frame_tools& tools) override
    {
        const mode* best = nullptr;
        guard_match guards;
        for (const mode& own : d_modes)
            if (const auto match = own.search.find_guards(stream);
                match && match->evidence > guards.evidence)
                std::tie(best, guards) = std::pair(&own, *match);
        signal_list found;
        if (best != nullptr)
            if (const auto place =
                    best->search.find_frame(stream, guards, tools.opt.max_cfo, tools.cutter))
                if (auto signal = first_frame(*best, stream, *place, tools))
                    found.push_back(std::move(signal));
        d_backoff.note(best != nullptr && found.empty());
        return found;
    }

private:
    //! The pilots at \p place are those of a frame's first symbol. The signalling tells which is.
    static std::unique_ptr<followed_signal>
    first_frame(const mode& own, const stream_span& stream, signal_place place, frame_tools& tools)
    {
        const frame_pattern& pattern = own.pattern;
        const double n_held = (static_cast<double>(stream.end) - place.start) / pattern.symbol_len;
        const auto n_symbols = static_cast<int>(std::clamp(n_held + 0.25, 1.0, 2.0 * frame_len));
        const std::vector<double> soft = own.listen(stream, place, n_symbols, tools);
        for (int first = 0; first + frame_len <= n_symbols; first += pattern.repeat_len) {
            if (const std::optional<parameters> said = own.parameters_in(&soft[first])) {
                place.start = place.position(first * pattern.symbol_len);
                return std::make_unique<multiplex>(own, place, *said);
            }
        }
        return nullptr;
    }

    //! From the shortest symbols to the longest.
    std::list<mode> d_modes;
    search_backoff d_backoff;
};

} // namespace

std::unique_ptr<continuous_standard> make_standard(std::optional<int> fft_len, double oversampling)
{
    return std::make_unique<standard>(fft_len, oversampling);
}

bool can_cut_at(double oversampling)
{
    // More would let in so much of the neighbouring channels that they could hide the guards.
    constexpr double most_oversampling = 1.125, rounding = 1e-6;
    const double shortest_guard = oversampling * fft_lens.front() / guard_divisors.front();
    return oversampling > 1 && oversampling <= most_oversampling &&
           std::abs(shortest_guard - std::round(shortest_guard)) < rounding;
}

} // namespace gr::sparsechan::dvbt
