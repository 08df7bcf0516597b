// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/require.h"
#include "track/report.h"

#include <list>
#include <map>
#include <tuple>

namespace gr::sparsechan {

class channel_tracker::impl
{
public:
    impl(options opt, int max_senders) : d_opt(std::move(opt)), d_max_senders(max_senders)
    {
        d_opt.check();
        require(max_senders >= 1 && max_senders <= most_senders, "max_senders",
                "must be from 1 to ", most_senders, ", not ", max_senders);
    }

    void update(tracked_estimate& frame, double time, const std::string& name)
    {
        // Fewer carriers cannot tell a frame's delay from its channel.
        constexpr int least_carriers = 3;
        require(std::isfinite(time), "time", "must be finite");
        tracking::check_frame(frame, d_opt);
        const band carriers = tracking::band_of(frame);
        if (carriers.count < least_carriers)
            return;

        const sender_key key{ name,           carriers.fft_len, carriers.first,
                              carriers.count, frame.n_antennas, frame.n_ports };
        if (const auto known = d_by_key.find(key); known != d_by_key.end()) {
            d_senders.splice(d_senders.begin(), d_senders, known->second);
            if (follow(frame, time))
                return;
            forget(d_senders.begin());
        }
        const std::size_t bytes =
            tracking::track::bytes(carriers, frame.n_antennas * frame.n_ports);
        require(bytes <= most_bytes, "estimate", "its antennas, ports and ", carriers.count,
                " carriers would take ", bytes >> 20, " MB to track, and the most is ",
                most_bytes >> 20);
        const tracking::track_units units(frame, carriers, d_opt);
        if (!std::isnormal(units.level))
            return;
        const tracking::observation first = tracking::observe(frame, time, carriers, units);
        while (n_senders() == d_max_senders || d_bytes + bytes > most_bytes)
            forget(std::prev(d_senders.end()));
        d_senders.push_front(
            { key, bytes, units,
              tracking::track(tracking::grid_for(frame, first, carriers, d_opt, d_plans)) });
        d_by_key[key] = d_senders.begin();
        d_bytes += bytes;
        if (!follow(frame, time))
            forget(d_senders.begin());
    }

    int n_senders() const { return static_cast<int>(d_senders.size()); }

private:
    //! The name, the band, and the antennas and ports.
    using sender_key = std::tuple<std::string, int, int, int, int, int>;
    struct sender {
        sender_key key;
        std::size_t bytes;
        tracking::track_units units;
        tracking::track track;
    };

    //! With the first track. False if the frame is not of its channel.
    bool follow(tracked_estimate& frame, double time)
    {
        sender& own = d_senders.front();
        const tracking::track_grid& grid = own.track.grid();
        const auto found =
            own.track.update(tracking::observe(frame, time, grid.carriers, own.units), d_last_id);
        if (!found)
            return false;
        tracking::report(*found, grid, own.units, d_opt, frame);
        frame.frames_tracked = own.track.n_frames();
        return true;
    }

    void forget(std::list<sender>::iterator own)
    {
        d_bytes -= own->bytes;
        d_by_key.erase(own->key);
        d_senders.erase(own);
    }

    options d_opt;
    int d_max_senders;
    fft_plans d_plans;
    //! The last one heard comes first.
    std::list<sender> d_senders;
    std::map<sender_key, std::list<sender>::iterator> d_by_key;
    std::size_t d_bytes = 0;
    int d_last_id = 0;
};

channel_tracker::channel_tracker(const options& opt, int max_senders)
    : d_impl(std::make_unique<impl>(opt, max_senders))
{
}
channel_tracker::channel_tracker(channel_tracker&&) noexcept = default;
channel_tracker& channel_tracker::operator=(channel_tracker&&) noexcept = default;
channel_tracker::~channel_tracker() = default;

tracked_estimate
channel_tracker::update(channel_estimate frame, double time, const std::string& sender)
{
    tracked_estimate result;
    static_cast<channel_estimate&>(result) = std::move(frame);
    if (result.valid())
        d_impl->update(result, time, sender);
    result.doppler.resize(result.delays.size());
    result.path_ids.resize(result.delays.size());
    return result;
}

int channel_tracker::n_senders() const { return d_impl->n_senders(); }

} // namespace gr::sparsechan
