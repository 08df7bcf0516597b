// SPDX-License-Identifier: GPL-3.0-or-later
#include "track/path_association.h"

#include <limits>
#include <tuple>

namespace gr::sparsechan::tracking {
namespace {

constexpr int most_frames_unseen = 512;

} // namespace

void path_association::assign_ids(list<traced_path>& paths, double reach, int& last_id)
{
    const auto find = [&](int id) {
        return std::find_if(d_known.begin(), d_known.end(),
                            [&](const known_path& known) { return known.id == id; });
    };
    const auto see = [](known_path& known, const traced_path& own) {
        known = { own.id, own.delay, own.doppler != 0, 0 };
    };
    for (known_path& known : d_known)
        ++known.frames_unseen;
    for (const traced_path& own : paths)
        if (const auto known = find(own.id); known != d_known.end())
            see(*known, own);

    // The likeliest pairs go first: of one kind, lately seen, and near.
    list<std::tuple<bool, bool, double, traced_path*, known_path*>> pairs;
    for (traced_path& own : paths)
        for (known_path& known : d_known)
            if (const double apart = std::abs(own.delay - known.delay); !own.id && apart < reach)
                pairs.emplace_back(known.moves != (own.doppler != 0), known.frames_unseen > 1,
                                   apart, &own, &known);
    std::sort(pairs.begin(), pairs.end());
    for (const auto& [has_changed, was_unseen, apart, own, known] : pairs) {
        if (!own->id && known->frames_unseen > 0) {
            own->id = known->id;
            see(*known, *own);
        }
    }

    for (traced_path& own : paths) {
        if (!own.id) {
            own.id = last_id = last_id % std::numeric_limits<int>::max() + 1;
            see(d_known.emplace_back(), own);
        }
    }
    const auto is_gone = [](const known_path& known) {
        return known.frames_unseen > most_frames_unseen;
    };
    d_known.erase(std::remove_if(d_known.begin(), d_known.end(), is_gone), d_known.end());
}

} // namespace gr::sparsechan::tracking
