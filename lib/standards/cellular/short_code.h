// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

namespace gr::sparsechan::cellular {

//! A cell far above the others holds a spur, which would pass for a sure bit. The louder such a
//! cell is, the weaker it is made.
void limit_outliers(std::vector<gr_complex>& cells);

//! What was heard of each bit of a codeword, positive for a zero, and summed over its repeats.
struct soft_word {
    explicit soft_word(int n_bits) : sums(n_bits) {}

    void add(int bit, float soft)
    {
        sums[bit] += soft;
        energy += soft * soft;
        ++count;
    }
    //! Adds what was heard of a codeword that differs from this one where \p signs are -1.
    void add(const soft_word& other, const std::vector<float>& signs);
    /*!
     * \brief How well it agrees with the codeword of these \p signs, in nats.
     *
     * By Hoeffding's bound, soft bits of any sizes and random signs reach x with a probability
     * below exp(-x).
     */
    double evidence_for(const std::vector<float>& signs) const;
    /*!
     * \brief Its evidence for that codeword against bits that repeat alike, but have no code.
     *
     * A strong signal that is read the wrong way gives such bits, and they agree with some codeword
     * far better than noise does.
     */
    double evidence_of_coding(const std::vector<float>& signs) const;

    std::vector<float> sums;
    //! Of all the repeats.
    double energy = 0;
    int count = 0;
};

struct decoded_message {
    std::uint32_t bits = 0;
    double evidence = 0;
};

/*!
 * \brief A linear code of a few message bits, decoded by ordered statistics.
 *
 * A broadcast channel's CRC is linear too, and is nearly half of what its inner code carries.
 * Taking both for one code searches only the words whose CRC is right, and so spends the CRC on
 * correcting. The evidence then tells a message from noise.
 */
class short_code
{
public:
    static constexpr int most_code_bits = 512;
    //! Gives each bit of a message's codeword as 0 or 1.
    using encoder = std::function<std::vector<std::uint8_t>(std::uint32_t)>;

    //! Up to \p order errors among the most reliable bits are tried.
    short_code(int message_bits, const encoder& encode, int order);

    int size() const { return d_size; }
    //! The codeword: 1 for a zero, else -1.
    std::vector<float> signs(std::uint32_t message) const;
    //! The likeliest message. It has no evidence if the bits are no codeword at all.
    decoded_message decode(const soft_word& heard) const;
    //! The evidence that noise gives some message less than once in 10,000 times \p n_tries words.
    double least_evidence(int n_tries = 1) const;

private:
    struct codeword {
        std::array<std::uint64_t, most_code_bits / 64> words{};
        std::uint32_t message = 0;

        bool operator[](int bit) const { return words[bit / 64] >> bit % 64 & 1; }
        void flip(int bit) { words[bit / 64] ^= std::uint64_t{ 1 } << bit % 64; }
        codeword operator^(const codeword& other) const;
    };
    class error_search;

    /*!
     * \brief The code's rows, each with one of the first \p bits that no other row has.
     *
     * Those bits go to the back of the list. A codeword is added to \p errors that clears them.
     */
    std::vector<codeword> rows_on(std::vector<int>& bits, codeword& errors) const;
    //! Of the number of messages.
    double log_size() const;

    std::vector<codeword> d_rows;
    int d_size = 0, d_order;
};

} // namespace gr::sparsechan::cellular
