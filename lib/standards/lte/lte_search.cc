// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/lte/lte_search.h"

#include "kernels/pool.h"

#include <algorithm>

namespace gr::sparsechan::lte {
namespace {

//! These bound the time that noise takes. A strong primary signal has a dozen images at other
//! offsets, nearly as high as itself.
constexpr int most_candidates = 32, most_candidates_per_sector = 4, most_readings = 12;
//! The search across offsets is wrong by half its step, and noise adds to that.
constexpr double rough_offset_hz = 5000;
//! Between the cells of one carrier, seen from a fast train.
constexpr double most_doppler_hz = 1500;
//! In samples: a cell that was tried this close by is not tried again.
constexpr double same_start = 2;

} // namespace

cell_search::cell_search(const std::vector<gr_complex>& samples, frame_tools& tools)
    : d_stream{ 0, size_of(samples), { samples.data() } }, d_tools(tools),
      d_primary(samples, tools.cutter.plans())
{
}

std::vector<found_cell> cell_search::anywhere(double reach_hz)
{
    std::vector<sync_candidate> candidates = d_primary.across_offsets(reach_hz);
    candidates.resize(std::min(size_of(candidates), most_candidates));
    for (const sync_candidate& candidate : candidates)
        for (const located_cell& guess : guess_cells(d_stream, candidate, {}, d_tools.cutter))
            if (const auto cell = confirm_cell(d_stream, guess, rough_offset_hz, d_tools.cutter))
                if (!at_offset(cell->sync().cfo_hz).empty() || try_candidate(cell->sync()))
                    return d_found;
    return {};
}

std::vector<found_cell> cell_search::at_offset(double cfo_hz)
{
    sync_candidate strongest;
    for (int sector = 0; sector < n_sectors; ++sector)
        if (const sync_candidate own = d_primary.refined(sector, cfo_hz);
            own.power > strongest.power)
            strongest = own;
    std::vector<sync_candidate> candidates;
    for (int sector = 0; sector < n_sectors; ++sector)
        for (const sync_candidate& own :
             d_primary.others(sector, strongest, most_candidates_per_sector))
            candidates.push_back(own);
    std::stable_sort(candidates.begin(), candidates.end(),
                     [](const auto& a, const auto& b) { return a.power > b.power; });

    for (std::size_t next = 0; next < candidates.size(); ++next) {
        if (!try_candidate(candidates[next]))
            continue;
        // The cell may have hidden others of its mast, whose primary signals come with its own.
        for (int sector = 0; sector < n_sectors; ++sector) {
            candidates.push_back(candidates[next]);
            candidates.back().sector = sector;
        }
    }
    return d_found;
}

bool cell_search::try_candidate(const sync_candidate& candidate)
{
    const std::vector<located_cell> known(d_found.begin(), d_found.end());
    for (const located_cell& guess : guess_cells(d_stream, candidate, known, d_tools.cutter)) {
        const auto has_its_id = [&](const located_cell& other) {
            return other.identity.id == guess.identity.id;
        };
        const auto is_same = [&](const located_cell& other) {
            return has_its_id(other) &&
                   std::abs(other.place.start - guess.place.start) < same_start;
        };
        if (size_of(d_tried) == most_readings ||
            std::any_of(known.begin(), known.end(), has_its_id) ||
            std::any_of(d_tried.begin(), d_tried.end(), is_same))
            continue;
        const auto cell = confirm_cell(d_stream, guess, most_doppler_hz, d_tools.cutter);
        if (!cell)
            continue;
        d_tried.push_back(*cell);
        if (auto found = read_mib(*cell)) {
            d_found.push_back(std::move(*found));
            return true;
        }
    }
    return false;
}

std::optional<found_cell> cell_search::read_mib(const located_cell& cell)
{
    const frame_structure& structure = cell.identity.structure;
    const cellular::numerology symbols(least_rate, carrier_spacing);
    const broadcast_decoder decoder(cell.identity);
    channel_estimate estimate;
    // Most cells have two ports. Whichever guess lets the MIB through, its CRC tells their number.
    for (const int n_ports : { 2, 1, 4 }) {
        const frame_reader reader(cell.identity, symbols, carrier_range::of_blocks(least_blocks),
                                  n_ports);
        found_cell found{ cell, {}, standard_odds(structure) };
        std::vector<std::vector<float>> soft_bits;
        for (signal_place frame : cell.frames(d_stream)) {
            frame.start -= lead_share * structure.prefix() * least_fft_len;
            if (!reader.holds_broadcast(d_stream, frame))
                continue;
            if (soft_bits.empty())
                found.place.start = frame.start + lead_share * structure.prefix() * least_fft_len;
            heard_frame heard = reader.read(d_stream, frame, found.odds, d_tools, estimate);
            learn(heard.evidence, found.odds);
            soft_bits.push_back(std::move(heard.soft_bits));
        }
        if (const auto mib = decoder.decode(soft_bits)) {
            found.mib = *mib;
            found.snr_db = estimate.snr_db;
            return found;
        }
    }
    return std::nullopt;
}

} // namespace gr::sparsechan::lte
