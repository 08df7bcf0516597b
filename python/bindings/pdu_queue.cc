// SPDX-License-Identifier: GPL-3.0-or-later
#include "bindings.h"
#include "pdu_values.h"

#include <gnuradio/block.h>
#include <gnuradio/io_signature.h>
#include <pybind11/functional.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

namespace gr::sparsechan::python {
namespace {

namespace py = pybind11;

//! A flowgraph may still be running when Python exits. Its threads must then stay out of Python.
struct python_gate {
    static inline std::mutex in_use;
    static inline std::atomic<bool> open = true;

    static void close()
    {
        const py::gil_scoped_release unlocked;
        const std::lock_guard lock(in_use);
        open = false;
    }
};

/*!
 * \brief A bounded queue from a message port to Python.
 *
 * The scheduler's own queues have no bound, and drop what is left when a block ends. This one takes
 * each message in its sender's thread. When full, it holds the sender up or forgets the oldest.
 * message_port bounds what our blocks send to any reader; this bounds what any sender gives Python.
 */
class pdu_queue : public gr::block
{
public:
    //! Unlike a block written in Python, a reader lives for as long as the flowgraph needs it.
    using reader = std::function<void(py::list pdus, bool stopping)>;

    pdu_queue(std::size_t capacity, bool lossless, reader read)
        : block("pdu_queue", io_signature::make(0, 0, 0), io_signature::make(0, 0, 0)),
          d_capacity(capacity), d_lossless(lossless), d_read(std::move(read))
    {
        message_port_register_in(d_in);
        message_port_register_in(d_wake);
        set_msg_handler(d_in, [this](const pmt::pmt_t& message) { push(message, false); });
        set_msg_handler(d_wake, [this](const pmt::pmt_t&) {
            gather();
            call_reader(false);
        });
    }

    void post(pmt::pmt_t port, pmt::pmt_t message) override
    {
        if (port != d_in) {
            set_flag(d_is_ending, true); // Only the scheduler posts elsewhere: a sender is done.
            return block::post(port, message);
        }
        // A sender written in Python must not keep the reader out while it waits.
        std::optional<py::gil_scoped_release> unlocked;
        if (python_gate::open && PyGILState_Check())
            unlocked.emplace();
        push(message, d_lossless);
    }

    bool start() override
    {
        set_flag(d_is_ending, false);
        set_flag(d_running, true);
        return true;
    }

    bool stop() override
    {
        set_flag(d_running, false);
        call_reader(true);
        return true;
    }

    //! Call it with the GIL. Messages that are not PDUs are left out.
    py::list take(double timeout_s, const py::str& vector_key)
    {
        std::deque<pmt::pmt_t> messages;
        {
            const py::gil_scoped_release unlocked;
            std::unique_lock lock(d_mutex);
            d_changed.wait_for(lock, std::chrono::duration<double>(timeout_s), [this] {
                return d_messages.size() >= d_capacity / 2 || !d_running;
            });
            messages.swap(d_messages);
        }
        d_changed.notify_all();
        py::list dicts;
        for (const auto& message : messages)
            if (pmt::is_pdu(message))
                dicts.append(to_dict(message, vector_key));
        return dicts;
    }

private:
    void push(const pmt::pmt_t& message, bool wait_for_room)
    {
        std::unique_lock lock(d_mutex);
        if (wait_for_room)
            d_changed.wait(lock, [this] { return d_messages.size() < d_capacity || !d_running; });
        if (!d_lossless && d_messages.size() >= d_capacity)
            d_messages.pop_front();
        d_messages.push_back(message);
        const std::size_t waiting = d_messages.size();
        const bool running = d_running;
        lock.unlock();

        if (waiting == d_capacity / 2)
            d_changed.notify_all();
        if (!running) // a sender may outlast this block's thread
            call_reader(false);
        else if (d_read && waiting == 1)
            _post(d_wake, pmt::PMT_T);
    }

    //! A reader that writes a file pays for each call, so messages may wait a little for others.
    void gather()
    {
        std::unique_lock lock(d_mutex);
        d_changed.wait_for(lock, std::chrono::milliseconds(100),
                           [this] { return d_messages.size() >= d_capacity / 2 || d_is_ending; });
    }

    void call_reader(bool stopping)
    {
        if (!d_read)
            return;
        const std::lock_guard in_turn(python_gate::in_use);
        if (!python_gate::open)
            return;
        const py::gil_scoped_acquire locked;
        d_read(take(0, "response"), stopping);
    }

    void set_flag(bool& flag, bool value)
    {
        const std::lock_guard lock(d_mutex);
        flag = value;
        d_changed.notify_all();
    }

    const pmt::pmt_t d_in = pmt::mp("in");
    const pmt::pmt_t d_wake = pmt::mp("wake");
    const std::size_t d_capacity;
    const bool d_lossless;
    const reader d_read;
    std::mutex d_mutex;
    std::condition_variable d_changed;
    std::deque<pmt::pmt_t> d_messages;
    bool d_running = false;
    bool d_is_ending = false;
};

} // namespace

void bind_pdu_queue(py::module_& module)
{
    py::module_::import("atexit").attr("register")(py::cpp_function(&python_gate::close));
    py::class_<pdu_queue, gr::block, gr::basic_block, std::shared_ptr<pdu_queue>>(
        module, "_pdu_queue",
        "Keeps the PDUs of port `in` for take(), or passes them to `reader(dicts, stopping)`. When "
        "it is full, a lossless queue holds the sender up, and any other forgets its oldest.")
        .def(py::init([](std::size_t capacity, bool lossless, pdu_queue::reader reader) {
                 return gnuradio::make_block_sptr<pdu_queue>(capacity, lossless, std::move(reader));
             }),
             py::arg("capacity"), py::arg("lossless"), py::arg("reader") = py::none())
        .def("take", &pdu_queue::take, py::arg("timeout_s") = 0.0,
             py::arg("vector_key") = "response",
             "All waiting PDUs, as dicts. Waits up to `timeout_s` for the queue to be half full.");
}

} // namespace gr::sparsechan::python
