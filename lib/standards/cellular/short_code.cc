// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/cellular/short_code.h"

#include "em/significance.h"
#include "kernels/median.h"

#include <numeric>

namespace gr::sparsechan::cellular {
namespace {

//! A word with this many times the least evidence is so clear that two errors are all it can have.
constexpr double clear_evidence = 4;
constexpr int order_when_clear = 2;
//! As a share of their power: soft bits without noise still need a scale.
constexpr double least_variance = 1e-2;

} // namespace

void limit_outliers(std::vector<gr_complex>& cells)
{
    // The median of exponential powers is ln 2 times their mean.
    const auto most = static_cast<float>(em::one_in::thousand / M_LN2) * median_power(cells);
    for (gr_complex& cell : cells)
        if (const float power = std::norm(cell); power > most)
            cell *= most / power;
}

void soft_word::add(const soft_word& other, const std::vector<float>& signs)
{
    for (std::size_t bit = 0; bit < sums.size(); ++bit)
        sums[bit] += signs[bit] * other.sums[bit];
    energy += other.energy;
    count += other.count;
}

double soft_word::evidence_for(const std::vector<float>& signs) const
{
    const double match = std::inner_product(sums.begin(), sums.end(), signs.begin(), 0.0);
    return match > 0 && std::isnormal(energy) ? match * match / (2 * energy) : 0;
}

double soft_word::evidence_of_coding(const std::vector<float>& signs) const
{
    const double mean = std::inner_product(sums.begin(), sums.end(), signs.begin(), 0.0) / count;
    const double variance = std::max(energy / count - mean * mean, least_variance * mean * mean);
    double evidence = 0;
    for (std::size_t bit = 0; bit < sums.size(); ++bit)
        evidence += M_LN2 - std::log1p(std::exp(-2 * mean * signs[bit] * sums[bit] / variance));
    return evidence;
}

short_code::codeword short_code::codeword::operator^(const codeword& other) const
{
    codeword sum = *this;
    for (std::size_t word = 0; word < words.size(); ++word)
        sum.words[word] ^= other.words[word];
    sum.message ^= other.message;
    return sum;
}

//! Finds the sum of a few rows that leaves the least weight of bits against their soft values.
class short_code::error_search
{
public:
    explicit error_search(const std::vector<float>& soft) : d_costs((soft.size() + 7) / 8)
    {
        for (std::size_t bit = 0; bit < soft.size(); ++bit) {
            auto& costs = d_costs[bit / 8];
            const unsigned own = 1u << bit % 8;
            for (unsigned lower = 0; lower < own; ++lower)
                costs[own | lower] = costs[lower] + std::abs(soft[bit]);
        }
    }

    //! \p errors has a one wherever its message's codeword goes against the soft values.
    void visit(const std::vector<codeword>& rows,
               const codeword& errors,
               std::size_t first_row,
               int n_more)
    {
        float cost = 0;
        for (std::size_t byte = 0; byte < d_costs.size(); ++byte)
            cost += d_costs[byte][errors.words[byte / 8] >> byte % 8 * 8 & 0xff];
        if (cost < d_least) {
            d_least = cost;
            best = errors.message;
        }
        for (std::size_t row = first_row; n_more > 0 && row < rows.size(); ++row)
            visit(rows, errors ^ rows[row], row + 1, n_more - 1);
    }

    std::uint32_t best = 0;

private:
    //! For each byte of a codeword, the cost of each pattern of errors in it.
    std::vector<std::array<float, 256>> d_costs;
    float d_least = HUGE_VALF;
};

short_code::short_code(int message_bits, const encoder& encode, int order)
    : d_rows(message_bits), d_order(order)
{
    for (int row = 0; row < message_bits; ++row) {
        d_rows[row].message = 1u << row;
        const std::vector<std::uint8_t> bits = encode(d_rows[row].message);
        d_size = static_cast<int>(bits.size());
        for (int bit = 0; bit < d_size; ++bit)
            if (bits[bit] != 0)
                d_rows[row].flip(bit);
    }
}

std::vector<float> short_code::signs(std::uint32_t message) const
{
    codeword sum;
    for (const codeword& row : d_rows)
        if ((message & row.message) != 0)
            sum = sum ^ row;
    std::vector<float> signs(d_size);
    for (int bit = 0; bit < d_size; ++bit)
        signs[bit] = sum[bit] ? -1 : 1;
    return signs;
}

std::vector<short_code::codeword> short_code::rows_on(std::vector<int>& bits,
                                                      codeword& errors) const
{
    std::vector<codeword> rows = d_rows;
    for (auto unplaced = rows.begin(); unplaced != rows.end();) {
        const int bit = bits.front();
        std::rotate(bits.begin(), bits.begin() + 1, bits.end());
        const auto found =
            std::find_if(unplaced, rows.end(), [&](const codeword& row) { return row[bit]; });
        if (found == rows.end())
            continue;
        std::iter_swap(found, unplaced);
        const codeword& pivot = *unplaced++;
        for (codeword& row : rows)
            if (&row != &pivot && row[bit])
                row = row ^ pivot;
        if (errors[bit])
            errors = errors ^ pivot;
    }
    return rows;
}

decoded_message short_code::decode(const soft_word& heard) const
{
    if (!std::isnormal(heard.energy))
        return {};
    const std::vector<float>& soft = heard.sums;
    std::vector<int> by_reliability(d_size);
    std::iota(by_reliability.begin(), by_reliability.end(), 0);
    std::sort(by_reliability.begin(), by_reliability.end(),
              [&](int a, int b) { return std::abs(soft[a]) > std::abs(soft[b]); });
    codeword errors;
    for (int bit = 0; bit < d_size; ++bit)
        if (soft[bit] < 0)
            errors.flip(bit);

    error_search search(soft);
    const auto best_of = [&](const std::vector<codeword>& rows, int order) {
        search.visit(rows, errors, 0, order);
        const std::vector<float> word = signs(search.best);
        const bool is_coded = heard.evidence_of_coding(word) > log_size() + em::one_in::fifty;
        return decoded_message{ search.best, is_coded ? heard.evidence_for(word) : 0 };
    };
    const std::vector<codeword> rows = rows_on(by_reliability, errors);
    if (const auto quick = best_of(rows, order_when_clear);
        quick.evidence > clear_evidence * least_evidence())
        return quick;
    if (const auto first = best_of(rows, d_order); first.evidence > least_evidence())
        return first;
    // The next most reliable bits seldom have too many errors as well, and cost less than an order.
    return best_of(rows_on(by_reliability, errors), d_order);
}

double short_code::log_size() const { return static_cast<double>(d_rows.size()) * M_LN2; }

double short_code::least_evidence(int n_tries) const
{
    return log_size() + std::log(n_tries) + em::one_in::ten_thousand;
}

} // namespace gr::sparsechan::cellular
