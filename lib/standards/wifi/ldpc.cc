// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/ldpc.h"

#include "standards/wifi/viterbi.h"

#include <algorithm>

namespace gr::sparsechan::wifi {
namespace {

//! More gain less than 0.05 dB.
constexpr int most_iterations = 40;
constexpr int belief_per_step =
    kernels::beliefs_per_llr / static_cast<int>(viterbi_decoder::steps_per_llr);

} // namespace

ldpc_plan::ldpc_plan(int payload_bits, int n_available, code_rate own_rate)
    : rate(own_rate), n_payload(payload_bits)
{
    const auto [shortest, middle, longest] = ldpc_word_lens;
    const auto has_room = [&](int bits) { return n_available >= n_payload + bits - rate.of(bits); };
    if (n_available <= shortest) {
        word_len = has_room(912) ? middle : shortest;
    } else if (n_available <= middle) {
        word_len = has_room(1464) ? longest : middle;
    } else if (n_available <= longest) {
        word_len = longest;
    } else if (n_available <= 2 * middle) {
        n_words = 2;
        word_len = has_room(2916) ? longest : middle;
    } else {
        n_words = (n_payload - 1) / rate.of(longest) + 1;
        word_len = longest;
    }

    n_shortened = std::max(0, n_words * rate.of(word_len) - n_payload);
    const int n_parity = n_words * (word_len - rate.of(word_len));
    const int n_punctured = std::max(0, n_payload + n_parity - n_available);
    needs_more_symbols =
        (10 * n_punctured > n_parity && 10 * n_shortened < 12 * n_punctured * rate.data_bits) ||
        10 * n_punctured > 3 * n_parity;
}

void ldpc_decoder::decode(const ldpc_plan& plan,
                          std::int8_t* soft_bits,
                          int n_sent,
                          std::uint8_t* bytes)
{
    const kernels::parity_checks& code = ldpc_code(plan.word_len, plan.rate);
    const int first_parity = plan.rate.of(plan.word_len), n_parity = plan.word_len - first_parity;
    const int n_spare = n_sent - plan.n_payload - plan.n_words * n_parity;
    std::size_t bit = 0;
    for (int index = 0; index < plan.n_words; ++index) {
        const auto share_of = [&](int total) {
            return total / plan.n_words + (index < total % plan.n_words);
        };
        const int n_data = first_parity - share_of(plan.n_shortened), n_whole = n_data + n_parity;
        // A word lacks the end of its parity, or else begins again.
        const int count = n_whole + (n_spare < 0 ? -share_of(-n_spare) : share_of(n_spare));
        const auto for_each_run = [&](const auto& take) {
            for (int at = 0; at < count; at += n_whole) {
                take(soft_bits + at, d_word.data(), std::min(n_data, count - at));
                if (at + n_data < count)
                    take(soft_bits + at + n_data, &d_word[first_parity],
                         std::min(n_parity, count - at - n_data));
            }
        };

        d_word.assign(plan.word_len, 0);
        std::fill(&d_word[n_data], &d_word[first_parity], kernels::certain_belief);
        for_each_run([](const std::int8_t* sent, std::int16_t* beliefs, int length) {
            for (int at = 0; at < length; ++at)
                beliefs[at] = std::clamp<std::int16_t>(
                    static_cast<std::int16_t>(beliefs[at] - belief_per_step * sent[at]),
                    -kernels::certain_belief, kernels::certain_belief);
        });
        kernels::propagate_beliefs(code, most_iterations, d_word.data(), d_room);
        for_each_run([](std::int8_t* sent, const std::int16_t* beliefs, int length) {
            std::transform(beliefs, beliefs + length, sent, [](auto own) { return own < 0; });
        });

        for (int at = 0; at < n_data; ++at, ++bit)
            bytes[bit / 8] |= soft_bits[at] << bit % 8;
        soft_bits += count;
    }
}

} // namespace gr::sparsechan::wifi
