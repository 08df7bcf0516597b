// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <pmt/pmt.h>
#include <pybind11/pybind11.h>

namespace gr::sparsechan::python {

//! A PDU's dictionary, and its vector under \p vector_key. Call it with the GIL.
pybind11::dict to_dict(const pmt::pmt_t& pdu, const pybind11::str& vector_key);
void add_to_dict(const pmt::pmt_t& pdu, const pybind11::str& vector_key, pybind11::dict& fields);

} // namespace gr::sparsechan::python
