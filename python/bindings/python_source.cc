// SPDX-License-Identifier: GPL-3.0-or-later
#include "bindings.h"

#include <gnuradio/io_signature.h>
#include <gnuradio/sync_block.h>
#include <pybind11/functional.h>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <tuple>

namespace gr::sparsechan::python {
namespace {

namespace py = pybind11;

//! A flowgraph does not keep a block written in Python alive. It does keep this one's function.
class python_source : public gr::sync_block
{
public:
    //! The index among the items just made, the key and the value.
    using tag = std::tuple<int, pmt::pmt_t, pmt::pmt_t>;
    using filler = std::function<std::pair<int, std::vector<tag>>(py::array_t<gr_complex> items)>;

    python_source(int vlen, filler fill)
        : sync_block("recording",
                     io_signature::make(0, 0, 0),
                     io_signature::make(1, 1, static_cast<int>(sizeof(gr_complex)) * vlen)),
          d_vlen(vlen), d_fill(std::move(fill))
    {
        set_min_output_buffer(0, std::max(4, buffered_samples / vlen));
    }

    int work(int noutput_items, gr_vector_const_void_star&, gr_vector_void_star& outputs) override
    {
        const py::gil_scoped_acquire locked;
        // With an owner, the array is a view and not a copy.
        const auto [count, tags] = d_fill(py::array_t<gr_complex>(
            { noutput_items, d_vlen }, static_cast<gr_complex*>(outputs[0]), py::none()));
        for (const auto& [index, key, value] : tags)
            add_item_tag(0, nitems_written(0) + index, key, value);
        return count;
    }

private:
    //! So that there are few calls into Python.
    static constexpr int buffered_samples = 1 << 18;

    const int d_vlen;
    const filler d_fill;
};

} // namespace

void bind_python_source(py::module_& module)
{
    py::class_<python_source, gr::sync_block, gr::block, gr::basic_block,
               std::shared_ptr<python_source>>(
        module, "_python_source",
        "Plays what `fill(items)` writes into an array of rows of `vlen` samples. It returns how "
        "many rows it filled, or -1 at the end, and their tags as (row, key, value).")
        .def(py::init([](int vlen, python_source::filler fill) {
                 return gnuradio::make_block_sptr<python_source>(vlen, std::move(fill));
             }),
             py::arg("vlen"), py::arg("fill"));
}

} // namespace gr::sparsechan::python
