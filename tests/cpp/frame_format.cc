// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernel_rows.h"

#include <gnuradio/sparsechan/frame_format.h>

using namespace gr::sparsechan;
using namespace gr::sparsechan::test;

namespace {

template <class Change>
void check_refused(const std::string& name, const std::string& reason, const Change& change)
{
    frame_format::arguments given;
    change(given);
    try {
        const frame_format format(given);
        BOOST_ERROR(name << " was taken, though it should say: " << reason);
    } catch (const std::invalid_argument& error) {
        const std::string message = error.what();
        BOOST_CHECK_MESSAGE(message.find(name) == 0 && message.find(reason) != message.npos,
                            message);
    }
}

} // namespace

BOOST_AUTO_TEST_SUITE(frame_formats)

BOOST_AUTO_TEST_CASE(default_format_has_the_carriers_and_pilots_of_802_11a)
{
    const frame_format format;
    BOOST_CHECK_EQUAL(format.fft_len(), 64);
    BOOST_CHECK(format.cp_len() == std::vector{ 16 });
    BOOST_CHECK(format.constellation().empty());
    BOOST_CHECK_EQUAL(format.occupied_carriers_at(0).size(), 48);
    BOOST_CHECK((format.pilot_carriers_at(0) == std::vector{ -21, -7, 7, 21 }));
    int index = 0;
    for (const float sign : { 1, 1, 1, 1, -1, -1, -1, 1, -1, -1, -1, -1, 1, 1, -1, 1 })
        BOOST_CHECK((format.pilot_symbols_at(127 + index++) ==
                     std::vector<gr_complex>{ sign, sign, sign, -sign }));

    BOOST_REQUIRE_EQUAL(format.n_sync_words(), 2);
    for (int carrier = -32; carrier < 32; ++carrier) {
        const bool is_used = carrier != 0 && std::abs(carrier) <= 26;
        const auto power = [&](int word) {
            return std::norm(format.sync_words()[word][format.bin(carrier)]);
        };
        BOOST_CHECK_SMALL(power(0) - (is_used && carrier % 2 != 0 ? 2.0 : 0.0), 1e-6);
        BOOST_CHECK_EQUAL(power(1), is_used ? 1 : 0);
    }
}

BOOST_AUTO_TEST_CASE(format_signs_carriers_and_cycles_each_list_on_its_own)
{
    const frame_format format({ 9,
                                { 3, 0, 9 },
                                carrier_sets{ { 8, 4, 5 }, { -4 } },
                                carrier_sets{},
                                {},
                                symbol_sets{},
                                {} });
    BOOST_CHECK((format.occupied_carriers_at(4) == std::vector{ -1, 4, -4 }));
    BOOST_CHECK(format.occupied_carriers_at(5) == std::vector{ -4 });
    BOOST_CHECK(format.pilot_carriers_at(3).empty() && format.pilot_symbols_at(3).empty());
    BOOST_CHECK_EQUAL(format.n_sync_words(), 0);
    BOOST_CHECK_EQUAL(format.bin(-4), 0);
    BOOST_CHECK_EQUAL(format.cp_len_at(5), 9);
    BOOST_CHECK_EQUAL(format.symbol_start(5), 5 * 9 + 3 + 0 + 9 + 3 + 0);
    BOOST_CHECK_EQUAL(format.max_symbols(), 65536);

    frame_format::arguments longest;
    longest.fft_len = 32768;
    BOOST_CHECK_EQUAL(frame_format(longest).max_symbols(), 512);
}

BOOST_AUTO_TEST_CASE(format_names_the_wrong_argument_and_the_reason)
{
    using values = std::vector<gr_complex>;
    check_refused("fft_len", "not 7", [](auto& given) { given.fft_len = 7; });
    check_refused("fft_len", "not 32769", [](auto& given) { given.fft_len = 32769; });
    check_refused("cp_len", "at least one", [](auto& given) { given.cp_len.clear(); });
    check_refused("cp_len", "not -1", [](auto& given) { given.cp_len = { 16, -1 }; });
    check_refused("cp_len", "not 65", [](auto& given) { given.cp_len = { 65 }; });
    check_refused("occupied_carriers", "give your own", [](auto& given) { given.fft_len = 32; });
    check_refused("occupied_carriers", "64 is outside", [](auto& given) {
        given.occupied_carriers = carrier_sets{ { 1, 64 } };
    });
    check_refused("occupied_carriers", "63 is twice", [](auto& given) {
        given.occupied_carriers = carrier_sets{ { -1, 63 } };
    });
    check_refused("pilot_carriers", "-33 is outside", [](auto& given) {
        given.pilot_carriers = carrier_sets{ { 1, -33 } };
    });
    check_refused("pilot_symbols", "has 3 values", [](auto& given) {
        given.pilot_symbols = symbol_sets{ values(4, 1), values(3, 1) };
    });
    check_refused("pilot_symbols", "which has 2", [](auto& given) {
        given.pilot_carriers = carrier_sets{ { 1, 2, 3, 4 }, { 1, 2 } };
    });
    check_refused("pilot_symbols", "not finite",
                  [](auto& given) { given.pilot_symbols = symbol_sets{ values(4, NAN) }; });
    check_refused("sync_words", "has 63 values",
                  [](auto& given) { given.sync_words = symbol_sets{ values(63, 1) }; });
    check_refused("sync_words", "not finite",
                  [](auto& given) { given.sync_words = symbol_sets{ values(64, INFINITY) }; });
    check_refused("constellation", "more than 4096",
                  [](auto& given) { given.constellation = values(4097, 1); });
    check_refused("constellation", "not finite",
                  [](auto& given) { given.constellation = values(2, NAN); });
    check_refused("constellation", "but zero",
                  [](auto& given) { given.constellation = values(2, 0); });
}

BOOST_AUTO_TEST_SUITE_END()
