// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/gr_complex.h>
#include <gnuradio/sparsechan/api.h>

#include <vector>

namespace gr::sparsechan {

//! Why a frame can or cannot be trusted.
enum class frame_status {
    ok,
    not_finite,    //!< A sample is NaN or infinite.
    silent,        //!< The frame is all zeros.
    nothing_known, //!< It has no sync word and too few pilots.
    no_signal,     //!< Its known cells do not stand out from the noise.
    ambiguous,     //!< It fits several offsets about equally well.
    poor_fit,      //!< No model explains it: wrong pilots, a wrong start, lost lock.
    truncated,     //!< It ended early: a new frame began, or the stream broke off.
    too_long,      //!< It is longer than limits.h allows.
    bad_tag,       //!< One of its tags has the wrong type, size or value.
};

constexpr int n_frame_statuses = static_cast<int>(frame_status::bad_tag) + 1;

//! The enumerator's name, such as "no_signal".
SPARSECHAN_API const char* to_string(frame_status status);

/*!
 * \brief The channel of one frame. No value is ever NaN or infinite.
 *
 * received = response * sent + noise, with phase and delays as at the first sample of the frame's
 * first FFT window. The paths give response[k] = sum of gains * exp(-2j pi k delays / fft_len),
 * up to the diffuse part. All antennas and ports share the delays.
 */
struct SPARSECHAN_API channel_estimate {
    frame_status status = frame_status::ok;
    int n_symbols = 0;
    int n_antennas = 1, n_ports = 1;
    std::vector<gr_complex> response; //!< antennas x ports x fft_len, DC in the middle.
    std::vector<float> delays;        //!< In samples, rising.
    std::vector<float> delay_std;     //!< The standard deviation of each.
    std::vector<gr_complex> gains;    //!< antennas x ports x paths.
    //! Of each path, in degrees from broadside. Empty unless the antennas have positions.
    std::vector<float> angles, angle_std;
    //! Likewise, above the horizon. Empty unless the antennas span a plane.
    std::vector<float> elevations, elevation_std;
    double delay_spread = 0;  //!< The rms spread of the listed paths, in samples.
    double diffuse_power = 0; //!< Share of the response that no listed path explains.
    double cfo = 0;           //!< In carrier spacings; positive when the signal is too high.
    double cfo_std = 0;
    double sfo_ppm = 0;   //!< Positive when the transmitter's sample clock is the faster.
    double noise_var = 0; //!< Per frequency-domain cell.
    double snr_db = 0;    //!< Of a symbol of unit power.
    int iterations = 0;
    bool converged = false;

    //! One for each antenna. One that was weighed out is not used, and has 0 in the other two.
    std::vector<bool> antenna_used;
    std::vector<double> antenna_noise_var, antenna_snr_db;
    //! One for each port. `cfo` is the first.
    std::vector<double> port_cfo;
    //! What each carrier measured, with no model of the channel: shaped as `response`, and in its
    //! phase and scale.
    std::vector<gr_complex> measured;
    //! The inverse variance of each; 0 where nothing was measured.
    std::vector<float> measured_precision;

    bool valid() const { return status == frame_status::ok; }
    //! Makes this the estimate of a frame that gave nothing: all zeros, and the reason.
    void
    reject(frame_status reason, int fft_len, int frame_symbols, int antennas = 1, int ports = 1);
};

} // namespace gr::sparsechan
