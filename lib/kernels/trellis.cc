// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/trellis.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/trellis.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace gr::sparsechan::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

constexpr int half = trellis_states / 2;
//! Wider vectors lose more in their shuffles than they gain.
using metrics = hn::CappedTag<std::int16_t, 16>;
constexpr int lanes = hn::MaxLanes(metrics());

// A path's cost takes the upper twelve bits of its metric. The lower four name the state at which
// it began the stride, so taking a minimum also records the decision. Any state can be reached in
// twelve soft bits, and a stride adds at most four more to either side: 16 * 128 fits.
constexpr int unit = 1 << trellis_stride;
constexpr int not_the_start = 4 * 128 * unit;

//! Which of the two bits a zero sends as 0, as masks, and each state's four highest bits.
struct tables {
    HWY_ALIGN std::int16_t first_is_zero[half], second_is_zero[half], names[trellis_states];
};

HWY_INLINE void step(const tables& code, const std::int8_t* soft_bits, std::int16_t* costs)
{
    const metrics d;
    const int first = soft_bits[0], second = soft_bits[1], middle = (first + second) / 2;
    const auto both = [&](int cost) { return hn::Set(d, static_cast<std::int16_t>(unit * cost)); };
    hn::Vec<metrics> even[half / lanes], odd[half / lanes];
    HWY_UNROLL(4)
    for (int at = 0; at < half; at += lanes) {
        const auto zeros = hn::Add(hn::And(both(first), hn::Load(d, code.first_is_zero + at)),
                                   hn::And(both(second), hn::Load(d, code.second_is_zero + at)));
        const auto same = hn::Sub(zeros, both(middle));
        const auto flipped = hn::Sub(both(first + second - middle), zeros);
        const auto low = hn::Load(d, costs + at), high = hn::Load(d, costs + half + at);
        even[at / lanes] = hn::Min(hn::Add(low, same), hn::Add(high, flipped));
        odd[at / lanes] = hn::Min(hn::Add(low, flipped), hn::Add(high, same));
    }
    HWY_UNROLL(4)
    for (int at = 0; at < half; at += lanes)
        hn::StoreInterleaved2(even[at / lanes], odd[at / lanes], d, costs + 2 * at);
}

//! Also makes the costs relative to that of state zero.
HWY_INLINE void end_stride(const tables& code, std::int16_t* costs, std::uint8_t* survivors)
{
    const metrics d;
    const hn::Rebind<std::uint8_t, metrics> bytes;
    const auto name_bits = hn::Set(d, unit - 1);
    const auto origin = hn::AndNot(name_bits, hn::Set(d, costs[0]));
    HWY_UNROLL(8)
    for (int at = 0; at < trellis_states; at += lanes) {
        const auto metric = hn::Load(d, costs + at);
        hn::StoreU(hn::DemoteTo(bytes, hn::And(metric, name_bits)), bytes, survivors + at);
        const auto cost = hn::Sub(hn::AndNot(name_bits, metric), origin);
        hn::Store(hn::Or(cost, hn::Load(d, code.names + at)), d, costs + at);
    }
}

void forward_pass(const std::uint8_t* outputs,
                  const std::int8_t* soft_bits,
                  int n_steps,
                  std::uint8_t* survivors)
{
    tables code;
    HWY_ALIGN std::int16_t costs[trellis_states];
    for (int state = 0; state < half; ++state) {
        code.first_is_zero[state] = outputs[state] & 1 ? 0 : -1;
        code.second_is_zero[state] = outputs[state] & 2 ? 0 : -1;
    }
    for (int state = 0; state < trellis_states; ++state) {
        code.names[state] = static_cast<std::int16_t>(state * unit / trellis_states);
        costs[state] = state == 0 ? 0 : not_the_start;
    }

    for (int left = n_steps; left-- > 0; soft_bits += 2) {
        step(code, soft_bits, costs);
        if (left % trellis_stride == 0) {
            end_stride(code, costs, survivors);
            survivors += trellis_states;
        }
    }
}

} // namespace gr::sparsechan::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gr::sparsechan::kernels {

HWY_EXPORT(forward_pass);

void run_trellis(const std::uint8_t* outputs,
                 const std::int8_t* soft_bits,
                 int n_steps,
                 std::uint8_t* survivors)
{
    HWY_DYNAMIC_DISPATCH(forward_pass)(outputs, soft_bits, n_steps, survivors);
}

} // namespace gr::sparsechan::kernels
#endif
