// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/parity_checks.h"

#include <algorithm>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/parity_checks.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
namespace {

using beliefs_tag = hn::CappedTag<std::int16_t, 32>;
using belief_vector = hn::Vec<beliefs_tag>;
constexpr int lanes = hn::MaxLanes(beliefs_tag());

//! A check that says more could overflow the sums of twelve.
constexpr std::int16_t surest_check = certain_belief / 2;
//! A word whose checks have not got better for so many iterations is almost always lost.
constexpr int patience = 10;

//! Where the decoder keeps things. Each column is there twice over, so any shift of it is one run.
struct workspace {
    workspace(const parity_checks& code, std::vector<std::int16_t>& room)
        : width((code.block_len + lanes - 1) / lanes * lanes), stride(2 * width)
    {
        const std::size_t n_columns = code.last_shifts.size();
        room.resize(n_columns * stride + (code.edges.size() + parity_checks::max_degree) * width);
        columns = room.data();
        updated = columns + n_columns * stride;
        messages = updated + parity_checks::max_degree * width;
    }

    std::ptrdiff_t width, stride;
    std::int16_t *columns, *updated, *messages;
};

//! How sure the sum of two bits is, from how sure they are. ln(1 + exp(-x)) is taken for a line.
HWY_INLINE belief_vector joined(belief_vector one, belief_vector other)
{
    const beliefs_tag d;
    const auto correction = [&](belief_vector x) {
        constexpr std::int16_t at_zero = 5 * beliefs_per_llr / 8;
        return hn::Max(hn::Sub(hn::Set(d, at_zero), hn::ShiftRight<2>(x)), hn::Zero(d));
    };
    const belief_vector least = hn::Min(one, other), most = hn::Max(one, other);
    return hn::Add(least,
                   hn::Sub(correction(hn::Add(most, least)), correction(hn::Sub(most, least))));
}

void update_row(const parity_checks::edge* edges,
                int degree,
                int block_len,
                const workspace& at,
                std::int16_t* messages)
{
    const beliefs_tag d;
    const belief_vector surest = hn::Set(d, surest_check);
    for (int first = 0; first < block_len; first += lanes) {
        belief_vector others[parity_checks::max_degree], before[parity_checks::max_degree];
        belief_vector signs = hn::Zero(d), so_far = surest;
        for (int e = 0; e < degree; ++e) {
            const std::int16_t* column = at.columns + edges[e].column * at.stride;
            others[e] = hn::Sub(hn::LoadU(d, column + edges[e].from_previous + first),
                                hn::LoadU(d, messages + e * at.width + first));
            signs = hn::Xor(signs, others[e]);
            before[e] = so_far;
            so_far = joined(so_far, hn::Abs(others[e]));
        }
        so_far = surest;
        for (int e = degree; e-- > 0;) {
            const belief_vector size = joined(before[e], so_far);
            const belief_vector flips = hn::ShiftRight<15>(hn::Xor(signs, others[e]));
            const belief_vector message = hn::Sub(hn::Xor(size, flips), flips);
            hn::StoreU(message, d, messages + e * at.width + first);
            hn::StoreU(hn::Add(others[e], message), d, at.updated + e * at.width + first);
            so_far = joined(so_far, hn::Abs(others[e]));
        }
    }
    // The second copy overwrites the lanes that the first had to spare.
    for (int e = 0; e < degree; ++e)
        for (const int copy : { 0, block_len })
            for (int first = 0; first < block_len; first += lanes)
                hn::StoreU(hn::LoadU(d, at.updated + e * at.width + first), d,
                           at.columns + edges[e].column * at.stride + copy + first);
}

std::size_t count_failed_checks(const parity_checks& code, const workspace& at)
{
    const beliefs_tag d;
    std::size_t count = 0;
    const parity_checks::edge* edges = code.edges.data();
    for (const int degree : code.degrees) {
        for (int first = 0; first < code.block_len; first += lanes) {
            belief_vector signs = hn::Zero(d), least = hn::Set(d, 1);
            for (int e = 0; e < degree; ++e) {
                const belief_vector own = hn::LoadU(d, at.columns + edges[e].column * at.stride +
                                                           edges[e].from_last + first);
                signs = hn::Xor(signs, own);
                least = hn::Min(least, hn::Abs(own));
            }
            // A check does not hold while one of its bits is unknown.
            const auto fails = hn::Or(hn::Lt(signs, hn::Zero(d)), hn::Eq(least, hn::Zero(d)));
            count += hn::CountTrue(d, hn::And(fails, hn::FirstN(d, code.block_len - first)));
        }
        edges += degree;
    }
    return count;
}

//! Returns the number of checks that still fail.
std::size_t iterate(const parity_checks& code, const workspace& at, int most_iterations)
{
    std::size_t n_failed = count_failed_checks(code, at);
    if (n_failed > 0)
        std::fill_n(at.messages, code.edges.size() * at.width, 0);
    std::size_t fewest = std::numeric_limits<std::size_t>::max();
    for (int done = 0, best = 0; n_failed > 0 && done < std::min(most_iterations, best + patience);
         ++done) {
        std::ptrdiff_t first = 0;
        for (const int degree : code.degrees) {
            update_row(&code.edges[first], degree, code.block_len, at,
                       at.messages + first * at.width);
            first += degree;
        }
        n_failed = count_failed_checks(code, at);
        if (n_failed < fewest) {
            fewest = n_failed;
            best = done;
        }
    }
    return n_failed;
}

bool decode_word(const parity_checks& code,
                 int most_iterations,
                 std::int16_t* beliefs,
                 std::vector<std::int16_t>& room)
{
    const workspace at(code, room);
    const int length = code.block_len;
    for (std::size_t column = 0; column < code.last_shifts.size(); ++column) {
        const std::int16_t* own = beliefs + column * length;
        std::int16_t* kept = at.columns + column * at.stride;
        std::copy_n(kept, length,
                    std::rotate_copy(own, own + code.last_shifts[column], own + length, kept));
    }
    const std::size_t n_failed = iterate(code, at, most_iterations);
    for (std::size_t column = 0; column < code.last_shifts.size(); ++column)
        std::copy_n(at.columns + column * at.stride + length - code.last_shifts[column], length,
                    beliefs + column * length);
    return n_failed == 0;
}

} // namespace
} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {

HWY_EXPORT(decode_word);

parity_checks::parity_checks(int length,
                             int n_columns,
                             const std::vector<std::vector<shifted_block>>& rows)
    : block_len(length), last_shifts(n_columns)
{
    for (const auto& row : rows)
        for (const auto [column, shift] : row)
            last_shifts[column] = shift;
    std::vector<int> previous = last_shifts;
    for (const auto& row : rows) {
        degrees.push_back(static_cast<int>(row.size()));
        for (const auto [column, shift] : row) {
            edges.push_back({ column, (shift - previous[column] + length) % length,
                              (shift - last_shifts[column] + length) % length });
            previous[column] = shift;
        }
    }
}

bool propagate_beliefs(const parity_checks& code,
                       int most_iterations,
                       std::int16_t* beliefs,
                       std::vector<std::int16_t>& room)
{
    return HWY_DYNAMIC_DISPATCH(decode_word)(code, most_iterations, beliefs, room);
}

} // namespace gr::sparsechan::kernels
#endif
